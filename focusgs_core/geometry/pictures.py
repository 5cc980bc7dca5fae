"""Pictures that are decoded only when needed, and only as large as needed."""

from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np
from jaxtyping import Bool, Float32, UInt8

from focusgs_core.errors import InputError

MAX_IMAGE_PIXELS = 8192 * 8192

Rgb = UInt8[np.ndarray, "height width 3"]


class Picture(Protocol):
    @property
    def size(self) -> tuple[int, int]:
        """(height, width) at full size."""

    def read(self, height: int, width: int) -> Rgb:
        """The whole field of view, undistorted, at this size. Raises InputError if it cannot be decoded."""


@dataclass(frozen=True)
class PixelPicture:
    pixels: Rgb

    def __post_init__(self) -> None:
        pixels = self.pixels
        if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
            raise InputError(f"a picture must be uint8 RGB, height x width x 3; got {pixels.dtype} {pixels.shape}")

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    def read(self, height: int, width: int) -> Rgb:
        return resize_image(self.pixels, height, width)


def resize_image(image: np.ndarray, height: int, width: int) -> np.ndarray:
    if image.shape[:2] == (height, width):
        return image
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


def resize_mask(mask: Bool[np.ndarray, "rows columns"], height: int, width: int) -> Bool[np.ndarray, "height width"]:
    """A pixel stays valid only if all that it covers is valid."""
    return resize_image(mask.astype(np.uint8) * np.uint8(255), height, width) == 255


def resize_depth(
    depth: Float32[np.ndarray, "rows columns"], height: int, width: int
) -> Float32[np.ndarray, "height width"]:
    """Never blends: each pixel takes the nearest measurement that falls in it, or 0."""
    if depth.shape[0] <= height and depth.shape[1] <= width:
        return cv2.resize(depth, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    resized = np.where(depth > 0, depth, np.float32(np.nan))
    for axis, count in enumerate((height, width)):
        old_count = resized.shape[axis]
        first_inside = np.ceil(np.arange(count) * old_count / count - 0.5).astype(int).clip(0, old_count - 1)
        resized = np.fmin.reduceat(resized, first_inside, axis=axis)
    return np.where(np.isnan(resized), np.float32(0), resized)
