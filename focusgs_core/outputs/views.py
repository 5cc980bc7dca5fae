"""Virtual cameras on the vehicle, and what they see."""

import math
from collections.abc import Mapping

import numpy as np
import torch
from jaxtyping import Float64
from pydantic import Field

from focusgs_core.geometry import DRAWN_DEPTH_LIMIT_M, Cameras, Gaussians, Reconstruction
from focusgs_core.geometry.cameras import intrinsics_from_fov
from focusgs_core.geometry.poses import Pose, camera_pose
from focusgs_core.outputs import exposure
from focusgs_core.outputs.enlarging import widened
from focusgs_core.outputs.frame_files import CameraRecord
from focusgs_core.render import Rendering, render
from focusgs_core.settings import Rpy, Settings

MAX_VIEW_SIDE = 8192
_SLIGHTLY_FINER = 1.25  # times the inputs' focal length


class ViewSettings(Settings):
    """A pinhole camera, posed in the vehicle frame."""

    xyz: tuple[float, float, float] = (1.5, 0.0, 1.6)
    """Position in metres: forward, left, up."""
    rpy: Rpy = (0.0, 0.0, 0.0)
    """Roll, pitch and yaw in radians. Zeros look straight ahead; a positive pitch looks down."""
    fov: float = Field(1.2, gt=0.01, lt=math.pi)
    """Horizontal field of view in radians."""
    width: int = Field(400, ge=1, le=MAX_VIEW_SIDE)
    """Width in pixels."""
    height: int = Field(224, ge=1, le=MAX_VIEW_SIDE)
    """Height in pixels."""

    @property
    def K(self) -> Float64[np.ndarray, "3 3"]:
        return intrinsics_from_fov(self.fov, self.height, self.width)

    @property
    def camera_to_vehicle(self) -> Pose:
        return camera_pose(self.xyz, *self.rpy)

    def camera(self) -> Cameras:
        return Cameras.from_arrays([self.K], [self.camera_to_vehicle], self.height, self.width)


DEFAULT_VIEWS = {
    "chase": ViewSettings(xyz=(-4.0, 0.0, 3.0), rpy=(0.0, 0.15, 0.0)),
    "left": ViewSettings(xyz=(1.5, 3.5, 1.6)),
    "right": ViewSettings(xyz=(1.5, -3.5, 1.6)),
}


def render_views(scene: Reconstruction, cameras: Mapping[str, Cameras], match_exposure: bool) -> dict[str, Rendering]:
    """A camera much finer than the inputs gets Gaussians that are wide enough to keep surfaces opaque."""
    gaussians = exposure.match_exposure(scene) if match_exposure and cameras else scene.gaussians
    seen_by = scene.cameras
    limit_px = _SLIGHTLY_FINER * float(seen_by.focal[:, 0].median())
    focals = {name: float(camera.focal.max()) for name, camera in cameras.items()}
    drawn = render_cameras(gaussians, {name: cameras[name] for name in cameras if focals[name] <= limit_px})
    inputs = [
        CameraRecord(name="", file_stem="", height=seen_by.height, width=seen_by.width, K=K, camera_to_vehicle=pose)
        for K, pose in zip(seen_by.K.tolist(), seen_by.camera_to_vehicle.tolist(), strict=True)
    ]
    for name in [name for name in cameras if name not in drawn]:
        drawn |= render_cameras(widened(gaussians, inputs, focals[name]), {name: cameras[name]})
    return {name: drawn[name] for name in cameras}


@torch.no_grad()
def render_cameras(gaussians: Gaussians, cameras: Mapping[str, Cameras]) -> dict[str, Rendering]:
    """Draw single cameras of any sizes, those of one size in one batch. The renderings lie on the CPU."""
    by_size: dict[tuple[int, int], list[str]] = {}
    for name, camera in cameras.items():
        by_size.setdefault((camera.height, camera.width), []).append(name)
    drawn: dict[str, Rendering] = {}
    for names in by_size.values():
        together = Cameras.concatenate([cameras[name] for name in names]).to(gaussians.means.device)
        batch = render(gaussians, together, depth_limit_m=DRAWN_DEPTH_LIMIT_M)
        planes = [plane.cpu().split(1) for plane in (batch.rgb, batch.depth, batch.alpha, batch.seen)]
        drawn |= {name: Rendering(*single) for name, *single in zip(names, *planes, strict=True)}
    return {name: drawn[name] for name in cameras}
