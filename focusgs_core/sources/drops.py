"""Simulated drops and mud on a lens, far out of focus, for measuring what is done about them."""

from dataclasses import replace

import cv2
import numpy as np
from jaxtyping import Float32

from focusgs_core.geometry import PixelPicture, RigFrame
from focusgs_core.geometry.pictures import Rgb

_MUD_SHARE = 0.3
_MUD = np.array([70, 55, 40], np.float32)


def soiled(
    frame: RigFrame, seed: int = 0, count: int = 4
) -> tuple[RigFrame, Float32[np.ndarray, "camera height width"]]:
    """The frame with `count` blobs on each lens, and how much of each pixel they cover. The seed fixes their places."""
    views, covers = [], []
    for index, view in enumerate(frame.views):
        pixels, cover = _soiled(view.image, np.random.default_rng([seed, index]), count)
        views.append(replace(view, picture=PixelPicture(pixels)))
        covers.append(cover)
    return replace(frame, views=tuple(views)), np.stack(covers)


def _soiled(pixels: Rgb, rng: np.random.Generator, count: int) -> tuple[Rgb, np.ndarray]:
    height, width = pixels.shape[:2]
    y, x = np.mgrid[:height, :width].astype(np.float32)
    picture, clear = pixels.astype(np.float32), np.ones((height, width), np.float32)
    defocused = cv2.GaussianBlur(picture, (0, 0), 0.05 * width)
    for _ in range(count):
        across, down = x - float(rng.uniform(0, width)), y - float(rng.uniform(0, height))
        radius, tallness = float(rng.uniform(0.035, 0.07) * width), float(rng.uniform(0.8, 1.3))
        shape = (np.hypot(across, down / tallness) < radius).astype(np.float32)
        cover = cv2.GaussianBlur(shape, (0, 0), 0.01 * width)
        # A drop is a small fisheye lens: it shows the scene upside down.
        inside = cv2.remap(defocused, x - 4 * across, y - 4 * down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        inside = cv2.GaussianBlur(inside, (0, 0), 0.01 * width)
        if rng.random() < _MUD_SHARE:
            inside = 0.8 * _MUD + 0.2 * defocused
        picture += cover[..., None] * (inside - picture)
        clear *= 1 - cover
    return picture.round().astype(np.uint8), 1 - clear
