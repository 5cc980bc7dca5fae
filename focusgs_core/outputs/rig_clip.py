"""A finished run as another camera rig would have recorded it."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch

from focusgs_core.errors import InputError
from focusgs_core.files import atomic
from focusgs_core.geometry import DRAWN_DEPTH_LIMIT_M, MAX_CAMERAS, Cameras
from focusgs_core.outputs import images
from focusgs_core.outputs.enlarging import widened
from focusgs_core.outputs.exposure import as_recorded
from focusgs_core.outputs.frame_files import FrameRecord, file_stems, read_gaussians
from focusgs_core.outputs.frame_reader import IO_THREADS
from focusgs_core.outputs.overlap import background_jobs
from focusgs_core.outputs.run_folder import RunFolder
from focusgs_core.outputs.views import ViewSettings
from focusgs_core.progress import with_progress
from focusgs_core.render import Rendering, render
from focusgs_core.settings import parse_settings, read_yaml
from focusgs_core.sources import open_source

_FOLDER = "rig"
_CLIP_FILE = f"{_FOLDER}/clip.json"
_SUFFIXES = {"image": "jpg", "depth": "depth.png", "seen": "seen.png"}


def read_rig(rig: str) -> dict[str, Cameras]:
    """From a YAML file of views by name, or from the first frame of any source."""
    if Path(rig).suffix.lower() in (".yaml", ".yml"):
        entries = read_yaml(Path(rig).expanduser())
        if not isinstance(entries, dict) or not 1 <= len(entries) <= MAX_CAMERAS:
            raise InputError(f"{rig} must hold 1 to {MAX_CAMERAS} cameras by name, such as `front: {{xyz: [2, 0, 3]}}`")
        return {
            str(name): parse_settings(ViewSettings, entry, f"{rig}, camera {name}").camera()
            for name, entry in entries.items()
        }
    for frame in open_source(rig):
        return {
            view.name: Cameras.from_arrays([view.K], [view.camera_to_vehicle], *view.picture.size)
            for view in frame.views
        }
    raise InputError(f"{rig} gave no frame to take the rig from")


def write_rig_clip(
    folder: RunFolder, records: dict[int, FrameRecord], device: torch.device, rig: Mapping[str, Cameras]
) -> Path:
    stems = dict(zip(rig, file_stems(rig), strict=True))
    frames = [_clip_frame(index, record, rig, stems) for index, record in records.items()]
    folder.reserve(
        [_CLIP_FILE, *(f"{_FOLDER}/{view[key]}" for f in frames for view in f["views"] for key in _SUFFIXES)]
    )
    # Written last, so that a clip.json never describes pictures of another rig.
    (folder.path / _CLIP_FILE).unlink(missing_ok=True)
    with background_jobs(IO_THREADS) as start:
        for index, frame in zip(with_progress(records, "Drawing the rig"), frames, strict=True):
            gaussians = read_gaussians(folder.frame(index), records[index]).to(device)
            gaussians = as_recorded(gaussians, records[index].cameras)
            for view, camera in zip(frame["views"], rig.values(), strict=True):
                closed = widened(gaussians, records[index].cameras, float(camera.focal.max()))
                drawn = render(closed, camera, depth_limit_m=DRAWN_DEPTH_LIMIT_M)
                start(partial(_write_view, folder.path / _FOLDER, view, drawn))
    with atomic(folder.path / _CLIP_FILE) as path:
        path.write_text(json.dumps({"frames": frames}))
    return folder.path / _FOLDER


def _clip_frame(
    index: int, record: FrameRecord, rig: Mapping[str, Cameras], stems: Mapping[str, str]
) -> dict[str, Any]:
    views = [
        {"camera": name, "K": camera.K[0].tolist(), "camera_to_vehicle": camera.camera_to_vehicle[0].tolist()}
        | {key: f"cameras/{stems[name]}/{index:06}.{suffix}" for key, suffix in _SUFFIXES.items()}
        for name, camera in rig.items()
    ]
    stamp = None if record.stamp_ns is None else record.stamp_ns / 10**9
    frame = {"stamp": stamp, "vehicle_to_world": record.vehicle_to_world, "place": record.place, "views": views}
    return {key: value for key, value in frame.items() if value is not None}


def _write_view(clip: Path, view: dict[str, Any], drawn: Rendering) -> None:
    images.write_image(clip / view["image"], images.to_uint8(drawn.rgb[0]))
    images.write_image(clip / view["depth"], images.depth_codes(drawn.depth[0]))
    images.write_image(clip / view["seen"], images.to_uint8(drawn.seen[0]))
