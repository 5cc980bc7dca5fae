"""Turning a few frames of any source into inputs of the kinds and sizes that the benchmarks need."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, cycle, islice
from pathlib import Path

import cv2
import numpy as np
import torch

from focusgs_core.geometry import CameraView, Gaussians, RigFrame
from focusgs_core.geometry.poses import make_pose, rotation_from_rpy
from focusgs_core.ingest.pictures import EncodedPicture
from focusgs_core.outputs.images import write_image
from focusgs_core.sources.kinds import CLIP_FILE

_FRAME_PERIOD_NS = 500_000_000
_FRAME_STEP_M = 2.0


def as_jpegs(frame: RigFrame) -> RigFrame:
    """At full size, in memory, without ground truth: as a camera driver delivers them."""

    def encoded(view: CameraView) -> CameraView:
        if isinstance(view.picture, EncodedPicture) and view.picture.format == "jpeg":
            data = view.picture.data
        else:
            data = cv2.imencode(".jpg", cv2.cvtColor(view.image, cv2.COLOR_RGB2BGR))[1].tobytes()
        return replace(view, picture=EncodedPicture.from_bytes(data, view.name), depth=None)

    return replace(frame, views=tuple(map(encoded, frame.views)), lidar=None)


def with_cameras(frame: RigFrame, camera_count: int) -> RigFrame:
    """Fewer cameras, or more: each further copy of the rig is turned a little."""
    views = (
        replace(view, name=f"camera_{copy}_{index}", camera_to_vehicle=_turn(0.5 * copy) @ view.camera_to_vehicle)
        for copy in count()
        for index, view in enumerate(frame.views)
    )
    return replace(frame, views=tuple(islice(views, camera_count)))


def with_gaussians(gaussians: Gaussians, total: int) -> Gaussians:
    """An even sample of the cloud, or copies of it a few centimetres apart."""
    copies = [
        gaussians.moved(make_pose(np.eye(3), (0.05 * n, 0.03 * n, 0))) for n in range(-(-total // len(gaussians)))
    ]
    whole = Gaussians.concatenate(copies)
    return whole[torch.arange(total, device=gaussians.means.device) * len(whole) // total]


def looped_drive(frames: Sequence[RigFrame]) -> Iterator[RigFrame]:
    """An endless 2 Hz drive straight ahead, which goes through the frames again and again."""
    for (stamp_ns, pose), frame in zip(_moments(), cycle(frames)):
        yield replace(frame, stamp_ns=stamp_ns, vehicle_to_world=pose, place=None)


def _moments() -> Iterator[tuple[int, np.ndarray]]:
    for step in count():
        yield 10**9 + step * _FRAME_PERIOD_NS, make_pose(np.eye(3), (step * _FRAME_STEP_M, 0, 0))


def write_looped_clip(frames: Sequence[RigFrame], frame_count: int, folder: Path) -> Path:
    """The start of `looped_drive` through frames from `as_jpegs`; each picture is stored once."""
    folder.mkdir()
    rigs = [
        [_write_view(view, folder, f"{number}-{index}") for index, view in enumerate(frame.views)]
        for number, frame in enumerate(frames)
    ]
    entries = [
        {"stamp": stamp_ns / 1e9, "vehicle_to_world": pose.tolist(), "views": rig}
        for (stamp_ns, pose), rig in zip(islice(_moments(), frame_count), cycle(rigs))
    ]
    (folder / CLIP_FILE).write_text(json.dumps({"frames": entries}))
    return folder


def _write_view(view: CameraView, folder: Path, stem: str) -> dict[str, object]:
    assert isinstance(view.picture, EncodedPicture)
    (folder / f"{stem}.jpg").write_bytes(view.picture.data)
    files = {"image": f"{stem}.jpg"}
    if view.mask is not None:
        files["mask"] = f"{stem}.png"
        write_image(folder / files["mask"], view.mask * np.uint8(255))
    return {"camera": view.name, "K": view.K.tolist(), "camera_to_vehicle": view.camera_to_vehicle.tolist(), **files}


def _turn(yaw: float) -> np.ndarray:
    return make_pose(rotation_from_rpy(0, 0, yaw), (0, 0, 0))
