"""Masked errors between a render and what a camera saw. None of them waits for the device."""

from collections.abc import Callable

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from focusgs_core.geometry import NEAR_PLANE_M, SKY_RANGE_M, Cameras
from focusgs_core.model.ground import ray_length

Images = Float[Tensor, "camera height width 3"]
Planes = Float[Tensor, "camera height width"]
Masks = Bool[Tensor, "camera height width"]
Scalar = Float[Tensor, ""]


def masked_mean(values: Planes, mask: Masks) -> Scalar:
    """Zero if the mask is empty."""
    return torch.where(mask, values, 0).sum() / mask.sum().clamp(min=1)


def log_depth_error(depth: Planes, truth: Planes, cameras: Cameras) -> Planes:
    """Means nothing where the truth is 0. What lies beyond the model's sky, infinity included, counts as sky."""
    sky_depth = SKY_RANGE_M / ray_length(cameras)
    return (depth.clamp(min=NEAR_PLANE_M) / truth.minimum(sky_depth).clamp(min=NEAR_PLANE_M)).log().abs()


def random_window(planes: Tensor, size: tuple[int, int] | None) -> tuple[slice, ...]:
    """An index for the same part of every camera's picture; for all of it if there is no size."""
    if size is None:
        return (slice(None),)
    starts = (
        int(torch.randint(max(whole - part, 0) + 1, ())) for whole, part in zip(planes.shape[1:], size, strict=True)
    )
    return slice(None), *(slice(start, start + part) for start, part in zip(starts, size, strict=True))


def masked_lpips(lpips: Callable[[Images, Images], Tensor], rgb: Images, truth: Images, mask: Masks) -> Scalar:
    """The mean over cameras, with both pictures black outside the mask.

    VGG's activations for the paper's 24 pictures would take gigabytes, so a few pictures at a time are scored and
    differentiated at once, and only their gradient is kept.
    """
    rgb, truth = rgb * mask[..., None], truth * mask[..., None]
    at_once = 6 if rgb.is_cuda else 1
    total = rgb.new_zeros(())
    for part, true_part in zip(rgb.split(at_once), truth.split(at_once), strict=True):
        leaf = part.detach().requires_grad_(part.requires_grad)
        distance = lpips(leaf, true_part).sum()
        total = total + distance.detach()
        if part.requires_grad:
            (gradient,) = torch.autograd.grad(distance, leaf)
            total = total + ((part - part.detach()) * gradient).sum()
    return total / len(rgb)
