"""Street furniture. Spots face as their frontage does: the traffic is on the side of negative y."""

import math

from focusgs_core.sources.street.kernels import Triple
from focusgs_core.sources.street.layout import colours
from focusgs_core.sources.street.layout.colours import pick
from focusgs_core.sources.street.layout.things import Frontage, Spot
from focusgs_core.sources.street.shapes.cutouts import Cutout
from focusgs_core.sources.street.shapes.meshes import Surface

_ACROSS = math.pi / 2
_FENCES_WITHIN_M = 110


def lamp(spot: Spot, height: float, colour: Triple) -> None:
    spot.add("pole", (0.08 + height / 70, 0.08 + height / 70, height), colour)
    if height < 5.5:
        spot.add("ball", (0.4, 0.4, 0.5), colours.WHITE, (0, 0, height), Surface.LAMP)
        return
    reach = height / 4
    spot.add("box", (reach, 0.08, 0.08), colour, (0, -reach / 2, height + reach / 10 - 0.1), yaw=-_ACROSS, tilt=0.2)
    spot.add("ball", (0.35, 0.9, 0.2), colours.STEEL, (0, -reach - 0.2, height + reach / 5 - 0.15), Surface.LAMP)


def power_line(side: Frontage, away: float) -> None:
    rng = side.plan.rng
    span, height, colour = rng.uniform(22, 36), rng.uniform(8, 11), pick(rng, [colours.WOOD, colours.CONCRETE])
    wires = [(-0.9, height - 0.4), (0.9, height - 0.4), (0.15, height - 2.2), (0.15, height - 3)][: rng.randint(2, 4)]
    for along in side.every(span):
        spot = side.spot(along, away, follows_slope=True)
        spot.add("pole", (0.32, 0.32, height), colour)
        spot.add("box", (0.1, 2.1, 0.12), colour, (0, 0, height - 0.5))
        if rng.random() < 0.3:
            spot.add("drum", (0.5, 0.5, 0.9), colours.STEEL, (0.4, 0, height - 2))
        for out, up in wires:
            side.spot(along + span / 2, away + out, 0, True).add("wire", (span, 1, 0.8), colours.BLACK, (0, 0, up))
        if rng.random() < 0.3:
            spot.add("wire", (24, 1, 0.8), colours.BLACK, (0, -12, height - 2), yaw=_ACROSS)


def sign(spot: Spot) -> None:
    rng = spot.rng
    height, size = rng.uniform(2, 2.9), rng.uniform(0.5, 0.9)
    spot.add("pole", (0.08, 0.08, height + size), colours.STEEL)
    shape, yaw = rng.choice(["disc", "disc", "triangle", "diamond", "panel", "panel"]), _ACROSS + rng.gauss(0, 0.2)
    colour = pick(rng, [*colours.SIGNS, colours.STEEL])
    spot.add(shape, (size, 1, size * 1.1), colour, (rng.choice([-0.06, 0.06]), 0, height), Surface.SIGN, yaw=yaw)


def billboard(spot: Spot) -> None:
    rng = spot.rng
    width, height, up = rng.uniform(1.5, 5), rng.uniform(1, 3), rng.uniform(1, 5)
    spot.add("box", (width, 0.25, height), pick(rng, colours.SIGNS), (0, width / 2, up), Surface.SIGN, yaw=_ACROSS)
    for share in (0.2, 0.8):
        spot.add("pole", (0.18, 0.18, up), colours.STEEL, (0, share * width, 0))


def traffic_light(spot: Spot, reach: float) -> None:
    rng = spot.rng
    metal, housing = pick(rng, colours.METALS), rng.choice([colours.BLACK, colours.BLACK, colours.YELLOW])
    spot.add("pole", (0.22, 0.22, 6.2 if reach else 3.4), metal)
    if reach:
        spot.add("box", (0.13, reach, 0.13), metal, (0, -reach / 2, 5.8))
    glow, level = rng.choice([((4.0, 0.15, 0.1), 0.7), ((0.1, 3.0, 1.4), 0.1)])
    for out, up in [(-0.25, 2.4), (-reach, 5.2), (-reach / 2, 5.2)][: 3 if reach else 1]:
        spot.add("box", (0.28, 0.34, 1), housing, (0, out, up))
        spot.add("ball", (0.36, 0.2, 0.2), glow, (0, out, up + level), Surface.LAMP)


