"""The folder that `focusgs run` writes for one frame."""

import hashlib
import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from jaxtyping import Float
from pydantic import BaseModel, ValidationError
from torch import Tensor

from focusgs_core.errors import InputError
from focusgs_core.files import atomic
from focusgs_core.geometry import Gaussians, GaussianSource, Reconstruction, RigFrame
from focusgs_core.outputs import images
from focusgs_core.outputs.splat_files import FORMATS, Axes, load_gaussians, save_gaussians
from focusgs_core.render import Rendering

Output = Literal["ply", "splat", "spz", "images", "depth", "ambiguity", "views", "sheet"]
DEFAULT_OUTPUTS: tuple[Output, ...] = ("ply", "images", "depth", "ambiguity", "views", "sheet")
RECORD_NAME = "frame.json"


class CameraRecord(BaseModel):
    name: str
    file_stem: str
    height: int
    width: int
    K: list[list[float]]
    camera_to_vehicle: list[list[float]]
    exposure_gain: list[float] | None = None  # red, green, blue; only if the run matches exposure

    @classmethod
    def of(cls, name: str, stem: str, K: np.ndarray, pose: np.ndarray, height: int, width: int) -> "CameraRecord":
        return cls(name=name, file_stem=stem, height=height, width=width, K=K.tolist(), camera_to_vehicle=pose.tolist())


class FrameRecord(BaseModel):
    """frame.json. A frame whose pictures were all corrupt has no cameras."""

    version: Literal[1] = 1
    input_checksum: str
    stamp_ns: int | None = None
    vehicle_to_world: list[list[float]] | None = None
    place: str | None = None
    axes: Axes = "vehicle"
    cameras: list[CameraRecord] = []
    dropped_cameras: list[str] = []
    gaussians: dict[str, int] = {}
    ambiguous_share: float = 0.0
    reconstruct_s: float = 0.0
    files: list[str] = []


@dataclass(frozen=True)
class FrameResult:
    """Ready to be written with NumPy alone: torch on a writer's thread would start a second pool of threads."""

    frame: RigFrame  # decoded at the scene's size
    scene: Reconstruction  # on the CPU
    depth: Float[Tensor, "camera height width"]  # scene.sensor_depth()
    views: Mapping[str, Rendering]
    reconstruct_s: float
    exposure_gains: list[list[float]] | None = None


def file_stems(names: Collection[str]) -> list[str]:
    """File names for cameras: they stay inside their folder, and differ even where the file system ignores case."""
    uses = Counter(name.lower() for name in names)

    def stem(name: str) -> str:
        if re.fullmatch(r"\w[\w-]{0,63}", name, re.ASCII) and uses[name.lower()] == 1:
            return name
        readable = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:64] or "camera"
        return f"{readable}.{hashlib.sha256(name.encode(errors='surrogatepass')).hexdigest()[:10]}"

    return [stem(name) for name in names]


def input_checksum(frame: RigFrame | None) -> str:
    """Tells whether a stored result was made from this decoded frame."""
    if frame is None:
        return ""
    checksum = zlib.crc32(ascii((frame.names, frame.stamp_ns, frame.place)).encode())
    arrays = [
        part for view in frame.views for part in (view.image, view.K, view.camera_to_vehicle, view.mask, view.depth)
    ]
    for array in (*arrays, frame.vehicle_to_world, frame.lidar):
        if array is not None:
            checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return f"{checksum:08x}"


def write_frame(folder: Path, record: FrameRecord, result: FrameResult | None, outputs: Collection[Output]) -> None:
    """The folder appears whole or not at all."""
    with atomic(folder) as partial:
        partial.mkdir()
        if result is not None:
            files = [f"gaussians.{name}" for name in FORMATS if name in outputs]
            for name in files:
                save_gaussians(result.scene.gaussians, partial / name, record.axes)
            for name, image in _pictures(result, outputs):
                images.write_image(partial / name, image)
                files.append(name)
            record = record.model_copy(update=_describe(result) | {"files": files})
        (partial / RECORD_NAME).write_bytes(record.model_dump_json().encode())


def read_record(folder: Path) -> FrameRecord:
    try:
        return FrameRecord.model_validate_json((folder / RECORD_NAME).read_bytes())
    except (OSError, ValidationError) as error:
        raise InputError(f"{folder} was not written by `focusgs run`: it has no readable {RECORD_NAME}") from error


def read_gaussians(folder: Path, record: FrameRecord) -> Gaussians:
    """In the vehicle frame, from the most exact file there is."""
    for name in FORMATS:
        if f"gaussians.{name}" in record.files:
            return load_gaussians(folder / f"gaussians.{name}", record.axes)
    raise InputError(f"{folder} holds no Gaussians; run again with ply, splat or spz among --outputs")


def _describe(result: FrameResult) -> dict[str, object]:
    frame, scene = result.frame, result.scene
    height, width = scene.cameras.height, scene.cameras.width
    sources = scene.gaussians.source.numpy()
    cameras = [
        CameraRecord.of(view.name, stem, view.K_at(height, width), view.camera_to_vehicle, height, width)
        for view, stem in zip(frame.views, file_stems(frame.names), strict=True)
    ]
    for camera, gain in zip(cameras, result.exposure_gains or [], strict=False):
        camera.exposure_gain = gain
    return {
        "stamp_ns": frame.stamp_ns,
        "vehicle_to_world": None if frame.vehicle_to_world is None else frame.vehicle_to_world.tolist(),
        "place": frame.place,
        "cameras": cameras,
        "gaussians": {source.name.lower(): int(np.count_nonzero(sources == source.value)) for source in GaussianSource},
        "ambiguous_share": np.count_nonzero(scene.ambiguity.numpy()) / scene.ambiguity.numel(),
        "reconstruct_s": result.reconstruct_s,
    }


def _pictures(result: FrameResult, outputs: Collection[Output]) -> Iterator[tuple[str, np.ndarray]]:
    names, inputs = result.frame.names, [view.image for view in result.frame.views]
    depths, masks = images.depth_codes(result.depth), result.scene.ambiguity.numpy()
    views = {name: images.to_uint8(view.rgb[0]) for name, view in result.views.items()}
    for stem, image, depth, mask in zip(file_stems(names), inputs, depths, masks, strict=True):
        if "images" in outputs:
            yield f"images/{stem}.jpg", image
        if "depth" in outputs:
            yield f"depth/{stem}.png", depth
        if "ambiguity" in outputs:
            yield f"ambiguity/{stem}.png", mask * np.uint8(255)
    if "ambiguity" in outputs and result.scene.soiled is not None:
        for stem, mask in zip(file_stems(names), result.scene.soiled.numpy(), strict=True):
            if mask.any():
                yield f"soiling/{stem}.png", mask * np.uint8(255)
    if "views" in outputs:
        for stem, (name, view) in zip(file_stems(views), result.views.items(), strict=True):
            yield f"views/{stem}/image.png", views[name]
            yield f"views/{stem}/depth.png", images.depth_codes(view.depth[0])
            yield f"views/{stem}/alpha.png", images.to_uint8(view.alpha[0])
            yield f"views/{stem}/seen.png", images.to_uint8(view.seen[0])
    if "sheet" in outputs:
        rows = [
            list(zip(names, inputs, strict=True)),
            [("depth", images.tint_depth(depth)) for depth in depths],
            [("ambiguity", images.tint_ambiguity(image, mask)) for image, mask in zip(inputs, masks, strict=True)],
            list(views.items()),
        ]
        yield "sheet.jpg", images.contact_sheet(rows)
