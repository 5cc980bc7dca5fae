"""Figures of quality, as the Omni-Scene protocol defines them. A region restricts one to some of the pixels."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Float64
from torch import Tensor

SSIM_WINDOW = 11
MAX_SCORED_DEPTH_M = 80.0
DELTA1_RATIO = 1.25

_SSIM_SIGMA = 1.5
_LEAST_SQUARED_ERROR = 1e-10  # equal pictures score 100 dB, which JSON can hold
_MOST_DISPARITY_RATIO = 50.0

Pictures = Float[Tensor, "camera height width 3"]
Region = Bool[Tensor, "camera height width"] | None
PerCamera = Float[Tensor, " camera"]


def region_mean(values: Float[Tensor, "camera rows columns"], region: Region) -> PerCamera:
    """NaN for a camera whose region is empty. `values` may be coarser than the region."""
    if region is None:
        return values.mean((1, 2))
    weight = F.adaptive_avg_pool2d(region.float(), (values.shape[1], values.shape[2]))
    return (values * weight).sum((1, 2)) / weight.sum((1, 2))


def psnr(drawn: Pictures, real: Pictures, region: Region = None) -> PerCamera:
    squared_error = (drawn.clamp(0, 1) - real).square().mean(-1)
    return -10 * region_mean(squared_error, region).clamp(min=_LEAST_SQUARED_ERROR).log10()


def ssim(drawn: Pictures, real: Pictures, region: Region = None) -> PerCamera:
    """scikit-image's structural_similarity with gaussian_weights=True and data_range=1."""
    return ssim_in_region(ssim_map(drawn, real), region)


def ssim_map(drawn: Pictures, real: Pictures) -> Float[Tensor, "camera height-10 width-10"]:
    """For each pixel whose window lies inside the picture."""
    # Centred, so that float32 is enough for the variances.
    a, b = (picture.permute(0, 3, 1, 2).contiguous() - 0.5 for picture in (drawn.clamp(0, 1), real))
    mean_a, mean_b, squares, product = (_blurred(values) for values in (a, b, a * a + b * b, a * b))
    unbiased = SSIM_WINDOW**2 / (SSIM_WINDOW**2 - 1)
    variances = unbiased * (squares - mean_a * mean_a - mean_b * mean_b)
    covariance = unbiased * (product - mean_a * mean_b)
    mean_a, mean_b = mean_a + 0.5, mean_b + 0.5
    luminance = (2 * mean_a * mean_b + 0.01**2) / (mean_a * mean_a + mean_b * mean_b + 0.01**2)
    return (luminance * (2 * covariance + 0.03**2) / (variances + 0.03**2)).mean(1)


def ssim_in_region(similarity: Float[Tensor, "camera rows columns"], region: Region) -> PerCamera:
    edge = SSIM_WINDOW // 2
    return region_mean(similarity, None if region is None else region[:, edge:-edge, edge:-edge])


def _blurred(values: Float[Tensor, "camera channel height width"]) -> Tensor:
    """As matrix products, which are quick to differentiate. A GPU's convolution would round to TF32."""
    down, across = (_windows(length, values) for length in values.shape[-2:])
    return down @ (values @ across.T)


def _windows(length: int, like: Tensor) -> Float[Tensor, "length-10 length"]:
    pixels, edge = torch.arange(length, dtype=like.dtype, device=like.device), SSIM_WINDOW // 2
    offsets = pixels - pixels[edge:-edge, None]
    return (-0.5 * (offsets / _SSIM_SIGMA) ** 2).masked_fill(offsets.abs() > edge, -math.inf).softmax(1)


def depth_ratios(
    drawn_m: Float[Tensor, "height width"],
    measured_m: Float[Tensor, "rows columns"],
    valid: Bool[Tensor, "height width"],
) -> tuple[Float[Tensor, " point"], Float[Tensor, " point"], tuple[Tensor, Tensor]]:
    """Drawn over measured depth for each measurement on a valid pixel; the measurements; those pixels."""
    rows, columns = ((measured_m > 0) & (measured_m < MAX_SCORED_DEPTH_M)).nonzero(as_tuple=True)
    row = (2 * rows + 1) * drawn_m.shape[0] // (2 * measured_m.shape[0])
    column = (2 * columns + 1) * drawn_m.shape[1] // (2 * measured_m.shape[1])
    kept = valid[row, column]
    pixels, measurements = (row[kept], column[kept]), measured_m[rows[kept], columns[kept]]
    return drawn_m[pixels].clamp(0.1, MAX_SCORED_DEPTH_M) / measurements, measurements, pixels


def within_delta1(ratios: Float[Tensor, " point"]) -> Bool[Tensor, " point"]:
    return ratios.maximum(1 / ratios) < DELTA1_RATIO


def pcc_reference(disparity: Float[Tensor, "camera height width"]) -> Float[Tensor, "camera height width"]:
    """A monocular model's disparity as depth, scaled to 0..1 in each picture."""
    least, most = disparity.amin((1, 2), keepdim=True), disparity.amax((1, 2), keepdim=True)
    floor = (least + 0.001).maximum(most / _MOST_DISPARITY_RATIO)
    depth = 1 / disparity.maximum(floor).clamp(min=1e-9)
    nearest, farthest = depth.amin((1, 2), keepdim=True), depth.amax((1, 2), keepdim=True)
    return (depth - nearest) / (farthest - nearest).clamp(min=1e-12)


def moments(x: Float[Tensor, " value"], y: Float[Tensor, " value"]) -> Float64[Tensor, "6"]:
    """Sums that add up over samples and ranks, and from which `pearson` follows."""
    x, y = x.double(), y.double()
    return torch.stack([x.new_tensor(len(x)), x.sum(), y.sum(), x @ x, y @ y, x @ y])


def pearson(sums: Sequence[float]) -> float:
    """NaN if either side is constant."""
    count, x, y, xx, yy, xy = sums
    spread = (count * xx - x * x) * (count * yy - y * y)
    return (count * xy - x * y) / math.sqrt(spread) if spread > 0 else math.nan
