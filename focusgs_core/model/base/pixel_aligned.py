"""The paper's base model: a depth prior, an encoder, and a head that gives one Gaussian a pixel."""

from typing import Annotated

import torch
from pydantic import Field
from torch import nn

from focusgs_core.geometry import SKY_RANGE_M, PosedImages
from focusgs_core.model.base.encoder import Encoder, EncoderConfig
from focusgs_core.model.base.overlaps import owned_pixels
from focusgs_core.model.base.pixel_gaussians import PixelValues, pixel_gaussians
from focusgs_core.model.base.scene import BaseScene
from focusgs_core.model.ground import Ground, ray_length
from focusgs_core.model.layers import PixelHead
from focusgs_core.model.priors import DepthPrior, PriorConfig
from focusgs_core.model.priors.prior import Correction
from focusgs_core.settings import Settings


class HeadConfig(Settings):
    depth_freedom: Annotated[float, Field(ge=0, le=6)] = 0.005
    """How far the head may move a Gaussian from the prior, in log depth."""
    one_owner: bool = True
    """In an overlap, keep only the Gaussians of the camera that sees it finest."""


class PixelAlignedBase(nn.Module):
    def __init__(self, prior: PriorConfig, encoder: EncoderConfig, head: HeadConfig) -> None:
        super().__init__()
        self.config = head
        self.channels = encoder.widths[0]
        self.prior = DepthPrior(prior)
        self.encoder = Encoder(encoder, prior.network.widths[-1] if prior.network else 0)
        self.head = PixelHead(self.channels, 1 + len(PixelValues._fields))

    def forward(self, inputs: PosedImages, ground: Ground, correct: Correction | None = None) -> BaseScene:
        cameras, rgb = inputs.cameras, inputs.rgb.permute(0, 3, 1, 2)
        prior = self.prior(rgb, inputs, ground)
        if correct is not None:
            prior = correct(prior)
        sky_depth = SKY_RANGE_M / ray_length(cameras)
        depth = torch.where(prior.sky, sky_depth, prior.log_depth.exp())
        log_depth = depth.log()
        presence = (owned_pixels(log_depth, inputs.valid, cameras) if self.config.one_owner else inputs.valid).float()
        features = self.encoder(rgb, log_depth, presence, prior.features, cameras)
        depth_change, *values = self.head(features).unbind(0)
        depth = torch.where(prior.sky, sky_depth, depth * (self.config.depth_freedom * depth_change.tanh()).exp())
        gaussians = pixel_gaussians(rgb, depth, presence, PixelValues(*values), cameras)
        return BaseScene(gaussians, depth, prior.sky, features)
