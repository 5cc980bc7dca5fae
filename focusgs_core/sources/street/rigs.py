"""Camera rigs: a standard one, and random ones."""

import math
from dataclasses import dataclass, field
from random import Random

import cv2
import numpy as np
from jaxtyping import Bool, Float64

from focusgs_core.errors import InputError
from focusgs_core.geometry import MAX_CAMERAS
from focusgs_core.geometry.cameras import intrinsics_from_fov, resize_matrix
from focusgs_core.geometry.pictures import Rgb
from focusgs_core.geometry.poses import Pose, camera_pose
from focusgs_core.sources.street.drawing.shading import Film
from focusgs_core.sources.street.layout import colours

_SENSOR_WIDTH_PX = 1600


@dataclass(frozen=True)
class Bonnet:
    """The rig's own car, seen along the bottom of a picture. Lengths are shares of the picture."""

    rise: float
    middle: float
    droop: float
    colour: tuple[float, float, float]

    def mask(self, height: int, width: int) -> Bool[np.ndarray, "height width"]:
        return self._below_edge(height, width) < -1 / height

    def painted_on(self, pixels: Rgb) -> Rgb:
        """Its paint mirrors a bent copy of the scene."""
        height, width = pixels.shape[:2]
        below = self._below_edge(height, width)
        columns = np.broadcast_to(np.arange(width, dtype=np.float32), below.shape)
        rows = height * (0.55 - 3 * below)
        mirrored = cv2.blur(cv2.remap(pixels, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT), (5, 3))
        paint = mirrored // 2 + np.minimum(150 * np.sqrt(self.colour), 128).astype(np.uint8)
        cover = (below * height + 0.5).clip(0, 1)
        return cv2.blendLinear(paint, pixels, cover, 1 - cover)

    def _below_edge(self, height: int, width: int) -> np.ndarray:
        x, y = ((np.arange(count, dtype=np.float32) + 0.5) / count for count in (width, height))
        return y[:, None] - (1 - self.rise + self.droop * np.abs(x - self.middle) ** 2.5)


@dataclass(frozen=True, eq=False)
class RigCamera:
    name: str
    camera_to_vehicle: Pose
    horizontal_fov: float
    aspect: float = 16 / 9  # of the sensor; a picture of another shape is squeezed
    off_centre: tuple[float, float] = (0.0, 0.0)  # the principal point, in shares of the picture
    film: Film = field(default_factory=Film)
    bonnet: Bonnet | None = None

    def K(self, height: int, width: int) -> Float64[np.ndarray, "3 3"]:
        sensor = round(_SENSOR_WIDTH_PX / self.aspect), _SENSOR_WIDTH_PX
        K = resize_matrix(sensor, (height, width)) @ intrinsics_from_fov(self.horizontal_fov, *sensor)
        K[:2, 2] += np.multiply(self.off_centre, (width, height))
        return K


def standard_rig() -> list[RigCamera]:
    """Six cameras, laid out much as on the nuScenes car."""
    mounts = {
        "front": (1.7, 0.0, 0, 65),
        "front_right": (1.55, -0.5, -55, 65),
        "back_right": (1.05, -0.5, -110, 65),
        "back": (0.05, 0.0, 180, 90),
        "back_left": (1.05, 0.5, 110, 65),
        "front_left": (1.55, 0.5, 55, 65),
    }
    return [
        RigCamera(name, camera_pose((x, y, 1.55), yaw=math.radians(yaw)), math.radians(fov))
        for name, (x, y, yaw, fov) in mounts.items()
    ]


def random_rig(rng: Random, count: int | None = None) -> list[RigCamera]:
    if count is None:
        count = rng.choice([3, 4, 5, 6, 6, 6, 6, 7, 8])
    if not 1 <= count <= MAX_CAMERAS:
        raise InputError(f"a rig has 1 to {MAX_CAMERAS} cameras, not {count}")
    overlap = rng.uniform(-0.15, 0.5)
    usual_fov = 360 / count / (1 - overlap) if count > 3 else rng.uniform(50, 120)
    fovs = [min(max(usual_fov, 45), 120)] * count
    if rng.random() < 0.4:
        fovs[0] = rng.uniform(45, 60)
    if count > 2 and rng.random() < 0.4:
        fovs[count // 2] = rng.uniform(85, 120)
    spacing = min(360 / count, usual_fov * (1 - overlap)) * rng.choice([1, 1, rng.uniform(0.8, 1)])

    height, aspect = rng.uniform(1.25, 2.25), rng.choice([16 / 9, 1.6, rng.uniform(1.2, 2)])
    middle, reach, pitch = rng.uniform(0, 1.4), rng.uniform(0.1, 1), rng.gauss(0.01, 0.025)
    exposure, contrast, saturation = rng.gauss(0, 0.22), rng.uniform(0, 0.8), rng.uniform(0.65, 1.15)
    warmth, mismatch, vignette = rng.gauss(0, 0.06), rng.uniform(0, 0.3), rng.uniform(0, 0.4)
    bonnet_share, paint = rng.choice([0, 0, 0, 0.3, 0.9]), colours.pick(rng, colours.CARS)
    rig = []
    for index, fov in enumerate(fovs):
        steps = index if index <= count / 2 else index - count
        yaw = math.radians(180 if 2 * index == count > 2 else steps * spacing) + rng.gauss(0, 0.03)
        xyz = (middle + reach * math.cos(yaw), min(reach, 0.7) * math.sin(yaw), height + rng.uniform(-0.05, 0.05))
        pose = camera_pose(xyz, rng.gauss(0, 0.012), pitch + rng.gauss(0, 0.015), yaw)
        level, tint = exposure + rng.gauss(0, mismatch), warmth + rng.gauss(0, mismatch / 6)
        film = Film((math.exp(level + tint), math.exp(level), math.exp(level - tint)), contrast, saturation, vignette)
        bonnet = None
        if rng.random() < bonnet_share:
            bonnet = Bonnet(rng.uniform(0.05, 0.27), rng.choice([0.5, rng.random()]), rng.uniform(0.15, 1), paint)
        off_centre = (rng.gauss(0, 0.01), rng.gauss(0, 0.025))
        rig.append(RigCamera(f"camera_{index}", pose, math.radians(fov), aspect, off_centre, film, bonnet))
    return rig
