"""The road's plan and the land under it, in road coordinates: s along the centre line, t to its left."""

import math
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float64

from focusgs_core.geometry.poses import Pose, make_pose
from focusgs_core.sources.street.kernels import Triple, inlined, kernel
from focusgs_core.sources.street.shapes.meshes import Mesh, Points, Surface, normalized, sheet

REACH_M = 1500  # the ground ends this far from s = 0
NEVER_M = 1e5
_CORNER_RADIUS_M = 5.0
_FOLLOWS_CURVE_M = 35.0  # land farther from the road does not turn with it, or it would fold over inside bends

Metres = Float64[np.ndarray, " point"]


class Cover(IntEnum):
    GRASS = 0
    PAVING = 1
    CAR_PARK = 2
    DIRT = 3


class Road(NamedTuple):
    """Kernels read this, so every number is a float."""

    lanes: float  # each way
    lane_m: float
    median_m: float  # half its width
    half_width_m: float  # to the kerb
    kerb_m: float  # its height
    verge_m: float
    pavement_m: float
    junction_s: float
    block_m: float  # between junctions
    cross_half_width_m: float
    cross_sides: float  # 1 = side roads go left, -1 = right, 0 = both ways
    end_s: float  # the junction at which the road ends
    traffic_side: float  # the sign of t where traffic runs along s
    paint: float  # 0 = no markings, 1 = fresh ones
    seed: float
    asphalt: Triple
    paving: Triple
    grass: Triple


@inlined
def past_junction(road: Road, s: float) -> float:
    offset = s - road.junction_s
    return offset - road.block_m * math.floor(offset / road.block_m + 0.5)


@inlined
def past_kerb(road: Road, s: float, t: float) -> float:
    """Distance to the nearest kerb, negative on the carriageway."""
    main, side = abs(t) - road.half_width_m, abs(past_junction(road, s)) - road.cross_half_width_m
    if s > road.end_s:
        return side
    if abs(t) < road.median_m + 0.5 and road.median_m > 0:
        return min(road.median_m - abs(t), side - 5)
    if t * road.cross_sides < 0:
        return main
    if max(main, side) < _CORNER_RADIUS_M:
        return _CORNER_RADIUS_M - math.sqrt((_CORNER_RADIUS_M - main) ** 2 + (_CORNER_RADIUS_M - side) ** 2)
    return min(main, side)


@kernel
def _measure_past_kerb(road: Road, s: Metres, t: Metres, distances: Metres) -> None:
    for index in range(len(s)):
        distances[index] = past_kerb(road, s[index], t[index])


@dataclass(frozen=True)
class Terrain:
    """Takes road coordinates to the world, whose z is up. With its defaults it is flat and straight."""

    road: Road
    bend: Triple = (0.0, 0.0, 50.0)  # how far the road turns, at which s, over what length
    hill: Triple = (0.0, 0.0, 50.0)  # the steepest grade, at which s, over what length
    camber: float = 0.0
    banks: tuple[float, float] = (0.0, 0.0)  # the slope of the land beyond the left and the right pavement

    def heading(self, s: Metres) -> Metres:
        turn, middle, length = self.bend
        return turn / 2 * np.tanh((s - middle) / length)

    def past_kerb(self, s: Metres, t: Metres) -> Metres:
        distances = np.empty(len(s))
        _measure_past_kerb(self.road, np.ascontiguousarray(s), np.ascontiguousarray(t), distances)
        return distances

    def points(self, s: Metres, t: Metres, kerbs: bool = True) -> Points:
        road, heading = self.road, self.heading(s)
        near = t.clip(-_FOLLOWS_CURVE_M, _FOLLOWS_CURVE_M)
        stations, centre_x, centre_y = self._centre_line
        x = np.interp(s, stations, centre_x) - near * np.sin(heading)
        y = np.interp(s, stations, centre_y) + near * np.cos(heading) + t - near
        grade, middle, length = self.hill
        z = grade * length * np.tanh((s - middle) / length) - self.camber * np.minimum(np.abs(t), road.half_width_m)
        beyond = (np.abs(t) - road.half_width_m - road.verge_m - road.pavement_m).clip(0)
        z += np.where(t > 0, *self.banks) * 14 * np.tanh(beyond / 14)
        if kerbs:
            z += road.kerb_m * (self.past_kerb(s, t) > 0)
        return np.stack([x, y, z], axis=-1)

    def vehicle_to_world(self, s: float, t: float) -> Pose:
        """For a vehicle whose wheels stand on the road, facing along it."""
        here, ahead, left, right = self.points(s + np.array([0, 2.0, 0, 0]), t + np.array([0, 0, 0.8, -0.8]), False)
        forward = normalized(ahead - here)
        up = normalized(np.cross(forward, left - right))
        return make_pose(np.stack([forward, np.cross(up, forward), up], axis=1), here)

    def mesh(self, first_s: float, last_s: float) -> Mesh:
        """Finest between the two stations. Its texture coordinates are (s, t, 0)."""
        road = self.road
        outward = np.geomspace(3, REACH_M, 16) - 3
        junctions = road.junction_s + road.block_m * np.arange(-2, 3 + last_s // road.block_m)
        step = np.array([-0.02, 0.02])  # a grid line either side of each kerb makes its face
        corner = road.cross_half_width_m + np.array([*step, _CORNER_RADIUS_M])
        near_s = np.arange(first_s - 60, last_s + 60, 4.0)
        crossings = (junctions[:, None] + np.concatenate([corner, -corner])).ravel()
        s = np.unique(np.concatenate([near_s[0] - 2 * outward, near_s, near_s[-1] + 2 * outward, crossings]))
        edge = road.half_width_m + road.verge_m + road.pavement_m
        half = np.array([0, *(road.median_m + step), *(road.half_width_m + step), *(edge + 0.1 + outward), 35])
        t = np.unique(np.concatenate([half, -half]))
        s, t = np.meshgrid(s.clip(-REACH_M, REACH_M), t, indexing="ij")
        grid = self.points(s.ravel(), t.ravel()).reshape(*s.shape, 3)
        return sheet(grid, Surface.GROUND, smooth=False, texture=np.stack([s, t, 0 * s], axis=-1))

    @cached_property
    def _centre_line(self) -> tuple[Metres, Metres, Metres]:
        stations = np.arange(-REACH_M, REACH_M + 1.0)
        heading = self.heading(stations - 0.5)
        x, y = np.cumsum(np.cos(heading)), np.cumsum(np.sin(heading))
        return stations, x - x[REACH_M], y - y[REACH_M]
