"""A drive down a generated street."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import overload

from focusgs_core.errors import InputError
from focusgs_core.geometry import CameraView, RigFrame
from focusgs_core.geometry.pictures import Rgb
from focusgs_core.geometry.poses import Pose
from focusgs_core.sources.street.drawing.shading import World
from focusgs_core.sources.street.layout.traffic import DRIVING_SPEED_M_S
from focusgs_core.sources.street.rigs import RigCamera, standard_rig
from focusgs_core.sources.street.scene import Street, photograph

MAX_DRIVE_M = 400
_FIRST_STAMP_NS = 1_700_000_000 * 10**9
_DEMO_STREET = 57  # seed 0 is the demo: a sunny bend through a junction


@dataclass(frozen=True, eq=False)
class _Instant:
    """Shared by a frame's pictures, so that its shadows are cast once, and only if one is read."""

    street: Street
    time_s: float

    @cached_property
    def world(self) -> World:
        return self.street.world(self.time_s)


@dataclass(frozen=True, eq=False)
class _StreetPicture:
    """Drawn when it is read, at the size that is asked for."""

    size: tuple[int, int]
    instant: _Instant
    camera: RigCamera
    camera_to_world: Pose

    def read(self, height: int, width: int) -> Rgb:
        return photograph(self.instant.world, self.camera, self.camera_to_world, height, width).pixels


class StreetSource(Sequence[RigFrame]):
    """Deterministic, though a drive of another length is another street. `size` is (height, width)."""

    def __init__(
        self,
        seed: int = 0,
        frames: int = 24,
        size: tuple[int, int] = (448, 800),
        rig: Sequence[RigCamera] | None = None,
        rate_hz: float = 5.0,
    ) -> None:
        if min(frames, *size) < 1 or not rate_hz > 0:
            raise InputError("a generated street needs a positive number of frames, size and rate")
        self.seed, self.size, self.rate_hz, self._frames = seed, size, rate_hz, frames
        self.rig = standard_rig() if rig is None else list(rig)
        self._drive_m = DRIVING_SPEED_M_S * (frames - 1) / rate_hz
        if self._drive_m > MAX_DRIVE_M:
            raise InputError(f"{frames} frames at {rate_hz:g} Hz drive past the street's end, at {MAX_DRIVE_M} m")

    @cached_property
    def street(self) -> Street:
        return Street.random(Random(f"drive {self.seed + _DEMO_STREET}"), self._drive_m)

    def __len__(self) -> int:
        return self._frames

    @overload
    def __getitem__(self, index: int) -> RigFrame: ...
    @overload
    def __getitem__(self, index: slice) -> list[RigFrame]: ...
    def __getitem__(self, index: int | slice) -> RigFrame | list[RigFrame]:
        chosen = range(self._frames)[index]
        return self._frame(chosen) if isinstance(chosen, int) else [self._frame(each) for each in chosen]

    def _frame(self, index: int) -> RigFrame:
        street, time_s = self.street, index / self.rate_hz
        stamp_ns, vehicle_to_world = _FIRST_STAMP_NS + round(time_s * 1e9), street.vehicle_to_world(time_s)
        things, instant = street.things(time_s), _Instant(street, time_s)
        views = []
        for camera in self.rig:
            camera_to_world = vehicle_to_world @ camera.camera_to_vehicle
            view = CameraView(
                camera.name,
                _StreetPicture(self.size, instant, camera, camera_to_world),
                camera.K(*self.size),
                camera.camera_to_vehicle,
                stamp_ns,
                mask=camera.bonnet.mask(*self.size) if camera.bonnet else None,
                depth=street.depth(things, camera, camera_to_world, *self.size),
            )
            views.append(view)
        return RigFrame(tuple(views), stamp_ns, vehicle_to_world, place=f"street {self.seed}")
