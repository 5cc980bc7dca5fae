"""Gaussians in the form that viser draws."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from focusgs_core.geometry import Gaussians, GaussianSource
from focusgs_core.outputs.images import depth_codes, tint_depth

SOURCE_TINTS = {
    GaussianSource.BASE: (0.7, 0.7, 0.7),
    GaussianSource.COMPLETION: (1.0, 0.15, 0.8),
    GaussianSource.FILL: (0.1, 0.5, 1.0),
    GaussianSource.MEMORY: (1.0, 0.75, 0.0),
}
COLORINGS = ("picture", "source", "distance")

# viser sends covariances as float16, which in square metres would lose all under a few millimetres.
_UNITS_PER_M = 2.5
_LARGEST_SCALE = 250.0  # its square is just within float16


def splat_arguments(gaussians: Gaussians, coloring: str) -> dict[str, np.ndarray | float]:
    """For SceneApi.add_gaussian_splats."""
    axes = _rotations(gaussians.quats) * (gaussians.scales * _UNITS_PER_M).clamp(max=_LARGEST_SCALE)[:, None]
    return {
        "centers": (gaussians.means * _UNITS_PER_M).numpy(),
        "covariances": (axes @ axes.mT).numpy(),
        "rgbs": _colors(gaussians, coloring),
        "opacities": gaussians.opacities[:, None].numpy(),
        "scale": 1 / _UNITS_PER_M,
    }


def _colors(gaussians: Gaussians, coloring: str) -> np.ndarray:
    if coloring == "distance":
        return tint_depth(depth_codes(gaussians.means.norm(dim=1)))
    if coloring == "source":
        tints = torch.tensor(list(SOURCE_TINTS.values()))[gaussians.source.long()]
        return (tints * (0.45 + 0.55 * gaussians.colors.mean(dim=1, keepdim=True))).numpy()
    return gaussians.colors.numpy()


def _rotations(quats: Float[Tensor, "gaussian 4"]) -> Float[Tensor, "gaussian 3 3"]:
    w, x, y, z = quats.unbind(1)
    half = [
        *(0.5 - y * y - z * z, x * y - w * z, x * z + w * y),
        *(x * y + w * z, 0.5 - x * x - z * z, y * z - w * x),
        *(x * z - w * y, y * z + w * x, 0.5 - x * x - y * y),
    ]
    return 2 * torch.stack(half, dim=1).view(-1, 3, 3)
