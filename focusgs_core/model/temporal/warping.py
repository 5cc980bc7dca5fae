"""Looking up the present frame's pixels in the frame before."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor

from focusgs_core.geometry import Cameras
from focusgs_core.model.filters import Maps

Places = Float[Tensor, "camera 2 trial rows columns"]  # -1 to 1 across the other picture


@dataclass(frozen=True)
class Warp:
    """A pixel's point lies at `at_infinity + shift / depth` in the other picture, in homogeneous places."""

    at_infinity: Float[Tensor, "camera 3 1 rows columns"]
    shift: Float[Tensor, "camera 3 1 1 1"]

    @classmethod
    def between(cls, cameras: Cameras, others: Cameras) -> "Warp":
        """From each camera to its counterpart. Both are posed in one frame."""
        # In a picture of 2 x 2 pixels, the edges lie at -0.5 and 1.5.
        K = others.resized(2, 2).K
        centred = torch.cat([K[:, :2] - 0.5 * K[:, 2:], K[:, 2:]], dim=1)
        relative = centred @ (others.vehicle_to_camera @ cameras.camera_to_vehicle)[:, :3]
        right, down, forward, shift = relative[..., None, None, None].unbind(2)
        x, y = cameras.image_plane()
        return cls((forward + right * x[:, None, None]) + down * y[:, None, None], shift)

    def places(self, nearness: Maps) -> tuple[Places, Maps]:
        """For trials of inverse depth: where the point shows, and its depth there over its depth here."""
        point = torch.addcmul(self.at_infinity, self.shift, nearness[:, None])
        # What lies behind the other camera lands far outside its picture.
        ratio = point[:, 2].clamp_(min=1e-4)
        return point[:, :2].div_(ratio[:, None]), ratio


def look_up(maps: Maps, places: Places, mode: str = "bilinear") -> Float[Tensor, "camera channel*trial rows columns"]:
    """Zero outside the picture."""
    found = F.grid_sample(maps, places.flatten(2, 3).permute(0, 2, 3, 1), mode, align_corners=False)
    return found.view(len(maps), -1, *places.shape[-2:])


def inside(places: Places) -> Bool[Tensor, "camera trial rows columns"]:
    rows, columns = places.shape[-2:]
    return (places[:, 0].abs() < 1 - 1 / columns) & (places[:, 1].abs() < 1 - 1 / rows)
