"""The .splat file of web viewers: 32 bytes a Gaussian, no header."""

from typing import BinaryIO

import numpy as np

from focusgs_core.geometry import Gaussians
from focusgs_core.outputs.splat_files.values import gaussians_from_arrays, to_bytes, visible

_RECORD = np.dtype([("mean", "<f4", 3), ("scale", "<f4", 3), ("color", "u1", 3), ("opacity", "u1"), ("quat", "u1", 4)])


def write(gaussians: Gaussians, file: BinaryIO) -> None:
    gaussians = visible(gaussians)
    records = np.empty(len(gaussians), _RECORD)
    records["mean"], records["scale"] = gaussians.means.numpy(), gaussians.scales.numpy()
    records["color"] = to_bytes(gaussians.colors.numpy() * 255)
    records["opacity"] = to_bytes(gaussians.opacities.numpy() * 255)
    records["quat"] = to_bytes(gaussians.quats.numpy() * 128 + 128)
    # Largest first, so that a partial download already looks right. The top 16 bits of a positive float keep its
    # order to 1%, and NumPy sorts 16-bit keys by radix.
    weight = (gaussians.scales.prod(dim=1) * gaussians.opacities).float().numpy()
    order = np.argsort(~(weight.view(np.uint32) >> 16).astype(np.uint16), kind="stable")
    file.write(records.view(np.uint8).reshape(-1, _RECORD.itemsize).take(order, axis=0).data)


def read(data: bytes) -> Gaussians:
    if len(data) % _RECORD.itemsize:
        raise ValueError("it is cut short")
    records = np.frombuffer(data, _RECORD)
    quats = records["quat"] - np.float32(128)
    return gaussians_from_arrays(
        records["mean"], quats, records["scale"], records["opacity"] / 255, records["color"] / 255
    )
