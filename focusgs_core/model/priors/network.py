"""The built-in depth network: a frozen ViT, and a decoder that is told each ray and where it meets the ground."""

import math
from typing import Annotated

import torch
import torch.nn.functional as F
from jaxtyping import Float
from pydantic import Field
from torch import Tensor, nn

from focusgs_core.geometry import Cameras
from focusgs_core.model.backbones.dinov2 import PATCH, FrozenDinov2, PatchBackbone
from focusgs_core.model.ground import Ground, ray_climb, ray_length
from focusgs_core.model.layers import (
    FEATURE_STRIDE,
    AttentionBlock,
    ResidualBlock,
    channels_last,
    reduced_precision,
    resize,
    zeroed,
)
from focusgs_core.model.priors.doubt import DoubtHead
from focusgs_core.model.priors.guess import DepthGuess
from focusgs_core.model.priors.upsampling import GuidedUpsampling
from focusgs_core.settings import Settings

_FARTHEST_GROUND_M = 80.0
_TYPICAL_DEPTH_M = 15.0
_CLIMB_FREQUENCIES = (3, 9, 27)
_CUES = 10 + 2 * len(_CLIMB_FREQUENCIES)

PatchMultiple = Annotated[int, Field(gt=0, le=2044, multiple_of=PATCH)]
Width = Annotated[int, Field(gt=0, le=2048, multiple_of=8)]


class DepthNetworkConfig(Settings):
    backbone: str | None = "facebook/dinov2-small"
    """A DINOv2, by hub name or folder; null for one learned layer."""
    backbone_size: tuple[PatchMultiple, PatchMultiple] = (168, 294)
    """Height and width of the backbone's input."""
    backbone_layers: Annotated[tuple[Annotated[int, Field(gt=0)], ...], Field(min_length=1)] = (3, 6, 9, 12)
    """The layers that the decoder reads."""
    backbone_rank: Annotated[int, Field(ge=0, le=256)] = 16
    """Rank of the trained change to each of the backbone's layers; 0 leaves it as published."""
    widths: tuple[Width, Width, Width] = (192, 64, 32)
    """Decoder channels on the backbone's tokens, and at an eighth and a quarter of the picture's size."""
    attention_blocks: Annotated[int, Field(ge=0, le=32)] = 2
    """Attention over one picture's tokens, once they know their rays."""


class DepthNetwork(nn.Module):
    def __init__(self, config: DepthNetworkConfig) -> None:
        super().__init__()
        wide, middle, narrow = config.widths
        self.backbone: FrozenDinov2 | PatchBackbone = (
            FrozenDinov2(config.backbone, config.backbone_layers, config.backbone_size, config.backbone_rank)
            if config.backbone
            else PatchBackbone(config.backbone_size)
        )
        self.read_tokens = nn.Sequential(nn.Dropout(0.1), nn.Linear(self.backbone.channels, wide))
        self.read_token_cues = nn.Sequential(nn.Linear(_CUES, wide), nn.SiLU(), nn.Linear(wide, wide))
        self.attention = nn.Sequential(*(AttentionBlock(wide) for _ in range(config.attention_blocks)))
        self.to_middle = nn.Sequential(nn.LayerNorm(wide), nn.Linear(wide, 4 * middle))
        self.read_pixels = nn.Sequential(
            nn.Conv2d(3, narrow, FEATURE_STRIDE + 2, FEATURE_STRIDE, 1), ResidualBlock(narrow)
        )
        self.read_cues = nn.Conv2d(_CUES, narrow, 1)
        self.detail = nn.Sequential(nn.SiLU(), nn.Conv2d(narrow, middle, 3, 2, 1))
        self.middle = nn.Sequential(ResidualBlock(middle), ResidualBlock(middle), nn.Conv2d(middle, narrow, 1))
        self.narrow = nn.Sequential(ResidualBlock(narrow), ResidualBlock(narrow))
        self.coarse_head = zeroed(nn.Conv2d(narrow, 3, 1))
        self.sky_head = zeroed(nn.Conv2d(narrow, 1, 1))
        self.upsample = GuidedUpsampling(narrow)
        self.doubt_head = DoubtHead(narrow)

    def forward(self, rgb: Float[Tensor, "camera 3 height width"], cameras: Cameras, ground: Ground) -> DepthGuess:
        features = self._decode(rgb, cameras, ground).float()
        ground_logit, log_size, correction = self.coarse_head(features).unbind(1)
        # Two guesses: the ray ends on the ground; or on a thing of some size, whose depth grows with the focal length.
        on_ground = ground_logit.sigmoid()
        by_size = log_size + (_TYPICAL_DEPTH_M * cameras.focal[:, 1] / cameras.height).log()[:, None, None]
        maps = [on_ground, (1 - on_ground) * by_size + correction, 3 * self.sky_head(features)[:, 0] - 2]
        grey = torch.lerp(rgb[:, 1], rgb[:, 2], 0.5)
        on_ground, rest, sky_logit = self.upsample(torch.stack(maps, dim=1), features, grey)
        log_depth = torch.addcmul(rest, on_ground, ground.depth(cameras, _FARTHEST_GROUND_M).log())
        return DepthGuess(log_depth, sky_logit, features, self.doubt_head(features, log_depth))

    def _decode(self, rgb: Tensor, cameras: Cameras, ground: Ground) -> Tensor:
        tokens = self.backbone(rgb)
        grid = tokens.shape[1:3]
        quarter = cameras.height // FEATURE_STRIDE, cameras.width // FEATURE_STRIDE
        token_cues, cues = _ray_cues(cameras.resized(*grid), ground), _ray_cues(cameras.resized(*quarter), ground)
        with reduced_precision(rgb):
            tokens = self.attention((self.read_tokens(tokens) + self.read_token_cues(token_cues)).flatten(1, 2))
            maps = F.pixel_shuffle(self.to_middle(tokens).unflatten(1, grid).permute(0, 3, 1, 2), 2)
            pixels = self.read_pixels(4 * rgb - 2) + self.read_cues(cues.permute(0, 3, 1, 2))
            detail = self.detail(pixels)
            maps = self.middle(detail + resize(channels_last(maps), detail.shape[-2:]))
            return self.narrow(pixels + resize(maps, quarter))


def _ray_cues(cameras: Cameras, ground: Ground) -> Float[Tensor, "camera height width cue"]:
    """The heading is left out: nearly all training pictures look ahead, and the network would lean on that."""
    x, y = cameras.image_plane()
    climb = ray_climb(cameras) / ray_length(cameras)
    log_ground = ground.depth(cameras, _FARTHEST_GROUND_M).log() - math.log(_TYPICAL_DEPTH_M)
    focal_x, focal_y = cameras.focal.unbind(1)
    per_camera = [
        (focal_x / cameras.width).log(),
        (focal_y / cameras.height).log(),
        3 * ground.camera_height_m.log() - 1.4,
        ground.known,
    ]
    waves = [wave(frequency * climb) for frequency in _CLIMB_FREQUENCIES for wave in (torch.sin, torch.cos)]
    cues = [x, y, x.abs(), 3 * climb, (30 * climb).tanh(), log_ground, *waves]
    return torch.stack(torch.broadcast_tensors(*cues, *(cue[:, None, None] for cue in per_camera)), dim=-1)
