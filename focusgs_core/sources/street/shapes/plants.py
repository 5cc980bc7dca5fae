"""Trees, bushes and hedges: branches, and cards that a stencil cuts into leaves. Each fits a box of about 1 m."""

import numpy as np

from focusgs_core.sources.street.shapes.cutouts import CARD_CORNERS
from focusgs_core.sources.street.shapes.meshes import (
    Mesh,
    Points,
    Surface,
    ball,
    box,
    joined,
    normalized,
    placed,
    triangles,
    tube,
)

Rng = np.random.Generator
_CARD_SIZES = (0.125, 0.21, 0.4)  # by level of detail: near, middle, far


def broadleaf(rng: Rng, level: int, crown_base: float, boughs: int, density: float) -> Mesh:
    middle, radii = np.array([0, 0, (1 + crown_base) / 2]), np.array([0.5, 0.5, (1 - crown_base) / 2])
    tips = middle + _directions(rng, boughs) * radii * rng.uniform(0.45, 0.85, (boughs, 1))
    fork = np.array([*rng.normal(0, 0.015, 2), crown_base + 0.03])
    spine = [(0, 0, -0.08), (0, 0, 0.03), fork, middle + rng.normal(0, 0.03, 3)]
    parts = [tube(spine, [0.042, 0.028, 0.022, 0.007], 7 - 2 * level, Surface.BARK)]
    for tip in tips[: (boughs, 6, 0)[level]]:
        elbow = (fork + tip) / 2 + rng.normal(0, 0.03, 3)
        parts.append(tube([fork - (0, 0, 0.04), elbow, tip], [0.014, 0.008, 0.002], 3, Surface.BARK))
    count = int(density * 28 / _CARD_SIZES[level] ** 2)
    bough, outward = rng.integers(boughs, size=count), _directions(rng, count)
    reach = rng.uniform(0.09, 0.2, boughs)[bough, None] * rng.uniform(0.45, 1, (count, 1))
    centres = tips[bough] + outward * reach * (1, 1, 0.7)
    from_middle = (centres - middle) / radii
    openness = np.linalg.norm(from_middle, axis=1).clip(0.3, 1) ** 1.5 * (0.8 + 0.3 * outward[:, 2])
    shade = openness * rng.uniform(0.8, 1.2, boughs)[bough]
    return joined([*parts, _cards(rng, centres, from_middle + 0.8 * outward, shade, _CARD_SIZES[level])])


def conifer(rng: Rng, level: int, crown_base: float) -> Mesh:
    size = 0.8 * _CARD_SIZES[level]
    count = int(17 / size**2)
    bough = rng.integers(70, size=count)
    rise, angle = (1 - rng.uniform(0, 1, 70) ** 0.65)[bough], rng.uniform(0, 2 * np.pi, 70)[bough]
    out = rng.uniform(0.05, 1, count) ** 0.6
    outward = np.stack([np.cos(angle), np.sin(angle), np.full(count, 0.5)], axis=1)
    centres = outward * (0.5 * (1.02 - rise) * out)[:, None] + rng.normal(0, 0.012, (count, 3))
    centres[:, 2] = crown_base + (0.97 - crown_base) * rise - 0.04 * out
    trunk = tube([(0, 0, -0.08), (0, 0, 0.97)], [0.035, 0.003], 5, Surface.BARK)
    return joined([trunk, _cards(rng, centres, outward, 0.2 + 0.8 * out**2, size, squash=0.55)])


def palm(rng: Rng) -> Mesh:
    top = np.array([0.05, 0, 0.85])
    fronds = _directions(rng, 26)
    out = np.linspace(0.15, 1, 12)[:, None, None]
    centres = (top + fronds * out * (0.45, 0.45, 0.17) - out**2 * (0, 0, 0.07)).reshape(-1, 3)
    trunk = tube([(0, 0, -0.08), (0.01, 0, 0.4), top], [0.04, 0.03, 0.026], 6, Surface.BARK)
    return joined([trunk, _cards(rng, centres, centres - top + (0, 0, 0.2), np.full(len(centres), 0.9), 0.13, 0.4)])


def bush(rng: Rng, level: int) -> Mesh:
    size = 1.9 * _CARD_SIZES[level]
    outward = _directions(rng, int(26 / size**2))
    lumps = 0.42 + 0.05 * np.sin(outward @ rng.normal(0, 3.5, (3, 3))).sum(axis=1, keepdims=True)
    centres = outward * lumps * (1, 1, 1.4) + (0, 0, 0.33)
    core = placed(ball(6, Surface.THICKET), (0, 0, -0.15), (0.64, 0.64, 0.9))
    shade = (0.45 + 0.65 * centres[:, 2]) * lumps[:, 0] / 0.42
    return joined([core, _cards(rng, centres, outward, shade, size)[centres[:, 2] > 0]])


def hedge(rng: Rng, level: int) -> Mesh:
    size = 2.2 * _CARD_SIZES[level]
    outward = _directions(rng, int(36 / size**2))
    centres = outward / np.abs(outward).max(axis=1, keepdims=True) * 0.47 + (0, 0, 0.47)
    core = placed(box(Surface.THICKET), (0, 0, -0.2), (0.98, 0.78, 1.05))
    cards = _cards(rng, centres, outward**3 * (0.1, 1, 1) + (0, 0, 0.1), 0.5 + 0.55 * centres[:, 2], size)
    return joined([core, cards[centres[:, 2] > 0.02]])


def tufts(rng: Rng) -> Mesh:
    """A patch of upright cards, for long grass."""
    count = 50
    roots, half = rng.normal(0, 0.25, (count, 3)) * (1, 1, 0), _directions(rng, count) * (0.16, 0.16, 0)
    corners = np.stack([roots - half, roots + half, roots + rng.uniform(0.5, 1, (count, 1)) * (0, 0, 1)], axis=1)
    return triangles(corners, np.array([0, 0, 1.0]), _card_texture(rng.uniform(0.8, 1.2, count)))


def _directions(rng: Rng, count: int) -> Points:
    return normalized(rng.normal(size=(count, 3)))


def _cards(rng: Rng, centres: Points, outward: Points, shade: np.ndarray, size: float, squash: float = 1.0) -> Mesh:
    """Cards face any way, but are lit as if they were part of the crown's skin."""
    count = len(centres)
    facing = normalized(normalized(outward) + 1.1 * _directions(rng, count))
    across = normalized(np.cross(facing, _directions(rng, count)))
    u, v = (CARD_CORNERS - CARD_CORNERS.mean(axis=0)).T[..., None]
    spread = u * across[:, None] + v * np.cross(facing, across)[:, None]
    corners = centres[:, None] + spread * size * rng.uniform(0.9, 1.5, (count, 1, 1)) * (1, 1, squash)
    normals = normalized(normalized(outward) + 0.45 * _directions(rng, count) + (0, 0, 0.25))
    return triangles(corners, normals[:, None], _card_texture(shade * rng.uniform(0.8, 1.2, count)))


def _card_texture(shade: np.ndarray) -> Points:
    """x and z address the stencil; y says how much light gets this deep into the plant."""
    return np.stack(np.broadcast_arrays(CARD_CORNERS[:, 0], shade[:, None], CARD_CORNERS[:, 1]), axis=-1)
