"""Correcting a guessed depth map by measurements."""

import torch
from jaxtyping import Float
from torch import Tensor

from focusgs_core.model.layers import FEATURE_STRIDE, inpaint, resize, shrink


def anchored(
    log_depth: Float[Tensor, "camera height width"], measured_m: Float[Tensor, "camera height width"]
) -> Float[Tensor, "camera height width"]:
    """Measurements (0 = none) are kept as they are; between them, the guess is scaled as it was found to err."""
    known = (measured_m > 0) & measured_m.isfinite()
    error = torch.where(known, measured_m.log() - log_depth, 0)
    share = shrink(known.float(), FEATURE_STRIDE)
    spread = inpaint(shrink(error, FEATURE_STRIDE) / share.clamp(min=1e-6), (share > 0).float())
    return log_depth + torch.where(known, error, resize(spread, log_depth.shape[-2:])[:, 0])
