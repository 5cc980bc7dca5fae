"""Every shape by name, in one array. Streets differ in how they size, colour and arrange them."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

from focusgs_core.sources.street.shapes import plants
from focusgs_core.sources.street.shapes.cutouts import make_stencils
from focusgs_core.sources.street.shapes.meshes import Mesh, Surface, ball, box, joined, lathe, prism, sheet, tube
from focusgs_core.sources.street.shapes.road_users import BODIES, person, vehicle

# Height of the crown's base as a share of the tree's, boughs, density of leaves.
_BROADLEAVES = [(0.25, 26, 1.0), (0.33, 14, 0.7), (0.1, 34, 1.2), (0.4, 18, 0.8), (0.22, 16, 0.45), (0.16, 22, 1.0)]
BROADLEAVES = [f"broadleaf {index}" for index in range(len(_BROADLEAVES))]
PEOPLE = {"standing": 0.05, "strolling": 0.35, "striding": 0.65}


@dataclass(frozen=True)
class Library:
    index: dict[str, int]  # a plant's coarser levels of detail follow it
    triangles: Mesh
    spans: Int[np.ndarray, "shape 2"]
    bounds: Float[np.ndarray, "shape 2 3"]
    bulk: Float[np.ndarray, "shape 2 3"]  # the bounds without a tree's trunk, since one can drive under the crown
    stretches_texture: Bool[np.ndarray, " shape"]  # plain solids are textured in metres, whatever their size
    stencils: UInt8[np.ndarray, "cutout row column"]


@cache
def library() -> Library:
    solids = _solids()
    meshes = solids | _plants()
    meshes |= {name: vehicle(body) for name, body in BODIES.items()}
    meshes |= {name: person(stride_m) for name, stride_m in PEOPLE.items()}
    ends = np.cumsum([0, *map(len, meshes.values())])
    return Library(
        index={name: index for index, name in enumerate(meshes)},
        triangles=joined(list(meshes.values())),
        spans=np.stack([ends[:-1], ends[1:]], axis=1),
        bounds=np.array([_bounds(mesh) for mesh in meshes.values()]),
        bulk=np.array([_bounds(mesh[mesh["surface"] != Surface.BARK]) for mesh in meshes.values()]),
        stretches_texture=np.array([name in solids for name in meshes]),
        stencils=make_stencils(),
    )


def _bounds(mesh: Mesh) -> list[np.ndarray]:
    return [mesh["corners"].min(axis=(0, 1)), mesh["corners"].max(axis=(0, 1))]


def _solids() -> dict[str, Mesh]:
    def extruded(outline: list[tuple[float, float]]) -> Mesh:
        return sheet(np.array([[(x, y, z) for y, z in outline] for x in (-0.5, 0.5)]), smooth=False)

    def plate(sides: int) -> Mesh:
        angle = np.linspace(0, 2 * np.pi, sides + 1)
        rim = np.stack([np.sin(angle), 0 * angle, np.cos(angle)], axis=1) / 2
        return sheet(np.stack([0 * rim, rim]) + np.array([0, 0, 0.5]), smooth=False)

    gable = np.array([[(x, -0.5, 0), (x, 0.5, 0)] for x in (-0.5, -0.5, 0.5, 0.5)], float)
    gable[1:3, :, 1:] = (0, 1)
    span = np.linspace(-0.5, 0.5, 9)
    return {
        "box": box(),
        "block": prism([(1, -0.6), (1, 1)]),  # reaches into the ground, for slopes
        "pole": lathe([(0.5, -0.05), (0.38, 1)], 6),
        "drum": lathe([(0.5, 0), (0.5, 0.97), (0.45, 1), (0, 1)], 10),
        "cone": lathe([(0.7, 0), (0.4, 0.06), (0.08, 1)], 8),
        "ball": ball(14),
        "panel": extruded([(0, 0), (0, 1)]),
        "disc": plate(14),
        "triangle": plate(3),
        "diamond": plate(4),
        "roof": extruded([(-0.5, 0), (0, 1), (0.5, 0)]),
        "gable": sheet(gable, smooth=False),
        "hipped roof": prism([(1, 0), (0.25, 1)]),
        "awning": extruded([(-0.5, 0), (-0.5, 0.25), (0.5, 1)]),
        "barrier": extruded([(-0.5, -0.1), (-0.2, 0.35), (-0.14, 1), (0.14, 1), (0.2, 0.35), (0.5, -0.1)]),
        "guard rail": extruded([(0.5, 0), (-0.5, 0.22), (0.5, 0.5), (-0.5, 0.78), (0.5, 1)]),
        "wire": tube(np.stack([span, 0 * span, 4 * span**2 - 1], axis=1), [0.016] * 9, 3),
    }


def _plants() -> dict[str, Mesh]:
    rng = np.random.default_rng(0)
    growers: list = [(name, plants.broadleaf, habit) for name, habit in zip(BROADLEAVES, _BROADLEAVES, strict=True)]
    growers += [("spruce", plants.conifer, (0.1,)), ("pine", plants.conifer, (0.3,))]
    growers += [("bush", plants.bush, ()), ("hedge", plants.hedge, ())]
    meshes = {"palm": plants.palm(rng), "tufts": plants.tufts(rng)}
    for name, grow, habit in growers:
        for level, suffix in enumerate(("", ", middle", ", far")):
            meshes[name + suffix] = grow(rng, level, *habit)
    return meshes
