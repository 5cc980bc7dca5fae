"""What the model makes of one frame."""

from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from focusgs_core.geometry.cameras import Cameras
from focusgs_core.geometry.gaussians import Gaussians

# At this range, a step of 4 m slides the clouds by about a pixel.
SKY_RANGE_M = 1000.0
# In a depth map that does not mark the sky, what lies beyond this passes for it.
HORIZON_M = 270.0
# Where the sky counts in the drawn depth of outputs and scores: past the horizon, and no farther than it takes.
DRAWN_DEPTH_LIMIT_M = 300.0


@dataclass(frozen=True)
class Reconstruction:
    """Gaussians run base (one a pixel, in camera, row, column order), completion, fill, memory."""

    gaussians: Gaussians
    cameras: Cameras
    depth: Float[Tensor, "camera height width"]  # always finite: the sky lies SKY_RANGE_M from its camera
    ambiguity: Bool[Tensor, "camera height width"]
    sky: Bool[Tensor, "camera height width"]
    valid: Bool[Tensor, "camera height width"]
    ambiguity_logit: Float[Tensor, "camera height width"] | None = None  # only from a learned mask, to train it
    soiled: Bool[Tensor, "camera height width"] | None = None  # hidden by something on the lens; None if not looked for

    def sensor_depth(self) -> Float[Tensor, "camera height width"]:
        """Depth as REP 117 has it: +Inf for sky, NaN where masked."""
        return self.depth.masked_fill(self.sky, torch.inf).masked_fill(~self.valid, torch.nan)

    def to(self, device: torch.device | str) -> "Reconstruction":
        return Reconstruction(**{name: value.to(device) for name, value in vars(self).items() if value is not None})
