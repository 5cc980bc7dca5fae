"""Where sun and sky reach. The maps are cast once for an instant, so all of its views agree."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float32, Float64

from focusgs_core.sources.street.drawing.visibility import cast
from focusgs_core.sources.street.kernels import Triple, inlined, plus, routine, saturate, transformed
from focusgs_core.sources.street.layout.things import Things
from focusgs_core.sources.street.shapes.meshes import Mesh, Surface, normalized

_LIGHT_DISTANCE_M = 5000.0
_SUN_MAP_PX, _SUN_MAP_SPANS_M = 640, (64.0, 330.0)
_SKY_MAP_PX, _SKY_MAP_SPAN_M = 448, 128.0


class Shadows(NamedTuple):
    to_sun_maps: Float64[np.ndarray, "map 3 4"]  # a fine map, then a wide one
    sun_maps: Float32[np.ndarray, "map row column"]  # inverse distance from the sun
    to_sky_map: Float64[np.ndarray, "3 4"]
    sky_map: Float32[np.ndarray, "row column 3"]  # the ground's z, how covered it is, and the mean height round about


def cast_shadows(things: Things, triangles: Mesh, to_sun: Triple, centre: np.ndarray) -> Shadows:
    """The first thing is the ground."""
    ground, standing = things[:1], things[1:]
    to_sun_maps = np.array([_view_from(to_sun, centre, span_m, _SUN_MAP_PX) for span_m in _SUN_MAP_SPANS_M])
    sun_maps = np.array(
        [cast(standing, triangles, each, _SUN_MAP_PX, _SUN_MAP_PX).inverse_depth for each in to_sun_maps]
    )

    to_sky_map = _view_from((0.0, 0.0, 1.0), centre, _SKY_MAP_SPAN_M, _SKY_MAP_PX)

    def top_z(some: Things) -> np.ndarray:
        inverse_depth = cast(some, triangles, to_sky_map, _SKY_MAP_PX, _SKY_MAP_PX).inverse_depth
        return float(centre[2] + _LIGHT_DISTANCE_M) - 1 / np.maximum(inverse_depth, 1e-6)

    is_plant = standing["surface"] == Surface.LEAF
    is_wire = standing["bounds"][:, 0, 2] < -0.9
    floor = top_z(ground)
    solid, plants = (top_z(standing[which]) - floor for which in (~is_plant & ~is_wire, is_plant))
    covered = (solid > 0.3) * np.where(solid < 4, np.float32(1), np.float32(0.4)) + (plants > 0.3) * np.float32(0.2)
    heights = np.maximum(solid.clip(0, 9), 0.6 * plants.clip(0, 9))
    layers = [floor, cv2.GaussianBlur(covered, (5, 5), 1.0), cv2.blur(cv2.blur(heights, (17, 17)), (17, 17))]
    return Shadows(to_sun_maps, sun_maps, to_sky_map, cv2.merge(layers))


def _view_from(direction: Triple, centre: np.ndarray, span_m: float, size_px: int) -> np.ndarray:
    forward = -np.array(direction)
    right = normalized(np.cross(forward, (0.0, 0.0, 1.0) if direction[2] < 1 else (1.0, 0.0, 0.0)))
    focal = _LIGHT_DISTANCE_M * size_px / span_m
    K = np.array([[focal, 0, size_px / 2], [0, focal, size_px / 2], [0, 0, 1]])
    rotation = K @ np.array([right, np.cross(forward, right), forward])
    return np.column_stack([rotation, -rotation @ (centre - _LIGHT_DISTANCE_M * forward)])


@inlined
def _texel(projection: np.ndarray, point: Triple, size_px: int) -> tuple[int, int, float, float, float]:
    """Row (negative off the map) and column, the fractions beyond them, and the distance from the light."""
    x, y, distance = transformed(projection, point)
    x, y = x / distance, y / distance
    if not (0 <= x < size_px - 1 and 0 <= y < size_px - 1):
        return -1, -1, 0.0, 0.0, distance
    return int(y), int(x), y - math.floor(y), x - math.floor(x), distance


@routine
def sunlit(shadows: Shadows, point: Triple, normal: Triple, stand_off: float) -> float:
    """`stand_off`, in texels along the normal, keeps a surface out of its own shadow."""
    for level in range(2):
        texel_m = _SUN_MAP_SPANS_M[level] / _SUN_MAP_PX
        lifted = plus(point, normal, stand_off * texel_m)
        row, column, down, right, distance = _texel(shadows.to_sun_maps[level], lifted, _SUN_MAP_PX)
        if row >= 0:
            limit, nearest = 1 / (distance - texel_m), shadows.sun_maps[level]
            upper = (nearest[row, column] < limit) * (1 - right) + (nearest[row, column + 1] < limit) * right
            lower = (nearest[row + 1, column] < limit) * (1 - right) + (nearest[row + 1, column + 1] < limit) * right
            return upper + (lower - upper) * down
    return 1.0


@routine
def skylit(shadows: Shadows, point: Triple) -> float:
    row, column, down, right, _ = _texel(shadows.to_sky_map, point, _SKY_MAP_PX)
    if row < 0:
        return 0.85
    layers = (0.0, 0.0, 0.0)
    for below in range(2):
        for beside in range(2):
            weight, texel = (
                abs(1 - below - down) * abs(1 - beside - right),
                shadows.sky_map[row + below, column + beside],
            )
            layers = plus(layers, (texel[0] * 1.0, texel[1] * 1.0, texel[2] * 1.0), weight)
    floor, covered, round_about = layers
    height = point[2] - floor
    contact = 1 - 0.92 * saturate(1.15 * covered) * saturate(1 - height / 0.55)
    return contact / (1 + 0.09 * max(round_about - 0.5 * height, 0.0))
