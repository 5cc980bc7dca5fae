"""The packed cloud of msg/GaussianCloud.msg. Decoding it needs NumPy alone."""

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from focusgs_core.geometry import Gaussians

_ROTATION_STEPS = 32767
_LARGEST_HALF_FLOAT = 65504


def pack(gaussians: "Gaussians") -> dict[str, np.ndarray]:
    """The message's arrays, by field. They shrink on the Gaussians' device, before they are copied."""
    fields = {
        "means": gaussians.means,
        "scales": gaussians.scales.clamp(max=_LARGEST_HALF_FLOAT).half(),
        "rotations": (gaussians.quats * _ROTATION_STEPS).round_().clamp_(-_ROTATION_STEPS, _ROTATION_STEPS).short(),
        "colors": to_bytes(gaussians.colors),
        "opacities": to_bytes(gaussians.opacities),
        "sources": gaussians.source,
    }
    arrays = {name: values.reshape(-1).cpu().numpy() for name, values in fields.items()}
    return arrays | {"scales": arrays["scales"].view(np.uint16)}


def unpack(message: Any) -> dict[str, np.ndarray]:
    """A GaussianCloud from rclpy or rosbags as arrays, one row a Gaussian, named as the fields of `Gaussians`."""
    return {
        "means": np.array(message.means, np.float32).reshape(-1, 3),
        "quats": np.asarray(message.rotations, np.int16).reshape(-1, 4) / np.float32(_ROTATION_STEPS),
        "scales": np.asarray(message.scales, np.uint16).view(np.float16).reshape(-1, 3).astype(np.float32),
        "opacities": np.asarray(message.opacities, np.uint8) / np.float32(255),
        "colors": np.asarray(message.colors, np.uint8).reshape(-1, 3) / np.float32(255),
        "source": np.array(message.sources, np.uint8),
    }


def to_bytes(shares: Any) -> Any:
    """A tensor in 0..1 as uint8, on its device."""
    return (shares * 255).add_(0.5).clamp_(0, 255).byte()
