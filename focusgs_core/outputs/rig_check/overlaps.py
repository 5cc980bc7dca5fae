"""Testing the calibration against the pictures: what two cameras both see must lie on their epipolar lines."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np
from jaxtyping import Float64

from focusgs_core.geometry import CameraView, RigFrame
from focusgs_core.geometry.pictures import Rgb, resize_mask
from focusgs_core.geometry.poses import invert_pose

_WIDTH = 800
_FEWEST_MATCHES = 20
_LEAST_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class Overlap:
    names: tuple[str, str]
    share: float  # of the first camera's picture
    error_deg: float | None  # the matches' median distance from their epipolar lines; None if there are too few
    pictures: tuple[Rgb, Rgb]  # with the matches and their lines drawn in


@dataclass(frozen=True, eq=False)
class _Features:
    view: CameraView
    points: Float64[np.ndarray, "point 2"]
    descriptors: np.ndarray | None

    @classmethod
    def find(cls, view: CameraView) -> "_Features":
        height, width = view.picture.size
        view = view.decoded(max(round(height * min(_WIDTH / width, 1)), 1), min(width, _WIDTH))
        mask = None if view.mask is None else resize_mask(view.mask, *view.picture.size).astype(np.uint8)
        found, descriptors = cv2.SIFT.create(3000, contrastThreshold=0.02).detectAndCompute(view.image, mask)
        return cls(view, np.reshape([point.pt for point in found], (-1, 2)), descriptors)


def find_overlaps(frame: RigFrame) -> Iterator[Overlap]:
    features = [_Features.find(view) for view in frame.views]
    for a, b in combinations(features, 2):
        height, width = a.view.picture.size
        grid = np.stack(np.meshgrid(np.linspace(0, width - 1, 64), np.linspace(0, height - 1, 16)), -1).reshape(-1, 2)
        if (share := float(_seen_by(b.view, a.view, grid).mean())) >= _LEAST_SHARE:
            yield _compare(a, b, share)


def _rays(view: CameraView, points: np.ndarray) -> Float64[np.ndarray, "point 3"]:
    rays = np.c_[points, np.ones(len(points))] @ np.linalg.inv(view.K).T @ view.camera_to_vehicle[:3, :3].T
    return rays / np.linalg.norm(rays, axis=1, keepdims=True)


def _seen_by(other: CameraView, view: CameraView, points: np.ndarray, margin: float = 0.0) -> np.ndarray:
    """For far things at these pixels of `view`."""
    x, y, z = other.K @ other.camera_to_vehicle[:3, :3].T @ _rays(view, points).T
    height, width = other.picture.size
    return (np.abs(x / width - z / 2) < (0.5 + margin) * z) & (np.abs(y / height - z / 2) < (0.5 + margin) * z)


def _match(a: _Features, b: _Features) -> tuple[np.ndarray, np.ndarray]:
    """Matches that agree with each other. The calibration only says roughly where to look."""
    ours, theirs = (np.flatnonzero(_seen_by(y.view, x.view, x.points, margin=0.25)) for x, y in ((a, b), (b, a)))
    none = np.zeros((0, 2))
    if a.descriptors is None or b.descriptors is None or min(len(ours), len(theirs)) < _FEWEST_MATCHES:
        return none, none
    nearest = cv2.BFMatcher().knnMatch(a.descriptors[ours], b.descriptors[theirs], k=2)
    pairs = {best.trainIdx: best.queryIdx for best, second in nearest if best.distance < 0.7 * second.distance}
    if len(pairs) < _FEWEST_MATCHES:
        return none, none
    first, second = a.points[ours[list(pairs.values())]], b.points[theirs[list(pairs)]]
    agree = cv2.findFundamentalMat(first, second, cv2.FM_RANSAC, 1.5, 0.99)[1]
    return (none, none) if agree is None else (first[agree.ravel() > 0], second[agree.ravel() > 0])


def _compare(a: _Features, b: _Features, share: float) -> Overlap:
    first, second = _match(a, b)
    ours, theirs = _rays(a.view, first), _rays(b.view, second)
    baseline = b.view.camera_to_vehicle[:3, 3] - a.view.camera_to_vehicle[:3, 3]
    baseline = baseline if baseline.any() else np.array([1e-9, 0, 0])
    # A match must lie on the arc from where the point would be if it were far to where it would be at 2 m.
    arc = ours[:, None] - np.linspace(0, 0.5, 512)[:, None] * baseline
    arc /= np.linalg.norm(arc, axis=2, keepdims=True)
    errors = np.degrees(np.arccos(np.einsum("mdk,mk->md", arc, theirs).clip(-1, 1))).min(axis=1, initial=180)

    left, right = a.view.image.copy(), b.view.image.copy()
    to_pixels = b.view.K @ invert_pose(b.view.camera_to_vehicle)[:3, :3]
    colours = np.random.default_rng(0).integers(64, 256, (len(first), 3)).tolist()
    for index in range(0, len(first), len(first) // 40 + 1):
        line = arc[index] @ to_pixels.T
        line = line[line[:, 2] > 0.05]
        cv2.polylines(
            right, [np.rint(line[:, :2] / line[:, 2:]).astype(np.int32)], False, colours[index], 1, cv2.LINE_AA
        )
        for picture, point in ((left, first[index]), (right, second[index])):
            cv2.circle(picture, np.rint(point).astype(int).tolist(), 5, colours[index], 2, cv2.LINE_AA)
    error_deg = float(np.median(errors)) if len(errors) >= _FEWEST_MATCHES else None
    return Overlap((a.view.name, b.view.name), share, error_deg, (left, right))
