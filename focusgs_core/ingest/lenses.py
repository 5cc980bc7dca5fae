"""Taking the distortion out of a picture. The result keeps the raw picture's size and K."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from jaxtyping import Bool, Float32, Float64

from focusgs_core.geometry import MAX_CAMERAS, Picture
from focusgs_core.geometry.cameras import resize_matrix
from focusgs_core.geometry.pictures import Rgb, resize_image, resize_mask

_MASK_WIDTH = 800


@dataclass(frozen=True)
class Lens:
    k: tuple[float, ...]  # row-major, for `size`
    d: tuple[float, ...]
    model: str  # plumb_bob, rational_polynomial or equidistant
    size: tuple[int, int]

    @property
    def K(self) -> Float64[np.ndarray, "3 3"]:
        return np.reshape(self.k, (3, 3))

    def sources(self, height: int, width: int) -> tuple[Float32[np.ndarray, "height width"], ...]:
        """Where each undistorted pixel lies in the raw picture, with both at this size."""
        K = resize_matrix(self.size, (height, width)) @ self.K
        make_maps = cv2.fisheye.initUndistortRectifyMap if self.model == "equidistant" else cv2.initUndistortRectifyMap
        return make_maps(K, np.array(self.d), np.eye(3), K, (width, height), cv2.CV_32F)

    def valid(self, raw_mask: Bool[np.ndarray, "rows columns"] | None) -> Bool[np.ndarray, "height width"]:
        """The undistorted pixels that show something: inside the raw picture, and not masked there."""
        width = min(self.size[1], _MASK_WIDTH)
        height = max(2, round(self.size[0] * width / self.size[1]))
        x, y = self.sources(height, width)
        raw = np.ones((height, width), bool) if raw_mask is None else resize_mask(raw_mask, height, width)
        inside = cv2.remap(raw.astype(np.uint8), x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_CONSTANT) > 0
        # Past the calibrated range a polynomial folds back, and would show the same scene twice.
        (x_down, x_right), (y_down, y_right) = np.gradient(x), np.gradient(y)
        return inside & (x_right > 0) & (x_right * y_down > x_down * y_right)


@dataclass(frozen=True, eq=False)
class UndistortedPicture:
    raw: Picture
    lens: Lens
    raw_mask: Bool[np.ndarray, "rows columns"] | None = None  # the view's mask, before it was undistorted

    @property
    def size(self) -> tuple[int, int]:
        return self.lens.size

    def read(self, height: int, width: int) -> Rgb:
        # At twice the wanted size, the blur of resampling does not show.
        rows, columns = min(2 * height, self.size[0]), min(2 * width, self.size[1])
        x, y = _cached_sources(self.lens, rows, columns)
        straight = cv2.remap(self.raw.read(rows, columns), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return resize_image(straight, height, width)


_cached_sources = lru_cache(maxsize=MAX_CAMERAS)(Lens.sources)
