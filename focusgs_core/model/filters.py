"""Smoothing of small maps, fast on a CPU too."""

from functools import cache

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

Maps = Float[Tensor, "camera channel rows columns"]


def halved(maps: Tensor) -> Tensor:
    rows = maps[..., ::2, :] + maps[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]).mul_(0.25)


def blurred(maps: Maps, sigma_px: float, size: tuple[int, ...] | None = None) -> Maps:
    """A Gaussian blur, sampled at any size. As two matrix products it is several times faster than pooling."""
    rows, columns = maps.shape[-2:]
    new_rows, new_columns = size or (rows, columns)
    return _weights(rows, new_rows, sigma_px, maps.device).T @ (
        maps @ _weights(columns, new_columns, sigma_px, maps.device)
    )


def enlarged(maps: Maps, size: tuple[int, ...]) -> Maps:
    return F.interpolate(maps.contiguous(), size, mode="bilinear")


@cache
def _weights(count: int, new_count: int, sigma: float, device: torch.device) -> Float[Tensor, "count new_count"]:
    with torch.inference_mode(False):
        old, new = ((torch.arange(n, device=device) + 0.5) * (count / n) for n in (count, new_count))
        weights = (-0.5 * ((old[:, None] - new) / sigma) ** 2).softmax(0)
        # Denormal numbers would slow the product down.
        return weights * (weights > 1e-5)


def spread(values: Maps, weight: Maps, guide: Maps, levels: int, doubt: float) -> Maps:
    """Weighted means among cells whose `guide` is alike, over as wide a neighbourhood as it takes.

    A neighbourhood whose mean weight is `doubt` has as much say as all wider ones. Beyond the widest lies 0.
    """
    sums = [torch.cat([values * weight, weight], dim=1)]
    for level in range(levels):
        sums.append(_among_the_like(_among_the_like(sums[-1], guide, 2**level, -1), guide, 2**level, -2))
    estimate = torch.zeros_like(values)
    for total in sums[:0:-1]:
        estimate = torch.add(total[:, :-1], estimate, alpha=doubt) / (total[:, -1:] + doubt)
    return estimate


def _among_the_like(sums: Maps, guide: Maps, step: int, dim: int) -> Maps:
    length = sums.shape[dim] - step
    if length <= 0:
        return sums
    gap = (guide.narrow(dim, step, length) - guide.narrow(dim, 0, length)).abs_().sum(1, keepdim=True)
    flow = (sums.narrow(dim, step, length) - sums.narrow(dim, 0, length)) * gap.clamp_(max=30).neg_().exp_()
    sums = sums.clone()
    sums.narrow(dim, 0, length).add_(flow, alpha=1 / 3)
    sums.narrow(dim, step, length).sub_(flow, alpha=1 / 3)
    return sums


def maxima_beside(maps: Maps, reach: int, dim: int, outside: float) -> tuple[Maps, Maps]:
    """Along `dim`, -1 or -2: the greatest of the `reach` cells before each cell, and of as many from it on.

    `reach` is a power of two.
    """
    greatest, covered = F.pad(maps, (0, 0) * (-1 - dim) + (reach, reach - 1), value=outside), 1
    while covered < reach:
        length = greatest.shape[dim] - covered
        greatest, covered = greatest.narrow(dim, covered, length).maximum(greatest.narrow(dim, 0, length)), 2 * covered
    return greatest.narrow(dim, 0, maps.shape[dim]), greatest.narrow(dim, reach, maps.shape[dim])


def ramp(values: Tensor, low: float, high: float) -> Tensor:
    """0 up to `low`, 1 from `high` on."""
    return ((values - low) / (high - low)).clamp_(0, 1)
