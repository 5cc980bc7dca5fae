"""The slot that every depth prior fits."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from pydantic import Field, model_validator
from torch import Tensor, nn

from focusgs_core.geometry import HORIZON_M, PosedImages
from focusgs_core.model.ground import Ground
from focusgs_core.model.layers import resize
from focusgs_core.model.priors.agreement import change_to_agree
from focusgs_core.model.priors.anchor import anchored
from focusgs_core.model.priors.hub_depth import HubDepth
from focusgs_core.model.priors.network import DepthNetwork, DepthNetworkConfig
from focusgs_core.settings import Settings

NEAREST_DEPTH_M = 0.2
FARTHEST_DEPTH_M = 500.0
# Real labels end with LiDAR's reach, so the network takes a skyline for the far side of a square.
_UNDERRATED_FROM_M, _UNDERRATED_BY = 60.0, 0.75
_UNINFORMED_DEPTH_M = 10.0


class PriorConfig(Settings):
    kind: Literal["builtin", "files", "metric_model", "relative_model", "none"] = "builtin"
    """`files` takes the source's depth, dense or sparse, and the built-in prior between its points."""
    model: str | None = None
    """The transformers depth model, by hub name or folder, for `metric_model` and `relative_model`."""
    network: DepthNetworkConfig | None = DepthNetworkConfig()
    """The built-in network. It may be null if neither `kind` nor the encoder uses it."""
    spread_far: bool = False
    """Move the built-in network's guesses past 60 m farther still. For a network whose real labels were LiDAR's."""
    agree_in_overlaps: bool = True
    """Draw the guesses of cameras that see the same surface toward each other."""
    starts_from: str | None = None
    """A trained model, by name or folder, whose built-in network a new model starts with."""
    frozen: bool = False
    """Keep the built-in network as it is while the rest trains."""
    training_noise: Annotated[float, Field(ge=0, le=1)] = 0.0
    """Relative depth error added in training, so that later stages learn what to do on unfamiliar streets."""

    @model_validator(mode="after")
    def _has_what_its_kind_needs(self) -> "PriorConfig":
        if self.kind.endswith("_model") and not self.model:
            raise ValueError(f"kind {self.kind} needs `model`")
        if self.kind in ("builtin", "files") and self.network is None:
            raise ValueError(f"kind {self.kind} needs `network`")
        return self


@dataclass(frozen=True)
class Prior:
    log_depth: Float[Tensor, "camera height width"]
    sky: Bool[Tensor, "camera height width"]
    features: Float[Tensor, "camera channel rows columns"] | None  # the built-in network's


# Changes the prior, by what other frames or sensors show, before any Gaussian is made from it.
Correction = Callable[[Prior], Prior]


class DepthPrior(nn.Module):
    def __init__(self, config: PriorConfig) -> None:
        super().__init__()
        self.config = config
        self.network = None if config.network is None else DepthNetwork(config.network)
        self.outside = None
        if config.model and config.kind.endswith("_model"):
            self.outside = HubDepth(config.model, relative=config.kind == "relative_model")
        if self.network is not None:
            self.network.requires_grad_(not config.frozen)
            # Only `focusgs train-prior` has labels for these.
            self.network.sky_head.requires_grad_(False)
            self.network.doubt_head.requires_grad_(False)

    def train(self, mode: bool = True) -> "DepthPrior":
        super().train(mode)
        if self.network is not None and self.config.frozen:
            self.network.eval()
        return self

    def forward(self, rgb: Float[Tensor, "camera 3 height width"], inputs: PosedImages, ground: Ground) -> Prior:
        guess = None if self.network is None else self.network(rgb, inputs.cameras, ground)
        if self.outside is not None:
            depth = self.outside(rgb, inputs.valid, inputs.cameras, ground)
            log_depth, sky = depth.clamp(min=NEAREST_DEPTH_M).log(), depth >= HORIZON_M
        elif guess is None or self.config.kind == "none":
            log_depth = torch.full_like(rgb[:, 0], math.log(_UNINFORMED_DEPTH_M))
            sky = torch.zeros_like(inputs.valid)
        else:
            log_depth, sky = guess.cautious_log_depth(), guess.sky
            if self.config.spread_far:
                log_depth = log_depth + _UNDERRATED_BY * (log_depth - math.log(_UNDERRATED_FROM_M)).relu()
        if self.config.agree_in_overlaps and self.config.kind != "none":
            log_depth = log_depth + change_to_agree(log_depth, inputs.valid & ~sky, inputs.cameras)
        if self.config.kind == "files" and inputs.depth is not None:
            log_depth = anchored(log_depth, inputs.depth)
            sky = torch.where(inputs.depth > 0, inputs.depth.isinf(), sky)
        if self.training and self.config.training_noise:
            log_depth = log_depth + self.config.training_noise * _depth_error(log_depth.detach(), inputs, ground)
        log_depth = log_depth.clamp(math.log(NEAREST_DEPTH_M), math.log(FARTHEST_DEPTH_M))
        return Prior(log_depth, sky, None if guess is None else guess.features)


def _depth_error(log_depth: Tensor, inputs: PosedImages, ground: Ground) -> Float[Tensor, "camera height width"]:
    """A smooth random field of about unit size. Real errors are smaller on the road, so this one is too."""
    count, height, width = log_depth.shape
    field = F.interpolate(torch.randn(count, 1, 4, 7, device=log_depth.device), (16, 28), mode="bicubic")
    above_ground = (3 * (ground.depth(inputs.cameras, FARTHEST_DEPTH_M).log() - log_depth)).clamp(0, 1)
    return resize(field, (height, width))[:, 0] * (0.5 + 0.5 * above_ground)
