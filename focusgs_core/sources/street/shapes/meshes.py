"""Triangle meshes, and the few ways of making them."""

from enum import IntEnum, auto

import numpy as np
from jaxtyping import Float

Mesh = np.ndarray  # of TRIANGLE
Points = Float[np.ndarray, "*batch 3"]

TRIANGLE = np.dtype(
    [("corners", "f4", (3, 3)), ("normals", "f4", (3, 3)), ("texture", "f4", (3, 3)), ("surface", "i4")], align=True
)


class Surface(IntEnum):
    OWN = 0  # on a triangle: the surface and the cut-out of the thing that it is part of
    GROUND = auto()
    MATTE = auto()
    PAINT = auto()
    FACADE = auto()
    MASONRY = auto()
    TILES = auto()
    SLATS = auto()
    SIGN = auto()
    LAMP = auto()
    LEAF = auto()
    THICKET = auto()
    BARK = auto()
    BODYWORK = auto()
    GLASS = auto()
    WHEEL = auto()
    RUBBER = auto()
    SKIN = auto()
    TROUSERS = auto()


def normalized(vectors: Points) -> Points:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)


def triangles(corners: Points, normals: Points, texture: Points, surface: int | np.ndarray = Surface.OWN) -> Mesh:
    mesh = np.empty(len(corners), TRIANGLE)
    mesh["corners"], mesh["normals"], mesh["texture"], mesh["surface"] = corners, normals, texture, surface
    return mesh


def sheet(
    grid: Float[np.ndarray, "row column 3"],
    surface: int | np.ndarray = Surface.OWN,
    smooth: bool = True,
    texture: Float[np.ndarray, "row column 3"] | None = None,
) -> Mesh:
    """Two triangles for each cell of a grid of points. `surface` may be given by cell."""
    index = np.arange(grid.shape[0] * grid.shape[1]).reshape(grid.shape[:2])
    a, b, c, d = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
    faces = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    corners = grid.reshape(-1, 3)[faces]
    areas = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals = normalized(areas)[:, None]
    if smooth:
        along, across = (np.gradient(grid, axis=axis) for axis in (0, 1))
        if np.abs(grid[:, 0] - grid[:, -1]).max() < 1e-6:
            across[:, 0] = across[:, -1] = grid[:, 1] - grid[:, -2]
        normals = normalized(normalized(np.cross(along, across)).reshape(-1, 3)[faces] + 0.05 * normals)
    coordinates = corners if texture is None else texture.reshape(-1, 3)[faces]
    mesh = triangles(corners, normals, coordinates, np.broadcast_to(surface, a.shape).repeat(2))
    return mesh[np.abs(areas).max(axis=1) > 1e-9]


def lathe(profile: list | np.ndarray, sides: int, surface: int = Surface.OWN, smooth: bool = True) -> Mesh:
    """A profile of (radius, z), spun about the z axis."""
    radius, z = np.array(profile, float).T[..., None]
    angle = np.linspace(0, 2 * np.pi, sides + 1) + np.pi / sides
    grid = np.stack(np.broadcast_arrays(radius * np.cos(angle), radius * np.sin(angle), z), axis=-1)
    return sheet(grid, surface, smooth)


def prism(profile: list, surface: int = Surface.OWN) -> Mesh:
    """A closed solid with a square plan, from a profile of (width, z)."""
    rings = [(0, profile[0][1]), *profile, (0, profile[-1][1])]
    return lathe([(width / 2**0.5, z) for width, z in rings], 4, surface, smooth=False)


def box(surface: int = Surface.OWN) -> Mesh:
    """One metre each way, standing on the origin."""
    return prism([(1, 0), (1, 1)], surface)


def ball(sides: int, surface: int = Surface.OWN) -> Mesh:
    """One metre across, standing on the origin."""
    angle = np.linspace(0, np.pi, sides // 2 + 2)
    return lathe(np.stack([np.sin(angle), 1 - np.cos(angle)], axis=1) / 2, sides, surface)


def tube(path: list | np.ndarray, radii: list | np.ndarray, sides: int, surface: int = Surface.OWN) -> Mesh:
    points = np.array(path, float)
    ahead = normalized(np.gradient(points, axis=0))
    side = normalized(np.cross(ahead, (0.02, 1, 0.01)))
    angle = np.linspace(0, 2 * np.pi, sides + 1)[:, None]
    ring = np.cos(angle) * side[:, None] + np.sin(angle) * np.cross(ahead, side)[:, None]
    return sheet(points[:, None] + ring * np.array(radii)[:, None, None], surface)


def placed(mesh: Mesh, offset: tuple | np.ndarray, size: tuple | float = 1.0) -> Mesh:
    """Stretched, then moved. The texture coordinates stay."""
    result = mesh.copy()
    result["corners"] = mesh["corners"] * size + offset
    result["normals"] = normalized(mesh["normals"] / size)
    return result


def joined(parts: list[Mesh]) -> Mesh:
    return np.concatenate(parts, dtype=TRIANGLE)
