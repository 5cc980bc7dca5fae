"""The seam between a base model and structure completion."""

from dataclasses import dataclass

from jaxtyping import Bool, Float
from torch import Tensor

from focusgs_core.geometry import Gaussians


@dataclass(frozen=True)
class BaseScene:
    """What a base model makes of PosedImages. Any model that can fill this in can be completed."""

    gaussians: Gaussians
    depth: Float[Tensor, "camera height width"]  # finite and positive
    sky: Bool[Tensor, "camera height width"]
    features: Float[Tensor, "camera channel rows columns"]  # of any size, covering the whole picture
