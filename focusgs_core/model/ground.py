"""The ground plane: the strongest cue to metric scale that a single picture has."""

from dataclasses import dataclass
from typing import Literal

import torch
from jaxtyping import Float
from torch import Tensor

from focusgs_core.geometry import Cameras

GroundSetting = float | Literal["auto", "none"]

NOMINAL_HEIGHT_M = 1.6
# Of the top camera. Lower than a car's roof, the origin is more likely on the axle or at a roof sensor.
_PLAUSIBLE_HEIGHT_M = (1.35, 4.5)
_LOWEST_HEIGHT_M = 0.1


@dataclass(frozen=True)
class Ground:
    camera_height_m: Float[Tensor, " camera"]
    known: Float[Tensor, " camera"]  # 0 where the height is only nominal

    @classmethod
    def under(cls, cameras: Cameras, ground_z_m: GroundSetting) -> "Ground":
        z = cameras.position[:, 2]
        if not isinstance(ground_z_m, str):
            return cls((z - ground_z_m).clamp(min=_LOWEST_HEIGHT_M), torch.ones_like(z))
        top = z.max()
        known = is_plausible_height(top) & (ground_z_m == "auto")
        height = torch.where(known, z, z - top + NOMINAL_HEIGHT_M)
        return cls(height.clamp(min=_LOWEST_HEIGHT_M), known.to(z.dtype).expand_as(z))

    def depth(self, cameras: Cameras, farthest_m: float) -> Float[Tensor, "camera height width"]:
        """Where each pixel's ray meets the ground; `farthest_m` if that is farther, or never."""
        height = self.camera_height_m[:, None, None]
        return height / (-ray_climb(cameras)).maximum(height / farthest_m)


def is_plausible_height(top_camera_m: Tensor) -> Tensor:
    return (top_camera_m >= _PLAUSIBLE_HEIGHT_M[0]) & (top_camera_m <= _PLAUSIBLE_HEIGHT_M[1])


def ray_climb(cameras: Cameras) -> Float[Tensor, "camera height width"]:
    """Metres that each pixel's ray rises per metre of depth."""
    x, y = cameras.image_plane()
    right, down, forward = cameras.rotation[:, 2, :, None, None].unbind(1)
    return (forward + right * x) + down * y


def ray_length(cameras: Cameras) -> Float[Tensor, "camera height width"]:
    """Metres along each pixel's ray per metre of depth."""
    x, y = cameras.image_plane()
    return ((1 + x * x) + y * y).sqrt()
