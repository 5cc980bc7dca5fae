"""What the depth network says, and what is made of it."""

from dataclasses import dataclass

from jaxtyping import Bool, Float
from torch import Tensor

from focusgs_core.model.filters import enlarged

# A pale wall that is taken for sky tears a hole; some sky that clings to a roof does little harm.
_SURE_OF_SKY = 3.0
# For Laplace errors of mean size b, relative error is least about b^2 nearer, and a new rig errs some 1.7 times as
# much as the doubt says. Past the cap, which is mostly at silhouettes, coming nearer would tear other views.
_CAUTION, _MOST_DOUBT = 3.0, 0.15


@dataclass(frozen=True)
class DepthGuess:
    log_depth: Float[Tensor, "camera height width"]  # of the nearest thing that is not sky
    sky_logit: Float[Tensor, "camera height width"]
    features: Float[Tensor, "camera channel rows columns"]
    doubt: Float[Tensor, "camera rows columns"]  # the expected size of the error in `log_depth`

    @property
    def sky(self) -> Bool[Tensor, "camera height width"]:
        return self.sky_logit > _SURE_OF_SKY

    def cautious_log_depth(self) -> Float[Tensor, "camera height width"]:
        """Nearer where in doubt, since only a guess that is too far can be wrong many times over."""
        caution = _CAUTION * self.doubt[:, None].clamp(0, _MOST_DOUBT).square()
        return self.log_depth - enlarged(caution, self.log_depth.shape[-2:])[:, 0]
