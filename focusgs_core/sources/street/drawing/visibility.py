"""What each ray of a pinhole camera hits first.

The rays are cast triangle by triangle: those that pass through a triangle form one run in each row of the picture,
and inverse depth is linear along it. That is exact, and needs no clipping and no tree.
"""

import math
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float32, Float64, Int32

from focusgs_core.sources.street.kernels import Triple, cross, dot, inlined, kernel, plus, scaled, transformed
from focusgs_core.sources.street.layout.things import Things
from focusgs_core.sources.street.shapes.cutouts import STENCIL_PX
from focusgs_core.sources.street.shapes.library import library
from focusgs_core.sources.street.shapes.meshes import Mesh

TRIANGLE_BITS = 17  # a hit is its thing's index, followed by this many bits of triangle index
SKY = -1
_SEAM_PX = 1e-6  # neighbouring triangles overlap by this much, so that rounding opens no crack


@dataclass(frozen=True)
class Hits:
    inverse_depth: Float32[np.ndarray, "height width"]  # 0 for the sky
    ids: Int32[np.ndarray, "height width"]


def cast(things: Things, triangles: Mesh, projection: Float64[np.ndarray, "3 4"], height: int, width: int) -> Hits:
    """`projection` takes a world point to (column, row, 1) times its depth."""
    to_picture = projection[:, :3] @ things["to_world"]
    to_picture[..., 3] += projection[:, 3]
    # What is inside the picture has all four of these positive.
    borders = np.array([[1, 0, 0], [-1, 0, width], [0, 1, 0], [0, -1, height]], float) @ to_picture
    low, high = things["bounds"][:, :1], things["bounds"][:, 1:]
    farthest_in = np.maximum(borders[..., :3] * low, borders[..., :3] * high).sum(axis=2) + borders[..., 3]
    in_view = np.flatnonzero((farthest_in >= 0).all(axis=1))
    near_to_far = in_view[np.argsort(to_picture[in_view, 2, 3], kind="stable")]
    hits = Hits(np.zeros((height, width), np.float32), np.full((height, width), SKY, np.int32))
    _cast(things, near_to_far, to_picture, triangles, library().stencils, hits.inverse_depth, hits.ids)
    return hits


@kernel
def _cast(
    things: Things,
    order: np.ndarray,
    to_picture: np.ndarray,
    triangles: Mesh,
    stencils: np.ndarray,
    inverse_depth: np.ndarray,
    ids: np.ndarray,
) -> None:
    height, width = ids.shape
    for index in order:
        thing, matrix = things[index], to_picture[index]
        for number in range(thing.span[0], thing.span[1]):
            triangle = triangles[number]
            corners, texture = triangle.corners, triangle.texture
            a, b, c = transformed(matrix, corners[0]), transformed(matrix, corners[1]), transformed(matrix, corners[2])
            left, right = _extent(a, b, c, 0, width)
            top, bottom = _extent(a, b, c, 1, height)
            if left > right or top > bottom:
                continue
            volume = dot(a, cross(b, c))
            if abs(volume) < 1e-12:
                continue
            # Each, dotted with (column, row, 1), gives one corner's weight over the depth.
            edges = scaled(cross(b, c), 1 / volume), scaled(cross(c, a), 1 / volume), scaled(cross(a, b), 1 / volume)
            nearness = _blend(edges, 1.0, 1.0, 1.0)
            cutout = thing.cutout if triangle.surface == 0 else 0
            u = scaled(_blend(edges, texture[0, 0], texture[1, 0], texture[2, 0]), thing.texture_scale[0] * STENCIL_PX)
            v = scaled(_blend(edges, texture[0, 2], texture[1, 2], texture[2, 2]), thing.texture_scale[2] * STENCIL_PX)
            hit = np.int32(index << TRIANGLE_BITS | number)
            for row in range(top, bottom + 1):
                first, last = float(left), float(right)
                for edge in edges:
                    at_zero = edge[1] * row + edge[2]
                    if edge[0] > 0:
                        first = max(first, -at_zero / edge[0] - _SEAM_PX)
                    elif edge[0] < 0:
                        last = min(last, -at_zero / edge[0] + _SEAM_PX)
                    elif at_zero < 0:
                        last = -1.0
                if first > last:
                    continue
                row_start = nearness[1] * row + nearness[2]
                start, stop = np.uint64(math.ceil(first)), np.uint64(math.floor(last) + 1)
                depth_row, id_row = inverse_depth[row], ids[row]
                if cutout == 0:
                    for column in range(start, stop):
                        value = np.float32(row_start + nearness[0] * np.int64(column))
                        if value > depth_row[column]:
                            depth_row[column], id_row[column] = value, hit
                    continue
                for column in range(start, stop):
                    x = float(np.int64(column))
                    here = row_start + nearness[0] * x
                    if here > depth_row[column]:
                        pixel = (x, float(row), 1.0)
                        if stencil_at(stencils, cutout, dot(u, pixel) / here, dot(v, pixel) / here):
                            depth_row[column], id_row[column] = here, hit


@inlined
def stencil_at(stencils: np.ndarray, cutout: int, column: float, row: float) -> int:
    return stencils[np.uint64(cutout), int(row + 4096) & STENCIL_PX - 1, int(column + 4096) & STENCIL_PX - 1]


@inlined
def _blend(edges: tuple[Triple, Triple, Triple], a: float, b: float, c: float) -> Triple:
    return plus(plus(scaled(edges[0], a * 1.0), edges[1], b * 1.0), edges[2], c * 1.0)


@inlined
def _extent(a: Triple, b: Triple, c: Triple, axis: int, size: int) -> tuple[int, int]:
    """The first and last column or row that a triangle may cover."""
    if min(a[2], b[2], c[2]) > 1e-6:
        p, q, r = a[axis] / a[2], b[axis] / b[2], c[axis] / c[2]
        return max(math.ceil(min(p, q, r) - _SEAM_PX), 0), min(math.floor(max(p, q, r) + _SEAM_PX), size - 1)
    is_before = max(a[axis], b[axis], c[axis]) < 0
    is_past = min(a[axis] - size * a[2], b[axis] - size * b[2], c[axis] - size * c[2]) > 0
    return (0, -1) if is_before or is_past or max(a[2], b[2], c[2]) <= 0 else (0, size - 1)
