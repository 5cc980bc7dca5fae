"""Small frames and models for the model's tests."""

import cv2
import numpy as np
import torch

from focusgs_core.geometry import CameraView, PosedImages, RigFrame
from focusgs_core.geometry.cameras import intrinsics_from_fov
from focusgs_core.geometry.poses import camera_pose
from focusgs_core.model import build_model, load_config

SIZE = (56, 96)


def textured_frame(count=3, seed=0, fov=1.3):
    rng = np.random.default_rng(seed)
    views = []
    for n in range(count):
        image = cv2.resize(rng.integers(0, 256, (10, 16, 3), np.uint8), SIZE[::-1], interpolation=cv2.INTER_CUBIC)
        pose = camera_pose((1, 0.2 * n, 1.5), pitch=0.03, yaw=1.0 * n)
        views.append(CameraView.from_array(f"camera{n}", image, intrinsics_from_fov(fov, *SIZE), pose))
    return RigFrame(tuple(views))


def textured_inputs(count=3, seed=0):
    return PosedImages.from_frame(textured_frame(count, seed), *SIZE)


def stirred_model(overrides=None, preset="tiny"):
    """Every weight off its starting value, as after training."""
    torch.manual_seed(0)
    model = build_model(load_config(preset, overrides), pretrained=False)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.03 * torch.randn(parameter.shape)
    return model.eval()


def same_gaussians(a, b):
    return all(torch.equal(values, getattr(b, name)) for name, values in vars(a).items())
