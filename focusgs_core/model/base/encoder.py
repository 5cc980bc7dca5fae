"""The multi-view encoder: image features, joined with Plücker rays and the depth prior, through a U-Net."""

from itertools import pairwise
from typing import Annotated

import torch
from jaxtyping import Float
from pydantic import Field
from torch import Tensor, nn

from focusgs_core.geometry import Cameras
from focusgs_core.model.backbones.resnet import ResNetPyramid
from focusgs_core.model.ground import ray_length
from focusgs_core.model.layers import (
    FEATURE_STRIDE,
    AttentionBlock,
    ResidualBlock,
    channels_last,
    reduced_precision,
    resize,
    shrink,
)
from focusgs_core.model.priors.network import Width
from focusgs_core.settings import Settings


class EncoderConfig(Settings):
    resnet: str | None = None
    """A ResNet-50 to start from, by hub name or folder; null to share the depth prior's features."""
    widths: Annotated[tuple[Width, ...], Field(min_length=1, max_length=5)] = (32, 48)
    """U-Net channels at a quarter of the picture's size, an eighth, and so on."""
    attention_blocks: Annotated[int, Field(ge=0, le=32)] = 0
    """Attention across all cameras, at the coarsest level."""


def plucker_rays(cameras: Cameras) -> Float[Tensor, "camera 6 height width"]:
    direction = cameras.rays() / ray_length(cameras)[:, None]
    moment = torch.linalg.cross(cameras.position[..., None, None].expand_as(direction), direction, dim=1)
    return torch.cat([moment, direction], dim=1)


class Encoder(nn.Module):
    def __init__(self, config: EncoderConfig, prior_channels: int) -> None:
        super().__init__()
        widths = config.widths
        self.image_features = ResNetPyramid(widths[0]) if config.resnet else None
        self.read_features = nn.Conv2d(widths[0] if config.resnet else prior_channels, widths[0], 1)
        self.read_pixels = nn.Conv2d(4, widths[0], FEATURE_STRIDE, FEATURE_STRIDE)
        self.read_geometry = nn.Conv2d(10, widths[0], 1)
        self.blocks = nn.ModuleList(ResidualBlock(width) for width in widths)
        self.down = nn.ModuleList(nn.Conv2d(fine, coarse, 3, 2, 1) for fine, coarse in pairwise(widths))
        self.attention = nn.Sequential(*(AttentionBlock(widths[-1]) for _ in range(config.attention_blocks)))
        self.up = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.up_blocks = nn.ModuleList(ResidualBlock(width) for width in widths[:-1])
        self.norm = nn.LayerNorm(widths[0])

    def forward(
        self,
        rgb: Float[Tensor, "camera 3 height width"],
        log_depth: Float[Tensor, "camera height width"],
        presence: Float[Tensor, "camera height width"],
        prior_features: Float[Tensor, "camera channel rows columns"] | None,
        cameras: Cameras,
    ) -> Float[Tensor, "camera channel rows columns"]:
        coarse_depth = shrink(log_depth, FEATURE_STRIDE)
        size = coarse_depth.shape[-2:]
        relief = (8 * (log_depth[:, None] - resize(coarse_depth, log_depth.shape[-2:]))).tanh()
        pixels = torch.cat([4 * rgb.permute(0, 2, 3, 1) - 2, 2 * relief.permute(0, 2, 3, 1)], dim=-1)
        log_focal = (cameras.focal / cameras.width).log()[..., None, None].expand(-1, -1, *size)
        geometry = [plucker_rays(cameras.resized(*size)), coarse_depth - 3, shrink(presence, FEATURE_STRIDE), log_focal]
        with reduced_precision(rgb):
            maps = self.read_features(prior_features if self.image_features is None else self.image_features(rgb))
            maps = maps + self.read_pixels(pixels.permute(0, 3, 1, 2))
            maps = self._unet(maps + self.read_geometry(channels_last(torch.cat(geometry, dim=1))))
        return self.norm(maps.permute(0, 2, 3, 1).float()).permute(0, 3, 1, 2)

    def _unet(self, maps: Tensor) -> Tensor:
        levels = [self.blocks[0](maps)]
        for level, down in enumerate(self.down, 1):
            levels.append(self.blocks[level](down(levels[-1])))
        coarsest = levels.pop().permute(0, 2, 3, 1)
        maps = self.attention(coarsest.flatten(0, 2)[None]).view_as(coarsest).permute(0, 3, 1, 2)
        for level in reversed(range(len(levels))):
            maps = self.up_blocks[level](levels[level] + resize(self.up[level](maps), levels[level].shape[-2:]))
        return maps
