"""A flat road with lengthwise stripes, whose true colour is known everywhere."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from focusgs_core.geometry import Cameras, PosedImages
from focusgs_core.geometry.cameras import intrinsics_from_fov
from focusgs_core.geometry.poses import camera_pose
from focusgs_core.model.ground import Ground
from focusgs_core.model.road_fill import road_fill, still_unseen
from focusgs_core.render import render
from focusgs_core.sources.street.rigs import standard_rig

SIZE = (224, 400)


def stripes(cameras, ground_z_m):
    depth = Ground.under(cameras, ground_z_m).depth(cameras, 300)
    across = cameras.unproject(depth)[:, 1, ..., None]
    return 0.5 + 0.4 * (across * torch.tensor([1.0, 2, 4])).sin(), depth


def filled(ground_z_m=0.0, setting=None, rgb=None):
    rig = standard_rig()
    cameras = Cameras.from_arrays([one.K(*SIZE) for one in rig], [one.camera_to_vehicle for one in rig], *SIZE)
    striped, depth = stripes(cameras, ground_z_m)
    rgb = striped if rgb is None else torch.full_like(striped, rgb)
    inputs = PosedImages((255 * rgb).round().byte(), depth > 0, cameras)
    return road_fill(depth, inputs, Ground.under(cameras, setting or ground_z_m)), cameras


@pytest.mark.parametrize("ground_z_m", [0.0, -0.33])
def test_stripes_run_on_under_the_vehicle_and_no_camera_sees_the_fill(ground_z_m):
    road, cameras = filled(ground_z_m)
    above = Cameras.from_arrays([intrinsics_from_fov(0.9, *SIZE)], [camera_pose((1, 0, 4), pitch=np.pi / 2)], *SIZE)
    drawn = render(road, above)
    assert drawn.alpha.min() > 0.85
    assert (drawn.rgb / drawn.alpha[..., None] - stripes(above, ground_z_m)[0]).abs().mean() < 0.03
    assert render(road, cameras).alpha.mean() < 0.002


def test_without_a_known_ground_there_is_no_road():
    assert not filled(setting="none")[0].opacities.any()


def test_it_gives_way_only_where_remembered_ground_lies():
    road, _ = filled()
    chosen = torch.zeros(168, 250, dtype=torch.bool)
    chosen[[0, 4, 167], [0, 7, 248]] = True
    cells = torch.zeros_like(chosen)
    cells[:3, :2] = cells[3:6, 6:8] = cells[165:, 248:] = True
    seen = replace(road, means=road.means + torch.tensor([0.04, -0.01, 0.1]), opacities=chosen.flatten().float())
    assert torch.equal(still_unseen(road, seen), (~cells).flatten().float())
    for shift in ((0, 0, 1.0), (30.0, 0, 0), (0, -20.0, 0)):
        assert still_unseen(road, replace(seen, means=seen.means + torch.tensor(shift))).all()


def test_the_grain_has_no_pattern_and_keeps_the_brightness():
    grain = filled(rgb=0.5)[0].colors[:, 0].view(168, 250)[:, 100:150] / (128 / 255) - 1
    power = torch.fft.fft2(grain).abs().square()
    assert grain.mean().abs() < 0.002 and 0.04 < grain.std() < 0.06
    assert power.max() < 15 * power.mean()
