"""Other cameras, light and weather, painted over pictures that are all of dry daytime."""

import cv2
import numpy as np
from jaxtyping import Bool

from focusgs_core.geometry.pictures import Rgb


def random_look(rgb: Rgb, sky: Bool[np.ndarray, "height width"], rng: np.random.Generator) -> Rgb:
    night = rng.random() < 0.06
    if night or rng.random() < 0.25:
        rgb = _repaint_sky(rgb, sky, rng.uniform(0, 50) if night else rng.uniform(110, 240), rng)
    grey = np.full((3, 3), 1 / 3)
    rgb = cv2.transform(rgb, grey + rng.uniform(0.35, 1.35) * (np.eye(3) - grey))
    rgb = cv2.LUT(rgb, _tone_curves(night, rng))
    if rng.random() < 0.06:
        rgb = _drops(rgb, rng)
    if rng.random() < 0.2:
        rgb = cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.3, 1.6), sigmaY=rng.uniform(0.3, 1.0))
    if night or rng.random() < 0.15:
        grain = rng.integers(0, rng.integers(4, 20), rgb.shape, dtype=np.uint8)
        rgb = cv2.add(rgb, grain)
    return rgb


def _tone_curves(night: bool, rng: np.random.Generator) -> np.ndarray:
    gain = (rng.uniform(0.15, 0.5) if night else rng.uniform(0.65, 1.3)) * np.exp(rng.normal(0, 0.05, 3))
    haze = 0 if night else rng.uniform(-0.04, 0.14)
    levels = np.linspace(0, 1, 256)[:, None, None] ** np.exp(rng.uniform(-0.55, 0.35))
    return (255 * (haze + (1 - haze) * gain * levels)).clip(0, 255).astype(np.uint8)


def _blotches(size: tuple[int, ...], cells: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    return cv2.resize(rng.standard_normal(cells, np.float32), size[1::-1], interpolation=cv2.INTER_CUBIC)


def _repaint_sky(rgb: Rgb, sky: np.ndarray, brightness: float, rng: np.random.Generator) -> Rgb:
    """Real training skies are nearly all burnt out or blue. This one is overcast."""
    clouds = 1 + rng.uniform(0, 0.12) * (_blotches(rgb.shape, (6, 6), rng) + 0.4 * _blotches(rgb.shape, (24, 18), rng))
    tint = rng.uniform(0, 0.15)
    painted = cv2.merge([cv2.convertScaleAbs(clouds, alpha=brightness * (1 + k * tint)) for k in (-1, 0, 1)])
    return _blend(rgb, painted, cv2.blur(sky.astype(np.float32), (3, 3)))


def _drops(rgb: Rgb, rng: np.random.Generator) -> Rgb:
    wet = (3 * (_blotches(rgb.shape, (10, 18), rng) - 1)).clip(0, 1)
    return _blend(rgb, cv2.blur(rgb, (15, 15)), wet)


def _blend(under: Rgb, over: Rgb, share: np.ndarray) -> Rgb:
    return cv2.blendLinear(under, over, 1 - share, share)
