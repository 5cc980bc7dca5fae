"""How far off the depth network expects to be."""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from focusgs_core.model.layers import FEATURE_STRIDE, shrink, zeroed


class DoubtHead(nn.Module):
    """The expected size of the error in log depth. It is zero until trained, and passes no gradient to its inputs."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        # A format 1 checkpoint lacks this head, and must get the same one each time, or nothing made with it resumes.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            hidden, last = nn.Linear(channels + 3, channels), zeroed(nn.Linear(channels, 1))
        self.layers = nn.Sequential(hidden, nn.SiLU(), last)

    def forward(
        self, features: Float[Tensor, "camera channel rows columns"], log_depth: Float[Tensor, "camera height width"]
    ) -> Float[Tensor, "camera rows columns"]:
        coarse = shrink(log_depth.detach(), FEATURE_STRIDE)
        steps = [4 * (F.max_pool2d(each, 3, 1, 1) - each) for each in (coarse, -coarse)]
        cues = torch.cat([features.detach() / 3, coarse - 3, *steps], dim=1)
        return self.layers(cues.permute(0, 2, 3, 1))[..., 0]
