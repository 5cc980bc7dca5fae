"""A red post in front of a blue wall."""

import pytest
import torch

from focusgs_core.geometry import Cameras, GaussianSource, PosedImages
from focusgs_core.geometry.cameras import intrinsics_from_fov
from focusgs_core.geometry.poses import camera_pose
from focusgs_core.model import build_model, load_config
from focusgs_core.render import render
from focusgs_core.training.metrics import psnr

SIZE = (112, 192)


def camera_at(y):
    return Cameras.from_arrays([intrinsics_from_fov(1.0, *SIZE)], [camera_pose((0, y, 1.5))], *SIZE)


def photograph(cameras):
    on_post = cameras.unproject(torch.full((1, *SIZE), 5.0))[:, 1].abs() < 0.4
    pixels = torch.where(on_post[..., None], torch.tensor([200, 0, 0]), torch.tensor([0, 0, 200])).byte()
    return PosedImages(pixels, torch.ones_like(on_post), cameras, torch.where(on_post, 5.0, 20.0))


@pytest.mark.parametrize("y", [-1.0, 1.0])
def test_before_any_training_the_wall_runs_on_behind_the_post(y):
    plain = {"height": SIZE[0], "width": SIZE[1], "prior": {"kind": "files"}, "fill": {"rows": 0}}
    inputs, moved = photograph(camera_at(0)), photograph(camera_at(y))
    gaussians = build_model(load_config("tiny", plain)).infer(inputs).gaussians
    base = gaussians[gaussians.source == GaussianSource.BASE]
    gap = render(base, moved.cameras).alpha < 0.1
    gap[..., :40] = gap[..., -40:] = False
    assert gap.sum() > 20 * SIZE[0]
    assert (render(gaussians, moved.cameras).rgb - moved.rgb)[gap].abs().mean() < 0.04
    assert psnr(render(gaussians, inputs.cameras).rgb, render(base, inputs.cameras).rgb) > 40
