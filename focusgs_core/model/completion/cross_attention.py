"""Multi-view deformable cross-attention: each query samples image features around where cameras see it."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn

from focusgs_core.geometry import PosedImages
from focusgs_core.model.coverage import Sightings
from focusgs_core.model.layers import FEATURE_STRIDE, shrink, zeroed


@dataclass(frozen=True)
class BestViews:
    """The few cameras that see each query best. Sampling the others would only add zeros."""

    camera: Int[Tensor, "query view"]
    place: Float[Tensor, "query view 2"]
    weight: Float[Tensor, "query view"]  # 0 for a camera that does not see the query

    @classmethod
    def of(cls, points: Float[Tensor, "query 3"], inputs: PosedImages, count: int) -> "BestViews":
        sightings = Sightings.of(points.T, inputs.cameras)
        quality = sightings.quality * sightings.sample(shrink(inputs.valid.float(), FEATURE_STRIDE))[:, 0]
        quality, camera = quality.T.topk(min(count, len(inputs)), dim=1)
        place = sightings.place.permute(2, 0, 1).take_along_dim(camera[..., None], dim=1)
        seen = (quality > 0).float()
        return cls(camera, place, seen / seen.sum(1, keepdim=True).clamp(min=1))


class DeformableCrossAttention(nn.Module):
    def __init__(self, channels: int, feature_channels: int, heads: int, points: int) -> None:
        super().__init__()
        self.heads, self.points = heads, points
        self.value = nn.Conv2d(feature_channels, channels, 1)
        self.offsets = zeroed(nn.Linear(channels, heads * points * 2))
        self.weights = zeroed(nn.Linear(channels, heads * points))
        self.out = nn.Linear(channels, channels)
        # The samples start on a spiral around the query.
        order = torch.arange(heads * points, dtype=torch.float32)
        angle = order * math.pi * (3 - math.sqrt(5))
        self.offsets.bias.data = (order.sqrt()[:, None] * torch.stack([angle.cos(), angle.sin()], dim=1)).flatten()

    def forward(
        self,
        queries: Float[Tensor, "query channel"],
        features: Float[Tensor, "camera feature rows columns"],
        views: BestViews,
    ) -> Float[Tensor, "query channel"]:
        cameras, _, rows, columns = features.shape
        # All cameras' maps are stacked into one tall map a head, so that one call samples them all.
        atlas = self.value(features).transpose(0, 1).reshape(self.heads, -1, cameras * rows, columns).float()
        offsets = self.offsets(queries).float().T.reshape(self.heads, 1, self.points, 2, -1)
        place = views.place.permute(1, 2, 0)[:, None]
        x = (place[:, :, 0] + offsets[..., 0, :] * (2 / columns)).clamp(1 / columns - 1, 1 - 1 / columns)
        y = (place[:, :, 1] + offsets[..., 1, :] * (2 / rows)).clamp(1 / rows - 1, 1 - 1 / rows)
        y = (y + (2 * views.camera.T[:, None] + 1)) / cameras - 1
        samples = F.grid_sample(atlas, torch.stack([x, y], dim=-1).flatten(1, 2), align_corners=False)
        weights = self.weights(queries).float().T.reshape(self.heads, 1, self.points, -1).softmax(2)
        weights = (weights * views.weight.T[:, None]).flatten(1, 2)
        return self.out((samples * weights[:, None]).sum(2).flatten(0, 1).T)
