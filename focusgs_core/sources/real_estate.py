"""RealEstate10K in pixelSplat's chunks. It has no vehicle, no ground plane and no metric scale."""

import pickle
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from focusgs_core.errors import InputError
from focusgs_core.geometry import CameraView, RigFrame
from focusgs_core.geometry.poses import Pose, camera_pose, invert_pose
from focusgs_core.ingest.pictures import EncodedPicture
from focusgs_core.sources.kinds import find_real_estate_stages
from focusgs_core.sources.sequence import LazySequence, located, read_json

CONTEXT_GAPS = range(45, 137)  # frames between the two input views in the published evaluation index


@dataclass(frozen=True)
class Video:
    """One scene: a camera's path through a house."""

    key: str
    chunk: Path
    cameras: np.ndarray  # a row for each frame: fx/W, fy/H, cx/W, cy/H, 0, 0, the 3x4 world_to_camera
    images: list[torch.Tensor]

    def __len__(self) -> int:
        return len(self.images)

    def world_to_camera(self, frame: int) -> Pose:
        return np.append(self.cameras[frame, 6:], (0, 0, 0, 1)).reshape(4, 4)

    def view(self, name: str, frame: int, origin: int) -> CameraView:
        """The camera of frame `origin` stands in for the vehicle: it is at zero and looks along x."""
        if not (0 <= frame < len(self) and 0 <= origin < len(self)):
            raise InputError(f"scene {self.key} in {self.chunk} has {len(self)} frames, so no frame {frame}")
        label = f"frame {frame} of scene {self.key} in {self.chunk}"
        picture = EncodedPicture.from_bytes(self.images[frame].numpy(), label)
        pose = camera_pose((0, 0, 0)) @ self.world_to_camera(origin) @ invert_pose(self.world_to_camera(frame))
        K = denormalised(self.cameras[frame, :4], *picture.size)
        with located(label):
            return CameraView(name, picture, K, pose)


def denormalised(fx_fy_cx_cy: np.ndarray, height: int, width: int) -> np.ndarray:
    fx, fy, cx, cy = fx_fy_cx_cy * (width, height, width, height)
    return np.array([[fx, 0, cx - 0.5], [0, fy, cy - 0.5], [0, 0, 1]])


def list_videos(stage: Path) -> dict[str, Path]:
    """Scene key to chunk, in the order of the chunks. A partial download lists what it has."""
    chunks = {path.name: path for path in sorted(stage.glob("[!.]*.torch"))}
    if not (stage / "index.json").exists():
        return {key: chunk for chunk in chunks.values() for key in _load_chunk(chunk)}
    index = read_json(stage / "index.json")
    if not isinstance(index, dict) or not all(isinstance(name, str) for name in index.values()):
        raise InputError(f"{stage / 'index.json'} must map each scene key to the name of its chunk")
    return {key: chunks[name] for key, name in sorted(index.items(), key=lambda item: item[1]) if name in chunks}


def load_video(key: str, chunk: Path) -> Video:
    videos = _load_chunk(chunk)
    if key not in videos:
        raise InputError(f"{chunk} does not hold scene {key}, though index.json says so")
    return videos[key]


@lru_cache(maxsize=2)
def _load_chunk(chunk: Path) -> dict[str, Video]:
    try:
        # weights_only builds tensors and plain containers, and runs no code from the file.
        scenes = torch.load(chunk, map_location="cpu", weights_only=True, mmap=True)
        return {scene["key"]: _video(scene, chunk) for scene in scenes}
    except pickle.UnpicklingError as error:
        raise InputError(f"{chunk} holds more than tensors, lists and text, and is not loaded") from error
    except (OSError, RuntimeError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise InputError(f"{chunk} is damaged, or no RealEstate10K chunk: {error}") from error


def _video(scene: dict[str, Any], chunk: Path) -> Video:
    cameras = scene["cameras"].double().numpy()
    if cameras.shape != (len(scene["images"]), 18) or not len(cameras):
        raise ValueError(f"scene {scene['key']} needs 18 camera values for each image")
    return Video(scene["key"], chunk, cameras, scene["images"])


class RealEstateSource(LazySequence[RigFrame]):
    """A frame for each scene, test scenes first: its first picture, and one taken a few steps on."""

    def __init__(self, path: Path) -> None:
        stages = reversed(find_real_estate_stages(path))
        self.videos = [item for stage in stages for item in list_videos(stage).items()]

    def __len__(self) -> int:
        return len(self.videos)

    def read(self, index: int) -> RigFrame:
        video = load_video(*self.videos[index])
        second = min(CONTEXT_GAPS.start, len(video) - 1)
        return RigFrame((video.view("first", 0, origin=0), video.view("second", second, origin=0)), place=video.key)
