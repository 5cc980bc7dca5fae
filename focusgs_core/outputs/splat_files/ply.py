"""The 3DGS PLY: every Gaussian, in order, with values stored before activation."""

from typing import BinaryIO

import cv2
import numpy as np
import torch

from focusgs_core.geometry import Gaussians
from focusgs_core.outputs.splat_files.values import SH_C0, gaussians_from_arrays

_MEANS = ["x", "y", "z"]
_COLORS = ["f_dc_0", "f_dc_1", "f_dc_2"]
_SCALES = ["scale_0", "scale_1", "scale_2"]
_QUATS = ["rot_0", "rot_1", "rot_2", "rot_3"]
_STANDARD = [*_MEANS, *_COLORS, "opacity", *_SCALES, *_QUATS]
# `source` is a float too, since several readers take nothing else.
_PROPERTIES = [*_STANDARD, "source"]

_TYPES = {"float": "<f4", "float32": "<f4", "double": "<f8", "uchar": "u1", "uint8": "u1", "int": "<i4", "uint": "<u4"}
_FORMAT_LINE = "format binary_little_endian 1.0"
_END = b"end_header\n"
_OPACITY_MARGIN = 1e-6  # the logit of 0 or 1 is infinite
_SMALLEST_SCALE_M = 1e-9
_CHUNK = 8192  # Gaussians; a chunk stays in the processor's cache


def write(gaussians: Gaussians, file: BinaryIO) -> None:
    lines = ["ply", _FORMAT_LINE, f"element vertex {len(gaussians)}"]
    lines += [f"property float {name}" for name in _PROPERTIES]
    file.write("\n".join([*lines, ""]).encode() + _END)
    stored = (
        gaussians.means,
        gaussians.colors,
        gaussians.opacities,
        gaussians.scales,
        gaussians.quats,
        gaussians.source,
    )
    rows = [np.atleast_2d(values.numpy().T) for values in stored]
    for start in range(0, len(gaussians), _CHUNK):
        planes = np.empty((len(_PROPERTIES), min(_CHUNK, len(gaussians) - start)), np.float32)
        np.concatenate([row[:, start : start + _CHUNK] for row in rows], out=planes)
        planes[3:6] = (planes[3:6] - 0.5) * (1 / SH_C0)
        opacities = planes[6].clip(_OPACITY_MARGIN, 1 - _OPACITY_MARGIN)
        planes[6] = opacities / (1 - opacities)
        np.log(np.maximum(planes[6:10], _SMALLEST_SCALE_M), out=planes[6:10])
        file.write(cv2.transpose(planes).data)


def read(data: bytes) -> Gaussians:
    vertices = _vertices(data)

    def columns(names: list[str]) -> np.ndarray:
        return np.stack([vertices[name] for name in names], axis=1)

    return gaussians_from_arrays(
        columns(_MEANS),
        columns(_QUATS),
        np.exp(columns(_SCALES)),
        torch.from_numpy(vertices["opacity"].astype(np.float32)).sigmoid().numpy(),
        columns(_COLORS) * SH_C0 + 0.5,
        vertices["source"] if "source" in (vertices.dtype.names or ()) else None,
    )


def _vertices(data: bytes) -> np.ndarray:
    end = data.find(_END, 0, 1 << 16)
    lines = data[: max(end, 0)].decode("latin-1").splitlines()
    if lines[:1] != ["ply"] or _FORMAT_LINE not in lines:
        raise ValueError("it is not a binary little-endian PLY")
    count, fields = None, []
    for line in lines:
        match line.split():
            case ["element", "vertex", number]:
                count = int(number)
            case ["element", name, _]:
                if count is None:
                    raise ValueError(f"its first element is {name}, not vertex; is it a compressed PLY?")
                break
            case ["property", kind, *_, name]:
                if kind not in _TYPES:
                    raise ValueError(f"property {name} has the unsupported type {kind}")
                fields.append((name, _TYPES[kind]))
    if missing := [name for name in _STANDARD if name not in dict(fields)]:
        raise ValueError(f"it holds no Gaussians: the property {missing[0]} is missing")
    layout, start = np.dtype(fields), end + len(_END)
    if count is None or not 0 <= count * layout.itemsize <= len(data) - start:
        raise ValueError("it is cut short")
    return np.frombuffer(data, layout, count, start)
