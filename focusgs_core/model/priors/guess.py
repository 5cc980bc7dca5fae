"""What the depth network says, and what is made of it."""

import math
from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from focusgs_core.model.filters import enlarged

FARTHEST_LABEL_M = 200.0
# A pale wall that is taken for sky tears a hole; some sky that clings to a roof does little harm.
_SURE_OF_SKY = 2.0
# For Laplace errors of mean size b, relative error is least about b^2 nearer, and real streets err 1.7 times as much as
# the doubt says. Past the cap, which is mostly at silhouettes, coming nearer would tear other views.
_CAUTION, _MOST_DOUBT = 3.0, 0.15
# Real labels end with LiDAR's reach, so the network takes a skyline for the far side of a square.
_UNDERRATED_FROM_M, _UNDERRATED_BY = 60.0, 0.75


@dataclass(frozen=True)
class DepthGuess:
    log_depth: Float[Tensor, "camera height width"]  # of the nearest thing that is not sky
    sky_logit: Float[Tensor, "camera height width"]
    features: Float[Tensor, "camera channel rows columns"]
    doubt: Float[Tensor, "camera rows columns"]  # the expected size of the error in `log_depth`

    @property
    def sky(self) -> Bool[Tensor, "camera height width"]:
        return self.sky_logit > _SURE_OF_SKY

    def corrected_log_depth(self) -> Float[Tensor, "camera height width"]:
        """Farther beyond LiDAR's reach, and nearer where in doubt, since only too far can be wrong many times over."""
        log_depth = self.log_depth.clamp(max=math.log(FARTHEST_LABEL_M))
        log_depth = torch.add(log_depth, (log_depth - math.log(_UNDERRATED_FROM_M)).relu(), alpha=_UNDERRATED_BY)
        caution = _CAUTION * self.doubt[:, None].clamp(0, _MOST_DOUBT).square()
        return log_depth - enlarged(caution, log_depth.shape[-2:])[:, 0]
