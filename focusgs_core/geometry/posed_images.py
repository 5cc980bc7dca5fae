"""A rig frame as tensors of one size."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from jaxtyping import Bool, Float, UInt8
from torch import Tensor

from focusgs_core.geometry.cameras import Cameras
from focusgs_core.geometry.frames import RigFrame
from focusgs_core.geometry.pictures import resize_depth, resize_mask


@dataclass(frozen=True)
class PosedImages:
    pixels: UInt8[Tensor, "camera height width 3"]
    valid: Bool[Tensor, "camera height width"]
    cameras: Cameras
    depth: Float[Tensor, "camera height width"] | None = None  # ground truth; 0 = unknown, inf = sky

    @classmethod
    def from_frame(cls, frame: RigFrame, height: int, width: int, with_depth: bool = False) -> "PosedImages":
        pixels = np.stack([view.image for view in frame.decoded(height, width).views])
        valid = np.ones(pixels.shape[:3], bool)
        depth = np.zeros(pixels.shape[:3], np.float32)
        for index, view in enumerate(frame.views):
            if view.mask is not None:
                valid[index] = resize_mask(view.mask, height, width)
            if with_depth and view.depth is not None:
                depth[index] = resize_depth(view.depth, height, width)
        return cls(
            torch.from_numpy(pixels),
            torch.from_numpy(valid),
            frame.cameras(height, width),
            torch.from_numpy(depth) if with_depth else None,
        )

    def __len__(self) -> int:
        return len(self.cameras)

    def __getitem__(self, index: slice | list[int] | Tensor) -> "PosedImages":
        depth = None if self.depth is None else self.depth[index]
        return PosedImages(self.pixels[index], self.valid[index], self.cameras[index], depth)

    @property
    def rgb(self) -> Float[Tensor, "camera height width 3"]:
        return self.pixels / 255

    def to(self, device: torch.device | str) -> "PosedImages":
        depth = None if self.depth is None else self.depth.to(device)
        return PosedImages(self.pixels.to(device), self.valid.to(device), self.cameras.to(device), depth)


@dataclass(frozen=True)
class Sample:
    """One example for training or scoring. All cameras are posed in the vehicle frame of the inputs."""

    inputs: PosedImages
    novel: PosedImages | None  # pictures from elsewhere, which the model does not see
    name: str = ""

    def to(self, device: torch.device | str) -> "Sample":
        return replace(self, inputs=self.inputs.to(device), novel=None if self.novel is None else self.novel.to(device))
