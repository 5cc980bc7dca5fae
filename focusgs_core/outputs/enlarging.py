"""Showing a scene larger than the model saw it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

import torch

from focusgs_core.geometry import Gaussians
from focusgs_core.outputs.frame_files import CameraRecord

_RASTERIZER_BLUR_PX2 = 0.3


def widened(gaussians: Gaussians, inputs: Sequence[CameraRecord], focal_px: float = math.inf) -> Gaussians:
    """The Gaussians for a camera of this focal length.

    Base Gaussians are smaller than their pixels, and count on the blur that rasterizers add to close the gaps. That
    blur is fixed in pixels, so a finer camera would see through surfaces unless the difference is added in 3D.
    """
    variance = _RASTERIZER_BLUR_PX2 * (median(camera.K[0][0] for camera in inputs) ** -2 - focal_px**-2)
    if variance <= 0:
        return gaussians
    centre = torch.tensor([camera.camera_to_vehicle for camera in inputs])[:, :3, 3].mean(dim=0)
    blur_m = (gaussians.means - centre.to(gaussians.means)).norm(dim=1, keepdim=True) * math.sqrt(variance)
    return replace(gaussians, scales=torch.hypot(gaussians.scales, blur_m))
