"""The types that everything passes around. Conventions are in docs/formats.md."""

from focusgs_core.geometry.cameras import NEAR_PLANE_M, Cameras
from focusgs_core.geometry.frames import MAX_CAMERAS, CameraView, RigFrame
from focusgs_core.geometry.gaussians import Gaussians, GaussianSource
from focusgs_core.geometry.pictures import MAX_IMAGE_PIXELS, Picture, PixelPicture
from focusgs_core.geometry.posed_images import PosedImages, Sample
from focusgs_core.geometry.reconstruction import DRAWN_DEPTH_LIMIT_M, HORIZON_M, SKY_RANGE_M, Reconstruction

__all__ = [
    "DRAWN_DEPTH_LIMIT_M",
    "HORIZON_M",
    "MAX_CAMERAS",
    "MAX_IMAGE_PIXELS",
    "NEAR_PLANE_M",
    "SKY_RANGE_M",
    "CameraView",
    "Cameras",
    "GaussianSource",
    "Gaussians",
    "Picture",
    "PixelPicture",
    "PosedImages",
    "Reconstruction",
    "RigFrame",
    "Sample",
]
