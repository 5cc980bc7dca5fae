"""Tensors as pictures that people and other tools can open."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Bool, Float, UInt8, UInt16
from torch import Tensor

from focusgs_core.geometry.pictures import Rgb, resize_image
from focusgs_core.sources.clip import DEPTH_STEPS_PER_M, SKY_DEPTH_CODE

_TINT_NEAR_M, _TINT_FAR_M = 2.0, 120.0
_AMBIGUITY_RGB = (255, 40, 200)
_TILE_WIDTH = 400


def to_uint8(values: Float[Tensor, "..."]) -> UInt8[np.ndarray, "..."]:
    return (values.cpu().numpy().clip(0, 1) * 255 + 0.5).astype(np.uint8)


def depth_codes(depth_m: Float[Tensor, "..."]) -> UInt16[np.ndarray, "..."]:
    """Metres x 256; 0 where there is none, SKY_DEPTH_CODE for the sky and all else beyond 256 m."""
    return np.fmax(depth_m.cpu().numpy() * DEPTH_STEPS_PER_M + 0.5, 0).clip(max=SKY_DEPTH_CODE).astype(np.uint16)


def write_image(path: Path, image: np.ndarray) -> None:
    """RGB or one channel; the suffix picks the format."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # imwrite would report a full disk only by its return value.
    _, encoded = cv2.imencode(path.suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image)
    path.write_bytes(encoded.data)


def _depth_palette() -> UInt8[np.ndarray, "code 3"]:
    depth_m = np.arange(SKY_DEPTH_CODE + 1).clip(min=1) / DEPTH_STEPS_PER_M
    nearness = np.interp(np.log(depth_m), np.log([_TINT_NEAR_M, _TINT_FAR_M]), [255, 0]).astype(np.uint8)
    palette = cv2.applyColorMap(nearness[:, None], cv2.COLORMAP_TURBO)[:, 0, ::-1].copy()
    palette[0] = 0
    return palette


_DEPTH_PALETTE = _depth_palette()


def tint_depth(codes: UInt16[np.ndarray, "height width"]) -> Rgb:
    """Red is near and blue is far, on one log scale for all frames; black is none."""
    return _DEPTH_PALETTE.take(codes, axis=0)


def tint_ambiguity(image: Rgb, ambiguous: Bool[np.ndarray, "height width"]) -> Rgb:
    tinted = cv2.transform(image, np.c_[np.eye(3) * 0.4, np.array(_AMBIGUITY_RGB) * 0.6])
    return cv2.copyTo(tinted, ambiguous.view(np.uint8), image.copy())


def contact_sheet(rows: Sequence[Sequence[tuple[str, Rgb]]]) -> Rgb:
    """Labelled pictures in a grid. All tiles have the first picture's shape; others are fitted in."""
    rows = [row for row in rows if row]
    first = rows[0][0][1]
    width, height = _TILE_WIDTH, max(round(_TILE_WIDTH * first.shape[0] / first.shape[1]), 1)
    sheet = np.zeros((height * len(rows), width * max(map(len, rows)), 3), np.uint8)
    for row_index, row in enumerate(rows):
        for column, (label, image) in enumerate(row):
            scale = min(height / image.shape[0], width / image.shape[1])
            fitted = resize_image(image, *(max(round(side * scale), 1) for side in image.shape[:2]))
            tile = sheet[row_index * height :, column * width :][:height, :width]
            tile[: fitted.shape[0], : fitted.shape[1]] = fitted
            # OpenCV's fonts know only ASCII.
            text = label.encode("ascii", "replace").decode()
            (text_width, _), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_PLAIN, 1, 1)
            tile[:18, : text_width + 8] //= 4
            cv2.putText(tile, text, (4, 14), cv2.FONT_HERSHEY_PLAIN, 1, (255, 255, 255))
    return sheet
