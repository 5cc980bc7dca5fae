"""Single pictures with their depth, held in memory."""

from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float32, Float64, Int8

from focusgs_core.errors import InputError
from focusgs_core.geometry.pictures import Rgb, resize_depth, resize_mask
from focusgs_core.geometry.poses import Pose
from focusgs_core.progress import with_progress
from focusgs_core.sources import open_source
from focusgs_core.sources.street import street_sample

SKY, NOT_SKY, UNSURE = 1, -1, 0
_TALLEST_PX = 320
_STREET_SIZE = (256, 448)
# Clear of the seeds that the demo, the tests and the validation split use.
_FIRST_STREET_SEED = 2**40


@dataclass(frozen=True)
class DepthPicture:
    rgb: Rgb
    depth_m: Float32[np.ndarray, "height width"]  # 0 where unknown, and in the sky
    sky: Int8[np.ndarray, "height width"]
    K: Float64[np.ndarray, "3 3"]
    camera_to_vehicle: Pose

    @classmethod
    def from_depth(cls, rgb: Rgb, depth_m: np.ndarray, K: np.ndarray, camera_to_vehicle: Pose) -> "DepthPicture":
        sky = np.select([np.isinf(depth_m), depth_m > 0], [SKY, NOT_SKY], UNSURE).astype(np.int8)
        return cls(rgb, np.where(sky == SKY, np.float32(0), depth_m), sky, K, camera_to_vehicle)


def read_pictures(sources: Sequence[str]) -> list[DepthPicture]:
    pictures: list[DepthPicture] = []
    for source in sources:
        before = len(pictures)
        for frame in with_progress(open_source(source, with_depth=True), f"Reading {source}"):
            for view in frame.views:
                if view.depth is None:
                    continue
                shrinkage = min(_TALLEST_PX / view.picture.size[0], 1)
                size = round(view.picture.size[0] * shrinkage), round(view.picture.size[1] * shrinkage)
                depth = resize_depth(view.depth, *size)
                if view.mask is not None:
                    depth = np.where(resize_mask(view.mask, *size), depth, np.float32(0))
                rgb = view.picture.read(*size)
                pictures.append(DepthPicture.from_depth(rgb, depth, view.K_at(*size), view.camera_to_vehicle))
        if len(pictures) == before:
            raise InputError(f"{source} has no picture with depth")
    return pictures


def generate_pictures(streets: int, seed: int = 0) -> list[DepthPicture]:
    """Every camera of a random rig in each of so many generated streets."""
    with ProcessPoolExecutor(initializer=torch.set_num_threads, initargs=(1,)) as pool:
        rigs = pool.map(_photograph, range(seed * streets, (seed + 1) * streets))
        return [picture for rig in with_progress(rigs, "Generating streets", streets) for picture in rig]


def _photograph(street: int) -> list[DepthPicture]:
    views = street_sample(_FIRST_STREET_SEED + street, *_STREET_SIZE, novel_views=0).inputs
    assert views.depth is not None
    parts = views.pixels, views.depth, views.cameras.K.double(), views.cameras.camera_to_vehicle.double()
    return [DepthPicture.from_depth(*(part[index].numpy() for part in parts)) for index in range(len(views))]
