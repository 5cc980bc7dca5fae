"""Image and CompressedImage messages as pictures. Everything that can be checked without decoding is checked now."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import UInt8

from focusgs_core.errors import InputError
from focusgs_core.geometry import Picture
from focusgs_core.geometry.pictures import Rgb, resize_image
from focusgs_core.ingest.messages import Message
from focusgs_core.ingest.pictures import EncodedPicture, check_image_size

_AS_IT_IS = -1
# Channels, and OpenCV's conversion to RGB. It names a mosaic by the second row, where ROS names it by the first.
_LAYOUTS = {
    "rgb": (3, _AS_IT_IS),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    "bayer_rggb": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2RGB),
}
# Channels, bytes a channel, conversion.
_ENCODINGS = {f"{name}{8 * size}": (count, size, code) for name, (count, code) in _LAYOUTS.items() for size in (1, 2)}
_ENCODINGS |= {
    "uyvy": (2, 1, cv2.COLOR_YUV2RGB_UYVY),
    "yuyv": (2, 1, cv2.COLOR_YUV2RGB_YUY2),
    "nv12": (1, 1, cv2.COLOR_YUV2RGB_NV12),
    "nv21": (1, 1, cv2.COLOR_YUV2RGB_NV21),
    "nv24": (1, 1, cv2.COLOR_YUV2RGB_YUY2),
}
# Generic encodings state no order; they come from OpenCV programs, which means BGR.
_ALIASES = {"yuv422": "uyvy", "yuv422_yuy2": "yuyv", "8uc1": "mono8", "8uc3": "bgr8", "8uc4": "bgra8"}
_ALIASES |= {"16uc3": "bgr16", "16uc4": "bgra16"}
_ROWS_PER_LINE = {"nv12": 1.5, "nv21": 1.5, "nv24": 3}
_DEPTH_ENCODINGS = ("16uc1", "32fc1", "64fc1")


class DepthImageError(InputError):
    """The topic carries depth, so it is no camera."""


@dataclass(frozen=True, eq=False)
class RawPicture:
    rows: UInt8[np.ndarray, "row step"]
    size: tuple[int, int]
    encoding: str
    big_endian: bool

    def read(self, height: int, width: int) -> Rgb:
        (lines, columns), (channels, depth, code) = self.size, _ENCODINGS[self.encoding]
        high_bytes = self.rows[:, int(depth == 2 and not self.big_endian) : columns * channels * depth : depth]
        pixels = high_bytes.reshape(len(self.rows), columns, channels)
        if self.encoding == "nv24":
            # OpenCV has no NV24. With each pixel twice, it is YUYV.
            luma, chroma = pixels[:lines, :, 0], self.rows[lines:].reshape(lines, -1)[:, : 2 * columns]
            doubled = np.stack([luma.repeat(2, axis=1), chroma], axis=-1)
            pixels, code = cv2.cvtColor(doubled, code)[:, ::2], _AS_IT_IS
        if code in (cv2.COLOR_BGR2RGB, cv2.COLOR_GRAY2RGB):
            pixels = resize_image(pixels, height, width)  # converting fewer pixels gives the same result
        pixels = pixels if code == _AS_IT_IS else cv2.cvtColor(pixels, code)
        return np.require(resize_image(pixels, height, width), requirements=["C", "W"])


@dataclass(frozen=True, eq=False)
class RecodedPicture:
    """A compressed image that holds a Bayer mosaic, or RGB where the codec takes BGR."""

    stored: EncodedPicture
    encoding: str

    @property
    def size(self) -> tuple[int, int]:
        return self.stored.size

    def read(self, height: int, width: int) -> Rgb:
        if self.encoding.startswith("rgb"):
            return cv2.cvtColor(self.stored.read(height, width), cv2.COLOR_BGR2RGB)
        pixels = self.stored.decode(cv2.IMREAD_ANYCOLOR)
        code = _ENCODINGS[self.encoding][2] if pixels.ndim == 2 else cv2.COLOR_BGR2RGB
        return resize_image(cv2.cvtColor(pixels, code), height, width)


def picture_of(message: Message, label: str) -> Picture:
    return _compressed(message, label) if hasattr(message, "format") else _raw(message, label)


def _raw(message: Message, label: str) -> RawPicture:
    encoding = _ALIASES.get(message.encoding.lower(), message.encoding.lower())
    if encoding in _DEPTH_ENCODINGS:
        raise DepthImageError(f"{label}: {message.encoding} is a depth encoding")
    if encoding not in _ENCODINGS:
        raise InputError(f"{label}: unknown encoding {message.encoding!r}; known are {', '.join(_ENCODINGS)}")
    height, width, step = int(message.height), int(message.width), int(message.step)
    check_image_size(height, width, label)
    channels, depth, _ = _ENCODINGS[encoding]
    if step < width * channels * depth:
        raise InputError(f"{label}: step is {step}, but {width} pixels of {encoding} take {width * channels * depth}")
    rows = height * _ROWS_PER_LINE.get(encoding, 1)
    if rows % 1 or (width % 2 and encoding in ("uyvy", "yuyv", "nv12", "nv21")):
        raise InputError(f"{label}: {encoding} cannot have the odd size {width}x{height}")
    data, needed = np.frombuffer(message.data, np.uint8), int(rows) * step
    if len(data) < needed:
        raise InputError(f"{label}: {width}x{height} with step {step} takes {needed} bytes, but there are {len(data)}")
    return RawPicture(data[:needed].reshape(-1, step), (height, width), encoding, bool(message.is_bigendian))


def _compressed(message: Message, label: str) -> Picture:
    source, _, rest = (part.strip() for part in message.format.lower().partition(";"))
    if "compresseddepth" in rest or source in _DEPTH_ENCODINGS:
        raise DepthImageError(f"{label}: {message.format!r} is a depth format")
    picture = EncodedPicture.from_bytes(message.data, f"{label} (format {message.format!r})")
    picture.verify()
    stored = rest.partition("compressed")[2].strip()
    if stored.startswith("rgb"):
        return RecodedPicture(picture, stored)
    return RecodedPicture(picture, source) if source.startswith("bayer") and source in _ENCODINGS else picture