def clutter(spot: Spot) -> None:
    """One of the small things that stand about on pavements."""
    rng = spot.rng
    kind = rng.choice(["bin", "bin", "cabinet", "bollards", "hydrant", "bench", "cones", "shelter", "barrier"])
    colour = pick(rng, colours.METALS)
    if kind == "bin":
        spot.add(rng.choice(["drum", "box"]), (0.55, 0.6, 1), pick(rng, [colours.GREEN, colours.SLATE, colours.BLUE]))
    elif kind == "cabinet":
        spot.add("box", (rng.uniform(0.6, 1.6), 0.45, rng.uniform(1, 1.7)), colour, surface=Surface.SLATS)
    elif kind == "hydrant":
        colour = rng.choice([colours.RED, colours.YELLOW])
        spot.add("drum", (0.22, 0.22, 0.7), colour)
        spot.add("ball", (0.4, 0.24, 0.2), colour, (0, 0, 0.4))
    elif kind == "bench":
        spot.add("box", (1.7, 0.45, 0.07), colours.WOOD, (0, 0, 0.42))
        spot.add("panel", (1.7, 1, 0.9), colours.WOOD, (0, 0.22, 0), cutout=Cutout.RAILS)
    elif kind == "shelter":
        spot.add("box", (3.6, 1.5, 0.12), colour, (0, 0.6, 2.4))
        spot.add("panel", (3.4, 1, 2.4), colour, (0, 1.2, 0), cutout=Cutout.BARS)
        spot.add("box", (1.2, 0.12, 2.4), pick(rng, colours.SIGNS), (1.7, 0.6, 0), Surface.SIGN, yaw=_ACROSS)
    else:
        shape, size, colour = {
            "bollards": ("drum", (0.14, 0.14, 0.95), colour),
            "cones": ("cone", (0.33, 0.33, 0.72), colours.ORANGE),
            "barrier": ("barrier", (1.7, 0.5, 0.9), rng.choice([colours.ORANGE, colours.WHITE, colours.CONCRETE])),
        }[kind]
        for index in range(rng.randint(2, 5)):
            spot.add(shape, size, colour, (1.8 * index - 3, -0.3, 0))


def fence(plot: Frontage, away: float, kind: str) -> None:
    """`kind` is wall, boards, railing, guard rail or barrier."""
    rng = plot.plan.rng
    height, colour, stone = rng.uniform(0.9, 2.2), pick(rng, colours.FENCES), pick(rng, colours.WALLS)
    cutout = rng.choice([Cutout.BARS, Cutout.BARS, Cutout.PICKETS, Cutout.MESH, Cutout.RAILS])
    plinth, piece = rng.choice([0, 0, 0.4]), 3.0
    for along in plot.every(piece):
        spot = plot.spot(along, away, follows_slope=True)
        if spot.distance_m > _FENCES_WITHIN_M:
            continue
        if kind == "wall":
            spot.add("block", (piece + 0.1, 0.3, height), stone, surface=Surface.MASONRY)
            spot.add("block", (0.45, 0.42, height + 0.12), stone, (piece / 2, 0, 0))
        elif kind == "barrier":
            spot.add("barrier", (piece + 0.05, 0.6, 0.9), colours.CONCRETE)
        elif kind == "guard rail":
            spot.add("guard rail", (piece + 0.1, 0.09, 0.32), (0.45, 0.46, 0.47), (0, 0, 0.45))
            spot.add("block", (0.09, 0.1, 0.7), colours.STEEL, (0, 0.1, 0))
        else:
            look = (Surface.SLATS, Cutout.NONE) if kind == "boards" else (Surface.MATTE, cutout)
            spot.add("panel", (piece + 0.05, 1, height), colour, surface=look[0], cutout=look[1])
            spot.add("block", (0.08, 0.08, height + 0.08), colour, (piece / 2, 0, 0))
            spot.add("box", (piece, 0.05, 0.05), colour, (0, 0, height - 0.05))
            if plinth:
                spot.add("block", (piece + 0.05, 0.25, plinth), stone, surface=Surface.MASONRY)


def bridge(spot: Spot, half_width: float) -> None:
    """Across the road from a spot on its centre line: a road bridge, or a gantry with signs."""
    rng = spot.rng
    is_gantry = rng.random() < 0.5
    breadth, length = (0.4, 2 * half_width + 2) if is_gantry else (rng.uniform(4, 16), 160)
    spot.add("box", (breadth, length, 0.4 if is_gantry else 1.9), colours.CONCRETE, (0, 0, 5.6))
    for side in (-1, 1):
        for out in [half_width + 1] if is_gantry else [half_width + 1.5, half_width + 22, half_width + 44]:
            spot.add("block", (breadth * 0.7, 0.3 if is_gantry else 1, 5.7), colours.CONCRETE, (0, side * out, 0))
        if is_gantry:
            colour, offset = rng.choice([colours.BLUE, colours.GREEN]), (0, side * half_width / 2, 5.2)
            spot.add("box", (3.6, 0.5, 2.2), colour, offset, Surface.SIGN, yaw=_ACROSS)
