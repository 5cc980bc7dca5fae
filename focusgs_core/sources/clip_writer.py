"""Any frames as a clip folder."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from focusgs_core.geometry import CameraView, RigFrame
from focusgs_core.geometry.pictures import resize_depth, resize_mask
from focusgs_core.sources.clip import DEPTH_STEPS_PER_M, SKY_DEPTH_CODE
from focusgs_core.sources.kinds import CLIP_FILE


def write_clip(frames: Iterable[RigFrame], folder: Path, height: int, width: int) -> None:
    """Pictures, masks and depth become PNGs of this size."""
    entries = []
    for number, frame in enumerate(frames):
        (folder / f"{number:06}").mkdir(parents=True)
        views = [_write_view(view, folder, f"{number:06}/{i}", height, width) for i, view in enumerate(frame.views)]
        stamp = None if frame.stamp_ns is None else f"{frame.stamp_ns // 10**9}.{frame.stamp_ns % 10**9:09}"
        pose = None if frame.vehicle_to_world is None else frame.vehicle_to_world.tolist()
        entries.append({"stamp": stamp, "vehicle_to_world": pose, "place": frame.place, "views": views})
    (folder / CLIP_FILE).write_text(json.dumps({"frames": entries}))


def _write_view(view: CameraView, folder: Path, stem: str, height: int, width: int) -> dict[str, Any]:
    images = {"image": cv2.cvtColor(view.picture.read(height, width), cv2.COLOR_RGB2BGR)}
    if view.mask is not None:
        images["mask"] = resize_mask(view.mask, height, width).astype(np.uint8) * 255
    if view.depth is not None:
        steps = np.rint(resize_depth(view.depth, height, width) * DEPTH_STEPS_PER_M)
        images["depth"] = steps.clip(max=SKY_DEPTH_CODE).astype(np.uint16)
    files = {field: f"{stem}_{field}.png" for field in images}
    for field, image in images.items():
        (folder / files[field]).write_bytes(cv2.imencode(".png", image)[1].data)
    calibration = {"K": view.K_at(height, width).tolist(), "camera_to_vehicle": view.camera_to_vehicle.tolist()}
    return {"camera": view.name} | calibration | files
