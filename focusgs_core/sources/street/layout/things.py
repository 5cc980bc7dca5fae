"""A thing is one shape with a size, a surface and a place. Layout code lists them; `Plan.at` puts them in the world."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from random import Random

import numpy as np

from focusgs_core.sources.street.kernels import Triple
from focusgs_core.sources.street.layout.road import REACH_M, Cover, Terrain
from focusgs_core.sources.street.shapes.cutouts import Cutout
from focusgs_core.sources.street.shapes.library import library
from focusgs_core.sources.street.shapes.meshes import Surface

Things = np.ndarray  # of THING
THING = np.dtype(
    [
        ("to_world", "f8", (3, 4)),
        ("to_shape", "f8", (3, 4)),
        ("bounds", "f8", (2, 3)),  # in the shape's frame, as is the bulk
        ("bulk", "f8", (2, 3)),
        ("texture_scale", "f8", (3,)),
        ("colour", "f8", (3,)),
        ("style", "f8", (3,)),  # each surface reads these in its own way
        ("seed", "f8"),
        ("span", "i4", (2,)),  # of triangles
        ("surface", "i4"),
        ("cutout", "i4"),
    ],
    align=True,
)
ORIGIN = (0.0, 0.0, 0.0)


@dataclass
class Plan:
    """Everything on one street, in road coordinates. The rig drives from s = 0 to `drive_m`."""

    rng: Random
    terrain: Terrain
    drive_m: float
    rows: list[tuple] = field(default_factory=list)
    # What covers the plots left and right of the road, metre by metre.
    covers: np.ndarray = field(default_factory=lambda: np.full((2, 2 * REACH_M + 1), Cover.GRASS, np.uint8))

    def at(self, time_s: float) -> Things:
        anchor, shape, offset, size, angles, look, colour, style = np.split(self._table, [5, 6, 9, 12, 14, 17, 20], 1)
        s, t, turn, speed, follows_slope = anchor.T
        s, shape, shapes = s + speed * time_s, shape[:, 0].astype(int), library()
        frame = _turns(self.terrain.heading(s) + turn, 0, 1)
        base = self.terrain.points(s, t, kerbs=False)
        for axis in (0, 1):
            direction = turn + axis * math.pi / 2
            beside = self.terrain.points(s + np.cos(direction), t + np.sin(direction), kerbs=False)
            frame[:, 2, axis] = follows_slope * (beside[:, 2] - base[:, 2])
        linear = frame @ _turns(angles[:, 0], 0, 1) @ _turns(angles[:, 1], 0, 2) * size[:, None]
        position = self.terrain.points(s, t)[..., None] + frame @ offset[..., None]
        inverse = np.linalg.inv(linear)

        things = np.zeros(len(shape), THING)
        things["to_world"] = np.concatenate([linear, position], axis=2)
        things["to_shape"] = np.concatenate([inverse, -inverse @ position], axis=2)
        things["span"], things["bounds"], things["bulk"] = shapes.spans[shape], shapes.bounds[shape], shapes.bulk[shape]
        things["texture_scale"] = np.where(shapes.stretches_texture[shape, None], size, 1)
        things["surface"], things["cutout"], things["seed"] = look.T
        things["colour"], things["style"] = colour, style
        return things

    @property
    def moves(self) -> np.ndarray:
        return self._table[:, 3] != 0

    @cached_property
    def _table(self) -> np.ndarray:
        return np.array(self.rows)


class Spot:
    """A place on the ground that carries the parts of one object."""

    def __init__(
        self, plan: Plan, s: float, t: float, turn: float = 0.0, speed: float = 0.0, follows_slope: bool = False
    ) -> None:
        self.rng, self._rows = plan.rng, plan.rows
        self._anchor, self._seed = (s, t, turn, speed, follows_slope), plan.rng.randrange(4096)
        self.distance_m = math.hypot(max(-s, s - plan.drive_m, 0), t)  # from the rig's path; sets the detail

    def add(
        self,
        shape: str,
        size: Triple,
        colour: Triple,
        offset: Triple = ORIGIN,
        surface: Surface = Surface.MATTE,
        *,
        yaw: float = 0.0,
        tilt: float = 0.0,
        cutout: Cutout = Cutout.NONE,
        style: Triple = ORIGIN,
    ) -> None:
        """`tilt` lifts the shape's x axis."""
        place = (*self._anchor, library().index[shape], *offset, *size, yaw, tilt)
        self._rows.append((*place, int(surface), int(cutout), self._seed, *colour, *style))


@dataclass(frozen=True)
class Frontage:
    """One side of a road, seen from its kerb: x runs along it and y away from the traffic."""

    plan: Plan
    s: float
    t: float
    turn: float
    start: float
    stop: float

    def spot(self, along: float, away: float, turn: float = 0.0, follows_slope: bool = False) -> Spot:
        cos, sin = math.cos(self.turn), math.sin(self.turn)
        s, t = self.s + along * cos - away * sin, self.t + along * sin + away * cos
        return Spot(self.plan, s, t, self.turn + turn, follows_slope=follows_slope)

    def every(self, spacing: float, jitter: float = 0.0) -> list[float]:
        """Evenly spread stations; pieces of length `spacing` centred on them join up."""
        count = int((self.stop - self.start) / spacing)
        first, rng = (self.start + self.stop - (count - 1) * spacing) / 2, self.plan.rng
        return [first + spacing * (index + rng.uniform(-jitter, jitter)) for index in range(count)]

    def cover(self, cover: Cover) -> None:
        if self.s == 0:  # only the main road's plots have a cover of their own
            first, last = sorted(round(math.cos(self.turn) * along) + REACH_M for along in (self.start, self.stop))
            self.plan.covers[int(self.t < 0), first:last] = cover


def holds(things: Things, points: np.ndarray, margin_m: float) -> np.ndarray:
    """For each thing, whether any of the points lies in its bulk or within the margin of it."""
    to_shape = things["to_shape"]
    local = to_shape[..., :3] @ points.T + to_shape[..., 3:]
    margin = margin_m * np.linalg.norm(to_shape[..., :3], axis=2, keepdims=True)
    low, high = things["bulk"][:, 0, :, None] - margin, things["bulk"][:, 1, :, None] + margin
    return ((local > low) & (local < high)).all(axis=1).any(axis=1)


def _turns(angles: np.ndarray, from_axis: int, to_axis: int) -> np.ndarray:
    turns = np.tile(np.eye(3), (len(angles), 1, 1))
    turns[:, from_axis, from_axis] = turns[:, to_axis, to_axis] = np.cos(angles)
    turns[:, to_axis, from_axis], turns[:, from_axis, to_axis] = np.sin(angles), -np.sin(angles)
    return turns
