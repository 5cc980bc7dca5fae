"""What the depth prior is trained and validated on."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor, nn

from focusgs_core.errors import InputError
from focusgs_core.model import FocusGS
from focusgs_core.model.base.pixel_aligned import PixelAlignedBase
from focusgs_core.model.layers import FEATURE_STRIDE, shrink
from focusgs_core.model.priors.guess import DepthGuess
from focusgs_core.model.priors.network import DepthNetwork
from focusgs_core.training.prior.batches import DepthBatch
from focusgs_core.training.prior.pictures import SKY, UNSURE, DepthPicture
from focusgs_core.training.prior.virtual_cameras import whole_view

_GENERATED_WEIGHT = 0.6
_SLOPE_WEIGHT = 2.0
_SMOOTHNESS_WEIGHT = 0.3
_SKY_WEIGHT = 0.5
_DOUBT_WEIGHT = 1.0
_SCORED_DEPTH_M = 80.0
_FARTHEST_LABEL_M = 200.0


def depth_network(model: FocusGS) -> DepthNetwork:
    if not isinstance(model.base, PixelAlignedBase) or model.base.prior.network is None:
        raise InputError("this model has no built-in depth prior to train")
    return model.base.prior.network


class PriorObjective(nn.Module):
    def __init__(self, model: FocusGS, only_doubt: bool = False) -> None:
        super().__init__()
        self.model, self.only_doubt = model.requires_grad_(False), only_doubt
        network = depth_network(model)
        (network.doubt_head if only_doubt else network).requires_grad_(True)

    def train(self, mode: bool = True) -> "PriorObjective":
        super().train(mode)
        depth_network(self.model).train(mode and not self.only_doubt)
        return self

    def guess(self, batch: DepthBatch) -> DepthGuess:
        return depth_network(self.model)(batch.images.rgb.permute(0, 3, 1, 2), batch.images.cameras, batch.ground)

    def forward(self, batch: DepthBatch) -> dict[str, Tensor]:
        assert batch.images.depth is not None
        guess, generated = self.guess(batch), batch.generated.float()
        known = batch.images.valid & (batch.sky != SKY)
        error = guess.log_depth - batch.images.depth.clamp(0.1, _FARTHEST_LABEL_M).log()
        depth_error = _picture_means(error.abs(), known)
        sky_error = F.binary_cross_entropy_with_logits(guess.sky_logit, (batch.sky == SKY).float(), reduction="none")
        roughness = torch.stack([_roughness(error, known, step) for step in (1, 3, 9)]).mean(0)
        terms = {
            "real_depth": _weighted_mean(depth_error, 1 - generated),
            "generated_depth": _weighted_mean(depth_error, generated),
            # Only generated depth is dense and exact enough to teach the shape of an edge.
            "slope": _weighted_mean(roughness, generated),
            "smoothness": _weighted_mean(_curvature(guess.log_depth), 1 - generated),
            "sky": _picture_means(sky_error, batch.sky != UNSURE).mean(),
            # The few real pictures are soon known by heart, and would teach that there is little to doubt.
            "doubt": _weighted_mean(_misjudged(guess.doubt, error.detach(), known), generated),
        }
        weights = 1, _GENERATED_WEIGHT, _SLOPE_WEIGHT, _SMOOTHNESS_WEIGHT, _SKY_WEIGHT, _DOUBT_WEIGHT
        return terms | {"loss": torch.stack([w * term for w, term in zip(weights, terms.values(), strict=True)]).sum()}

    @torch.no_grad()
    def abs_rel(self, pictures: Sequence[DepthPicture]) -> float:
        """Mean relative depth error, on whole pictures as the model gets them in use."""
        config, errors = self.model.config, []
        for picture in pictures:
            batch = DepthBatch.of([whole_view(picture, config.height, config.width)], [True], [False])
            batch = batch.to(self.model.device)
            guess, truth = self.guess(batch), batch.images.depth
            assert truth is not None
            depth = guess.cautious_log_depth().exp().masked_fill(guess.sky, torch.inf).clamp(max=_SCORED_DEPTH_M)
            scored = (truth > 0) & (truth < _SCORED_DEPTH_M)
            errors.append(_picture_means((depth / truth.clamp(min=0.1) - 1).abs(), scored))
        return torch.cat(errors).mean().item()


def _picture_means(
    values: Float[Tensor, "picture height width"], counted: Bool[Tensor, "picture height width"]
) -> Float[Tensor, " picture"]:
    return (values * counted).sum((1, 2)) / counted.sum((1, 2)).clamp(min=1)


def _weighted_mean(values: Tensor, weight: Tensor) -> Tensor:
    return (values * weight).sum() / weight.sum().clamp(min=1)


def _misjudged(doubt: Tensor, error: Tensor, known: Tensor) -> Float[Tensor, " picture"]:
    """Squared, so that the doubt becomes the error's mean size."""
    size, share = (shrink(each, FEATURE_STRIDE)[:, 0] for each in (error.abs().clamp(max=1), known.float()))
    return _picture_means((doubt - size).square(), share == 1)


def _roughness(error: Tensor, known: Tensor, step: int) -> Float[Tensor, " picture"]:
    error, known = error[:, ::step, ::step], known[:, ::step, ::step]
    across = _picture_means(error.diff(dim=2).abs(), known[:, :, 1:] & known[:, :, :-1])
    return across + _picture_means(error.diff(dim=1).abs(), known[:, 1:] & known[:, :-1])


def _curvature(log_depth: Tensor) -> Float[Tensor, " picture"]:
    """Keeps depth from rippling between LiDAR's lines. Capped, so that a true edge costs no more than a ripple."""
    across, down = (log_depth.diff(2, dim).abs().clamp(max=0.05).mean((1, 2)) for dim in (2, 1))
    return across + down
