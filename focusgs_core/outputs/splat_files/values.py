"""What the splat formats share."""

import numpy as np
import torch
from jaxtyping import UInt8

from focusgs_core.geometry import Gaussians, GaussianSource

SH_C0 = 0.28209479177387814  # colour = 0.5 + SH_C0 * the first spherical harmonic
_FAINTEST = 0.5 / 255


def gaussians_from_arrays(
    means: np.ndarray,
    quats: np.ndarray,
    scales: np.ndarray,
    opacities: np.ndarray,
    colors: np.ndarray,
    source: np.ndarray | None = None,
) -> Gaussians:
    """A file that does not say where its Gaussians came from gets BASE."""
    parts = [
        torch.from_numpy(np.array(part, np.float32, order="C")) for part in (means, quats, scales, opacities, colors)
    ]
    parts[1] = torch.nn.functional.normalize(parts[1], dim=1)
    parts[4].clamp_(0, 1)
    source = np.full(len(means), GaussianSource.BASE) if source is None else source
    return Gaussians(*parts, torch.from_numpy(source.astype(np.uint8)))  # type: ignore[call-arg]


def visible(gaussians: Gaussians) -> Gaussians:
    """Those whose opacity does not round to 0 in a byte."""
    kept = (gaussians.opacities >= _FAINTEST).nonzero()[:, 0]
    return gaussians.map(lambda values: values.index_select(0, kept))


def to_bytes(values: np.ndarray) -> UInt8[np.ndarray, "..."]:
    return np.rint(values).clip(0, 255).astype(np.uint8)
