"""Parallax, memory and LiDAR against the exact depth of generated streets."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from temporal.worlds import SIZE, depth_error, drive, model_knowing, rgb, true_depth

from focusgs_core import Cameras, SceneTracker, TemporalSettings, render
from focusgs_core.geometry.poses import invert_pose, make_pose, rotation_from_rpy
from focusgs_core.model.filters import blurred, halved
from focusgs_core.model.temporal.lidar import lidar_correction, lidar_depth
from focusgs_core.model.temporal.warping import Warp
from focusgs_core.sources.street import StreetSource

MEMORY = 12_000


def last(model, frames, **settings):
    *_, scene = map(SceneTracker(model, TemporalSettings(memory=MEMORY, **settings)).reconstruct, frames)
    return scene


def wavy(log_depth):
    return log_depth + 0.12 * torch.linspace(0, 9, SIZE[1]).sin()


def test_filters_agree_with_opencv():
    maps = torch.rand(1, 1, 40, 60, generator=torch.Generator().manual_seed(0))
    np.testing.assert_allclose(halved(maps)[0, 0], cv2.resize(maps[0, 0].numpy(), (30, 20)), atol=1e-6)
    expected = cv2.GaussianBlur(maps[0, 0].numpy(), (0, 0), 1.5)
    np.testing.assert_allclose(blurred(maps, 1.5)[0, 0, 8:-8, 8:-8], expected[8:-8, 8:-8], atol=1e-4)


def test_a_warp_is_unprojecting_and_projecting():
    cameras = drive()[0].cameras(*SIZE)
    others = cameras.moved(make_pose(rotation_from_rpy(0.01, 0.02, 0.05), (-1, 0.2, 0)))
    depth = 5 + 20 * torch.rand(3, *SIZE, generator=torch.Generator().manual_seed(0))
    places, ratio = Warp.between(cameras, others).places(1 / depth[:, None])
    for index, points in enumerate(cameras.unproject(depth)):
        pixel, their_depth = others[index].project(points.flatten(1))
        expected = (2 * pixel[0] + 1) / torch.tensor(SIZE[::-1])[:, None] - 1
        torch.testing.assert_close(places[index].flatten(1), expected, atol=1e-4, rtol=0)
        torch.testing.assert_close((ratio[index, 0] * depth[index]).flatten(), their_depth[0])


@pytest.mark.parametrize("spoil", [wavy, lambda log_depth: log_depth + 0.2, lambda log_depth: log_depth - 0.2])
def test_parallax_mends_depth_and_its_scale(spoil):
    frames = drive()
    model = model_knowing(frames, spoil)
    assert depth_error(last(model, frames), frames[-1]) < 0.65 * depth_error(model.reconstruct(frames[-1]), frames[-1])


def test_wobbly_poses_are_not_read_as_depth():
    rng = np.random.default_rng(0)
    wobbles = (make_pose(rotation_from_rpy(*rng.normal(0, 0.004, 3)), (0, 0, rng.normal(0, 0.02))) for _ in range(5))
    frames = [replace(frame, vehicle_to_world=frame.vehicle_to_world @ next(wobbles)) for frame in drive()]
    assert depth_error(last(model_knowing(frames), frames), frames[-1]) < 0.025


def test_a_standing_vehicle_steadies_a_flickering_prior():
    frames = [replace(drive()[0], stamp_ns=index * 10**8) for index in range(6)]
    signs = iter([1, -1] * 3)
    scene = last(model_knowing(frames, lambda log_depth: log_depth + 0.04 * next(signs)), frames)
    assert depth_error(scene, frames[-1]) < 0.02


def test_memory_shows_what_has_left_the_pictures_and_hides_nothing_in_them():
    frames = drive(cameras=(0,))
    model = model_knowing(frames)
    scenes = last(model, frames, parallax=False), model.reconstruct(frames[-1])

    def errors(frame):
        cameras = frame.cameras(*SIZE).moved(invert_pose(frames[-1].vehicle_to_world) @ frame.vehicle_to_world)
        return [(render(scene.gaussians, cameras).rgb - rgb(frame)).abs().mean() for scene in scenes]

    remembered, forgotten = errors(frames[1])
    assert remembered < 0.7 * forgotten
    remembered, forgotten = errors(frames[-1])
    assert remembered < forgotten + 0.5 / 255


def test_remembered_gaussians_lie_on_what_stands_still():
    """Seen from the side at a later time, a trail would hang in free space."""
    frames = drive(seed=3, length=8, cameras=(0, 1, 2, 3, 4, 5))
    memory = last(model_knowing(frames), frames, parallax=False).gaussians[-MEMORY:]
    points = memory.means[(memory.opacities > 0) & (memory.means.norm(dim=1) < 30)].T
    source = StreetSource(3, 8, SIZE, rate_hz=10)
    above = frames[-1].vehicle_to_world @ make_pose(np.eye(3), (-3, 0, 1.5))
    poses = [above @ camera.camera_to_vehicle for camera in source.rig]
    things, afloat, seen = source.street.things(0.7), 0, 0
    for camera, pose in zip(source.rig, poses, strict=True):
        truth = torch.tensor(source.street.depth(things, camera, pose, *SIZE))[None]
        nearest = -torch.nn.functional.max_pool2d(-truth, 5, 1, 2)[0]
        watcher = Cameras.from_arrays([camera.K(*SIZE)], [invert_pose(frames[-1].vehicle_to_world) @ pose], *SIZE)
        ((x, y),), (z,) = watcher.project(points)
        shows = (z > 0.5) & (x >= 0) & (x < SIZE[1]) & (y >= 0) & (y < SIZE[0])
        seen += int(shows.sum())
        afloat += int((z[shows] < 0.8 * nearest[y[shows].long(), x[shows].long()]).sum())
    assert seen > 1000 and afloat < 0.07 * seen


def scan_of(frame):
    """Every sixth row of the pictures."""
    depth = true_depth(frame)
    points = frame.cameras(*SIZE).unproject(depth.clamp(max=100)).permute(0, 2, 3, 1)
    return points[:, ::6][depth[:, ::6] < 80].numpy()


def test_lidar_anchors_depth_only_when_asked_and_only_while_it_lasts(caplog):
    frame = replace(drive()[0], lidar=scan_of(drive()[0]), vehicle_to_world=None)
    model = model_knowing([frame], lambda log_depth: wavy(log_depth) + 0.3)
    assert depth_error(last(model, [frame], lidar=True), frame) < 0.03
    assert depth_error(last(model, [frame]), frame) > 0.25
    assert not caplog.text.count("LiDAR")
    without = replace(frame, lidar=None)
    assert torch.equal(last(model, [frame, without, without], lidar=True).depth, model.reconstruct(frame).depth)
    assert caplog.text.count("LiDAR was asked for") == 1


def test_returns_from_the_vehicle_itself_and_broken_ones_are_dropped():
    cameras = drive()[0].cameras(*SIZE)
    bonnet, wall = [3.6, 0, 1.2], [11.7, 0, 1.2]
    depth = lidar_depth(torch.tensor([bonnet, wall, [np.nan, 0, 0], [np.inf, 1, 1], [1e30, 0, 0]]), cameras, (2.5, 0.6))
    assert depth[depth < 1000].tolist() == [pytest.approx(10.0)]
    assert lidar_depth(torch.zeros(0, 3), cameras, (2.5, 0.6)).isinf().all()


def test_between_two_beams_nothing_lies_farther_than_both_and_returns_through_a_railing_count_little():
    guess, measured = torch.full((1, 1, 40, 30), 10.0), torch.full((1, 1, 40, 30), torch.inf)
    colors, solid = torch.zeros(1, 3, 40, 30), torch.ones_like(guess)
    measured[..., ::8, :], guess[..., 11:14, :], measured[..., 24, :] = 10.0, 60.0, torch.inf
    measured[..., 24, ::6] = 40.0
    depth = guess * lidar_correction(guess.log(), measured, colors, solid).exp()
    assert depth[..., 11:14, :].max() < 10.01 and depth[..., 20:29, :].max() < 15


@pytest.mark.parametrize("true_m", [3.0, 20.0, 60.0])
def test_returns_that_agree_overrule_the_prior_however_wrong_it_is(true_m):
    guess, measured = torch.full((1, 1, 40, 60), 10.0), torch.full((1, 1, 40, 60), torch.inf)
    measured[..., ::6, ::3] = true_m
    change = lidar_correction(guess.log(), measured, torch.zeros(1, 3, 40, 60), torch.ones_like(guess))
    assert (guess * change.exp() / true_m - 1).abs().max() < 0.02
