"""The 2D ambiguity mask: bands around the places where depth jumps."""

from typing import Annotated, Literal

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from pydantic import Field, field_validator
from torch import Tensor

from focusgs_core.settings import Settings


class AmbiguityConfig(Settings):
    measure: Literal["log_depth", "depth"] = "log_depth"
    """What the gradient is taken of. Log depth marks the same edges whatever the unit of length."""
    threshold: Annotated[float, Field(ge=0)] = 0.05
    """Gradient per pixel above which a pixel is an edge."""
    dilation_px: Annotated[int, Field(ge=1, le=63)] = 5
    """Side of the square that each edge pixel grows to; odd."""

    @field_validator("dilation_px")
    @classmethod
    def _is_odd(cls, side: int) -> int:
        if side % 2 == 0:
            raise ValueError("must be odd")
        return side


def find_ambiguity(
    depth_m: Float[Tensor, "camera height width"], valid: Bool[Tensor, "camera height width"], config: AmbiguityConfig
) -> Bool[Tensor, "camera height width"]:
    values = depth_m.detach().log() if config.measure == "log_depth" else depth_m.detach()
    padded = F.pad(values[:, None], (1, 1, 1, 1), mode="replicate")[:, 0]
    across, down = padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2], padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1]
    edges = torch.addcmul(across * across, down, down) > (2 * config.threshold) ** 2
    return dilate(edges & valid, config.dilation_px) & valid


def dilate(mask: Bool[Tensor, "*batch height width"], side: int) -> Bool[Tensor, "*batch height width"]:
    grown = F.pad(mask, (side // 2,) * 4)
    for dim in (-1, -2):
        covered = 1
        while covered < side:
            step = min(covered, side - covered)
            length = grown.shape[dim] - step
            grown = grown.narrow(dim, 0, length) | grown.narrow(dim, step, length)
            covered += step
    return grown
