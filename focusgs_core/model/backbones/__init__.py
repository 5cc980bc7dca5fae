"""Pretrained image networks, loaded by name from the hub or from a folder."""

from jaxtyping import Float
from torch import Tensor, stack

_IMAGENET = ((0.485, 0.229), (0.456, 0.224), (0.406, 0.225))


def standardize(rgb: Float[Tensor, "batch 3 height width"]) -> Float[Tensor, "batch 3 height width"]:
    planes = [(plane - mean) / deviation for plane, (mean, deviation) in zip(rgb.unbind(1), _IMAGENET, strict=True)]
    return stack(planes, dim=-1).permute(0, 3, 1, 2)
