"""Planting."""

from dataclasses import dataclass
from random import Random

from focusgs_core.sources.street.kernels import Triple
from focusgs_core.sources.street.layout import colours
from focusgs_core.sources.street.layout.things import Frontage, Spot
from focusgs_core.sources.street.shapes.cutouts import Cutout
from focusgs_core.sources.street.shapes.library import BROADLEAVES
from focusgs_core.sources.street.shapes.meshes import Surface


@dataclass(frozen=True)
class Flora:
    """What grows in one street's climate and season."""

    species: list[str]
    leaves: list[Triple]
    bare_share: float
    height_m: float

    @classmethod
    def random(cls, rng: Random) -> "Flora":
        species = rng.choices(BROADLEAVES, k=5) + rng.choice([[], [], ["spruce"], ["spruce", "pine"] * 2, ["palm"] * 2])
        leaves = colours.AUTUMN if rng.random() < 0.13 else rng.choices(colours.LEAVES, k=3)
        return cls(species, leaves, rng.choice([0, 0, 0, 0, 0, 0.15, 0.8]), rng.uniform(7, 15))

    def tree(self, spot: Spot, species: str | None = None, scale: float = 1.0) -> None:
        rng = spot.rng
        species = species or rng.choice(self.species)
        height = self.height_m * scale * rng.uniform(0.65, 1.35)
        broad = species in BROADLEAVES
        width = height * (rng.uniform(0.6, 1.1) if broad else rng.uniform(0.4, 0.6))
        colour = colours.pick(rng, self.leaves if broad else [(0.05, 0.085, 0.04)], 0.3)
        cutout = Cutout.SMALL_LEAVES if width > 5 else Cutout.LEAVES
        if broad and rng.random() < self.bare_share:
            colour, cutout = (0.13, 0.1, 0.08), Cutout.TWIGS
        elif spot.distance_m > 45:
            cutout = Cutout.CLUMP
        shape = species if species == "palm" else _at_detail(species, spot.distance_m / width**0.5 * 3)
        spot.add(shape, (width, width, height), colour, surface=Surface.LEAF, yaw=rng.uniform(0, 7), cutout=cutout)

    def bush(self, spot: Spot, height: float) -> None:
        rng = spot.rng
        size = (height * rng.uniform(1, 1.9), height * rng.uniform(1, 1.5), height)
        shape, colour = _at_detail("bush", spot.distance_m * 2 / height**0.5), colours.pick(rng, self.leaves, 0.35)
        cutout = Cutout.SMALL_LEAVES if height > 1.6 else Cutout.LEAVES
        spot.add(shape, size, colour, surface=Surface.LEAF, yaw=rng.uniform(0, 7), cutout=cutout)

    def hedge(self, plot: Frontage, away: float, height: float) -> None:
        rng = plot.plan.rng
        colour, depth = colours.pick(rng, colours.LEAVES), rng.uniform(0.8, 1.4)
        for along in plot.every(2.0):
            spot = plot.spot(along, away + depth / 2, rng.choice([0, 3.14]), follows_slope=True)
            size, shape = (2.1, depth, height * rng.uniform(0.95, 1.05)), _at_detail("hedge", spot.distance_m * 2)
            spot.add(shape, size, colour, surface=Surface.LEAF, cutout=Cutout.LEAVES)


def long_grass(spot: Spot) -> None:
    if spot.distance_m < 35:
        rng = spot.rng
        size, colour = (rng.uniform(1.5, 3), 1.5, rng.uniform(0.3, 0.9)), colours.pick(rng, colours.GRASS)
        spot.add("tufts", size, colour, surface=Surface.LEAF, cutout=Cutout.BLADES)


def _at_detail(shape: str, distance_m: float) -> str:
    """Detail goes by distance from the path, not from a camera, so that all views see the same plant."""
    return shape + ("" if distance_m < 30 else ", middle" if distance_m < 75 else ", far")
