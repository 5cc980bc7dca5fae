"""Niantic's SPZ. Version 3 is written: one gzip stream, which every SPZ viewer reads."""

import gzip
import io
import struct
import zlib
from typing import BinaryIO

import numpy as np
from jaxtyping import Float32, UInt32

from focusgs_core.errors import InputError
from focusgs_core.geometry import Gaussians
from focusgs_core.outputs.splat_files.values import SH_C0, gaussians_from_arrays, to_bytes, visible

_HEADER = struct.Struct("<4sIIBBBB")  # magic, version, count, SH degree, fractional bits, flags, reserved
_MAGIC = b"NGSP"
_GZIP_WBITS = 31
_FRACTIONAL_BITS = 12
_LARGEST_FIXED = 2**23 - 1
_COLOR_SCALE = 0.15 / SH_C0
_QUAT_SCALE = 511 * 2**0.5
_MOST_GAUSSIANS = 50_000_000
_OTHER_COMPONENTS = np.array([[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]])
_QUAT_SHIFTS = (20, 10, 0)


def write(gaussians: Gaussians, file: BinaryIO) -> None:
    gaussians = visible(gaussians)
    means = gaussians.means.numpy()
    # Positions would wrap around; a scene wider than 2 km gives up precision instead.
    reach_m = float(np.abs(means).max(initial=1))
    bits = min(_FRACTIONAL_BITS, int(np.floor(np.log2(_LARGEST_FIXED / reach_m))))
    if bits < 0:
        raise InputError(f"SPZ cannot hold a Gaussian {reach_m:.0f} m from the origin")
    fixed = np.rint(means * 2**bits).astype("<i4", order="C")
    arrays = (
        fixed.view(np.uint8).reshape(-1, 4)[:, :3],
        to_bytes(gaussians.opacities.numpy() * 255),
        to_bytes(((gaussians.colors.numpy() - 0.5) * _COLOR_SCALE + 0.5) * 255),
        to_bytes((gaussians.scales.log().numpy() + 10) * 16),
        _pack_quats(np.roll(gaussians.quats.numpy(), -1, axis=1)),
    )
    compressor = zlib.compressobj(1, wbits=_GZIP_WBITS, strategy=zlib.Z_RLE)
    for part in (_HEADER.pack(_MAGIC, 3, len(gaussians), 0, bits, 0, 0), *map(np.ndarray.tobytes, arrays)):
        file.write(compressor.compress(part))
    file.write(compressor.flush())


def read(data: bytes) -> Gaussians:
    if data.startswith(_MAGIC):
        raise ValueError("it is SPZ version 4; versions 2 and 3 can be read")
    stream = gzip.GzipFile(fileobj=io.BytesIO(data))

    def take(rows: int, width: int) -> np.ndarray:
        try:
            return np.frombuffer(stream.read(rows * width), np.uint8).reshape(rows, width)
        except (EOFError, ValueError, zlib.error) as error:
            raise ValueError("it is damaged or cut short") from error

    magic, version, count, _, bits, _, _ = _HEADER.unpack(take(1, _HEADER.size).tobytes())
    if magic != _MAGIC or version not in (2, 3) or count > _MOST_GAUSSIANS:
        raise ValueError(f"it is not SPZ version 2 or 3 with at most {_MOST_GAUSSIANS:,} Gaussians")
    # A zero byte below each 24-bit number puts its sign where an int32 has it.
    means = np.pad(take(3 * count, 3), ((0, 0), (1, 0))).view("<i4").reshape(count, 3) / 2.0 ** (bits + 8)
    opacities = take(count, 1)[:, 0] / 255
    colors = (take(count, 3) / 255 - 0.5) / _COLOR_SCALE + 0.5
    scales = np.exp(take(count, 3) / 16 - 10)
    if version == 2:
        xyzw = _with_last_component(take(count, 3) / 127.5 - 1)
    else:
        xyzw = _unpack_quats(take(count, 4).view("<u4")[:, 0])
    return gaussians_from_arrays(means, np.roll(xyzw, 1, axis=1), scales, opacities, colors)


def _pack_quats(xyzw: Float32[np.ndarray, "gaussian 4"]) -> UInt32[np.ndarray, " gaussian"]:
    """The index of the largest component, then a sign and nine bits for each of the others."""
    largest = np.abs(xyzw).argmax(axis=1)
    flipped = np.take_along_axis(xyzw, largest[:, None], axis=1)[:, 0] < 0
    packed = largest.astype("<u4") << 30
    for slot, shift in enumerate(_QUAT_SHIFTS):
        part = np.where(largest > slot, xyzw[:, slot], xyzw[:, slot + 1])
        magnitude = np.rint(np.abs(part) * _QUAT_SCALE).clip(max=511).astype("<u4")
        packed |= (((part < 0) ^ flipped).astype("<u4") << 9 | magnitude) << shift
    return packed


def _unpack_quats(packed: UInt32[np.ndarray, " gaussian"]) -> np.ndarray:
    fields = packed[:, None] >> np.array(_QUAT_SHIFTS, np.uint32)
    parts = _with_last_component(np.where(fields & 512, -1, 1) * (fields & 511) / _QUAT_SCALE)
    xyzw = np.empty_like(parts)
    np.put_along_axis(xyzw, np.c_[_OTHER_COMPONENTS[packed >> 30], packed >> 30], parts, axis=1)
    return xyzw


def _with_last_component(three: np.ndarray) -> np.ndarray:
    return np.c_[three, np.sqrt((1 - (three**2).sum(axis=1)).clip(min=0))]
