"""A second base model, for overlapping views: its depth comes from a plane-sweep cost volume.

It needs no depth prior, ground plane or metric scale, and meets structure completion only through BaseScene.
"""

from typing import Annotated

import torch
import torch.nn.functional as F
from jaxtyping import Float
from pydantic import Field, model_validator
from torch import Tensor, nn

from focusgs_core.geometry import NEAR_PLANE_M, Cameras, PosedImages
from focusgs_core.model.base.pixel_gaussians import PixelValues, pixel_gaussians
from focusgs_core.model.base.scene import BaseScene
from focusgs_core.model.ground import Ground
from focusgs_core.model.layers import (
    FEATURE_STRIDE,
    PixelHead,
    ResidualBlock,
    channels_last,
    reduced_precision,
    resize,
    shrink,
    zeroed,
)
from focusgs_core.settings import Settings

_PATCH_VALUES = 3 * 3 * 3
# Turns cosine similarity into logits.
_SHARPNESS = 30.0
_DEPTH_FREEDOM = 0.5


class PlaneSweepConfig(Settings):
    planes: Annotated[int, Field(ge=2, le=512)] = 64
    """Depths that are tried, evenly spaced in disparity."""
    near: Annotated[float, Field(ge=NEAR_PLANE_M)] = 1.0
    """The nearest of them, in the poses' unit."""
    far: float = 100.0
    """The farthest."""
    channels: Annotated[int, Field(ge=1, le=2048)] = 64
    """Width of the networks."""

    @model_validator(mode="after")
    def _far_is_beyond_near(self) -> "PlaneSweepConfig":
        if self.far <= self.near:
            raise ValueError("far must be greater than near")
        return self


class PlaneSweepBase(nn.Module):
    """Untrained, it is plain patch matching; the networks learn corrections to that."""

    def __init__(self, config: PlaneSweepConfig) -> None:
        super().__init__()
        self.config, self.channels = config, config.channels
        width = config.channels
        self.read_pixels = nn.Sequential(
            nn.Conv2d(3, width, 2 * FEATURE_STRIDE, FEATURE_STRIDE, FEATURE_STRIDE // 2),
            *(ResidualBlock(width) for _ in range(2)),
        )
        self.descriptor_head = zeroed(nn.Conv2d(width, _PATCH_VALUES, 1))
        self.read_costs = nn.Conv2d(config.planes, width, 3, padding=1)
        self.context = nn.Sequential(nn.AvgPool2d(4), ResidualBlock(width), ResidualBlock(width))
        self.refine = nn.Sequential(ResidualBlock(width), ResidualBlock(width))
        self.plane_head = zeroed(nn.Conv2d(width, config.planes, 1))
        self.head = PixelHead(width, 1 + len(PixelValues._fields))

    def forward(self, inputs: PosedImages, _: Ground) -> BaseScene:
        config, rgb = self.config, inputs.rgb.permute(0, 3, 1, 2)
        with reduced_precision(rgb):
            features = self.read_pixels(4 * rgb - 2)
        descriptors = F.normalize(_patches(rgb) + self.descriptor_head(features.float()), dim=1, eps=0.02)
        descriptors = descriptors * shrink(inputs.valid.float(), FEATURE_STRIDE)
        disparities = torch.linspace(1 / config.far, 1 / config.near, config.planes, device=rgb.device)
        similarity = sweep(descriptors, inputs.cameras.resized(*descriptors.shape[-2:]), 1 / disparities)
        with reduced_precision(rgb):
            features = features + self.read_costs(channels_last(similarity))
            features = self.refine(features + resize(self.context(features), features.shape[-2:]))
        features = features.float()
        logits = _SHARPNESS * F.avg_pool2d(similarity, 5, 1, 2, count_include_pad=False) + self.plane_head(features)
        disparity = (logits.softmax(1) * disparities[:, None, None]).sum(1, keepdim=True)
        depth_change, *values = self.head(features).unbind(0)
        depth = (_DEPTH_FREEDOM * depth_change.tanh()).exp() / resize(disparity, rgb.shape[-2:])[:, 0]
        gaussians = pixel_gaussians(rgb, depth, inputs.valid.float(), PixelValues(*values), inputs.cameras)
        return BaseScene(gaussians, depth, torch.zeros_like(inputs.valid), features)


def sweep(
    descriptors: Float[Tensor, "camera channel rows columns"], cameras: Cameras, depths: Float[Tensor, " plane"]
) -> Float[Tensor, "camera plane rows columns"]:
    """How like each cell is to the cell of its partner camera that shows the same point, were it at each depth.

    A camera's partner is the other one that looks most nearly the same way. Outside its picture the likeness is 0.
    """
    count, _, rows, columns = descriptors.shape
    forward = cameras.rotation[:, :, 2]
    partner = (forward @ forward.T - 3 * torch.eye(count, device=depths.device)).argmax(1)
    # In a picture of 2 x 2 pixels the edges lie at -0.5 and 1.5, so subtracting 0.5 gives grid_sample's coordinates.
    partners = cameras[partner].resized(2, 2)
    points = cameras.position[..., None, None] + cameras.rays().flatten(2)[:, :, None] * depths[:, None]
    pixel, their_depth = partners.project(points.flatten(2))
    grid = (pixel - 0.5).clamp(-2, 2).masked_fill((their_depth < NEAR_PLANE_M)[:, None], 2)
    theirs = F.grid_sample(descriptors[partner], grid.mT.unflatten(1, (len(depths), -1)), align_corners=False)
    return (theirs * descriptors.flatten(2)[:, :, None]).sum(1).unflatten(2, (rows, columns))


def _patches(rgb: Float[Tensor, "camera 3 height width"]) -> Float[Tensor, "camera 27 rows columns"]:
    """Each cell's 3 x 3 neighbourhood, less its mean colour."""
    cells = F.avg_pool2d(rgb, FEATURE_STRIDE)
    patches = F.unfold(F.pad(cells, (1, 1, 1, 1), mode="replicate"), 3).unflatten(1, (3, 9))
    return (patches - patches.mean(2, keepdim=True)).flatten(1, 2).unflatten(2, cells.shape[-2:])
