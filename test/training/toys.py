"""A model small enough to follow by hand, and a wall whose every view is known in closed form."""

import numpy as np
import torch
from safetensors.torch import load_file

from focusgs_core.errors import InputError
from focusgs_core.geometry import CameraView, PosedImages, RigFrame, Sample
from focusgs_core.geometry.cameras import intrinsics_from_fov
from focusgs_core.settings import Settings


class LineObjective(torch.nn.Module):
    def __init__(self, noise=0.0):
        super().__init__()
        torch.manual_seed(0)
        self.model = torch.nn.ModuleDict({"backbone": torch.nn.Linear(3, 3), "head": torch.nn.Linear(3, 1)})
        self.model.config = Settings()
        self.noise = noise

    def forward(self, points):
        found = self.model.head(self.model.backbone(points + self.noise * torch.randn(3)))
        return {"loss": (found[:, 0] - 10 * points.sum(1)).square().mean()}


class Points:
    def __init__(self, nan=(), unreadable=(), on_draw=None):
        self.nan, self.unreadable, self.on_draw = nan, unreadable, on_draw

    def __getitem__(self, draw):
        if self.on_draw:
            self.on_draw(draw)
        if draw in self.unreadable:
            raise InputError(f"picture-{draw}.jpg is cut short")
        points = torch.randn(8, 3, generator=torch.Generator().manual_seed(draw))
        return points * (torch.nan if draw in self.nan else 1)


def saved_weights(out):
    return load_file(out / "model" / "model.safetensors")


def wall_view(name, x, depth, height=56, width=96):
    """A camera at (x, 0, 0) that looks along z at a patterned wall."""
    K = intrinsics_from_fov(1.0, height, width)
    columns, rows = np.meshgrid(np.arange(width), np.arange(height))
    on_wall = np.stack([(columns - K[0, 2]) / K[0, 0] + x / depth, (rows - K[1, 2]) / K[1, 1]], -1)
    random = np.random.default_rng(0)
    waves = np.sin(on_wall @ random.normal(0, 22, (2, 36)) + random.uniform(0, 7, 36))
    rgb = 0.5 + 0.08 * waves.reshape(height, width, 3, 12).sum(-1)
    pose = np.eye(4)
    pose[0, 3] = x
    return CameraView.from_array(name, (255 * rgb.clip(0, 1)).astype(np.uint8), K, pose)


def wall_sample(depth):
    """Two overlapping views and one between them, with no vehicle and no ground."""
    inputs = RigFrame((wall_view("left", 0, depth), wall_view("right", 0.5, depth)))
    novel = RigFrame((wall_view("between", 0.25, depth),))
    return Sample(*(PosedImages.from_frame(frame, 56, 96) for frame in (inputs, novel)))
