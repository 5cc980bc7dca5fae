"""Batches of real and generated pictures, each a pure function of its draw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from jaxtyping import Bool, Float, Int8
from pydantic import Field
from torch import Tensor

from focusgs_core.geometry import Cameras, PosedImages
from focusgs_core.geometry.poses import make_pose, rotation_from_rpy
from focusgs_core.model.ground import NOMINAL_HEIGHT_M, Ground
from focusgs_core.settings import Settings
from focusgs_core.training.prior.pictures import SKY, DepthPicture
from focusgs_core.training.prior.virtual_cameras import random_view
from focusgs_core.training.prior.weather import random_look

_UNKNOWN_HEIGHT_SHARE = 0.1


class BatchSettings(Settings):
    real: int = Field(16, ge=1)
    """Pictures from the sources in each batch."""
    generated: int = Field(16, ge=0)
    """Pictures of generated streets in each batch. They teach sky, thin things and sharp silhouettes."""
    streets: int = Field(1800, ge=1)
    """Streets generated before training starts; each takes about 6 MB of memory."""
    scale_jitter: float = Field(0.15, ge=0)
    """Real scenes are scaled, camera height and all, by up to this in log, so that height sets the scale."""
    tilt_jitter: float = Field(0.0, ge=0)
    """Radians by which the network is misled about the ground's tilt, so that it learns to see slopes for itself."""


@dataclass(frozen=True)
class DepthBatch:
    images: PosedImages
    sky: Int8[Tensor, "picture height width"]
    height_known: Float[Tensor, " picture"]
    generated: Bool[Tensor, " picture"]

    @classmethod
    def of(cls, views: Sequence[DepthPicture], height_known: Sequence[bool], generated: Sequence[bool]) -> "DepthBatch":
        rgb, depth, sky = (
            torch.from_numpy(np.stack([getattr(v, n) for v in views])) for n in ("rgb", "depth_m", "sky")
        )
        cameras = Cameras.from_arrays([v.K for v in views], [v.camera_to_vehicle for v in views], *sky.shape[1:])
        images = PosedImages(rgb, depth > 0, cameras, depth)
        return cls(images, sky, torch.tensor(height_known, dtype=torch.float32), torch.tensor(generated))

    @property
    def ground(self) -> Ground:
        height = torch.where(self.height_known > 0, self.images.cameras.position[:, 2], NOMINAL_HEIGHT_M)
        return Ground(height, self.height_known)

    def to(self, device: torch.device) -> "DepthBatch":
        return DepthBatch(**{name: value.to(device) for name, value in vars(self).items()})


@dataclass(frozen=True)
class DepthBatches:
    real: Sequence[DepthPicture]
    generated: Sequence[DepthPicture]
    size: tuple[int, int]
    settings: BatchSettings
    seed: int

    def __getitem__(self, draw: int) -> DepthBatch:
        rng = np.random.default_rng([self.seed, draw])
        generated = [False] * self.settings.real + [True] * self.settings.generated
        views = [self._view(kind, rng) for kind in generated]
        return DepthBatch.of(views, (rng.random(len(views)) > _UNKNOWN_HEIGHT_SHARE).tolist(), generated)

    def _view(self, generated: bool, rng: np.random.Generator) -> DepthPicture:
        pool = self.generated if generated else self.real
        view = random_view(pool[int(rng.integers(len(pool)))], *self.size, widen=not generated, rng=rng)
        scale = 1.0 if generated else float(np.exp(self.settings.scale_jitter * rng.uniform(-1, 1)))
        roll, pitch = rng.normal(0, self.settings.tilt_jitter, 2)
        rotation = rotation_from_rpy(roll, pitch, 0) @ view.camera_to_vehicle[:3, :3]
        pose = make_pose(rotation, scale * view.camera_to_vehicle[:3, 3])
        rgb = random_look(view.rgb, view.sky == SKY, rng)
        return replace(view, rgb=rgb, depth_m=view.depth_m * scale, camera_to_vehicle=pose)
