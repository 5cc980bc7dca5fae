"""The tracker's promises: a first frame as the model gives it, fixed budgets, resets, and one static graph."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from network.rigs import SIZE, same_gaussians, stirred_model
from temporal.worlds import drive

from focusgs_core import GaussianSource, SceneTracker, TemporalSettings, render
from focusgs_core.errors import InputError
from focusgs_core.geometry.poses import make_pose, rotation_from_rpy
from focusgs_core.ingest.pictures import EncodedPicture
from focusgs_core.model.cuda_graph import map_tensors
from focusgs_core.model.temporal.step import Step, StepInput

SETTINGS = TemporalSettings(memory=2000)


@pytest.fixture(scope="module")
def model():
    return stirred_model()


@pytest.fixture
def frames():
    return drive(size=SIZE)


def last(model, frames, settings=SETTINGS):
    *_, scene = map(SceneTracker(model, settings).reconstruct, frames)
    return scene


def stands_alone(model, scene, frame):
    plain = model.reconstruct(frame).gaussians
    return same_gaussians(plain, scene.gaussians[: len(plain)]) and not scene.gaussians.opacities[len(plain) :].any()


def test_a_first_frame_draws_as_the_model_alone_does(model, frames):
    scene = last(model, frames[:1])
    assert stands_alone(model, scene, frames[0])
    cameras = frames[2].cameras(*SIZE)
    assert torch.equal(
        render(scene.gaussians, cameras).rgb, render(model.reconstruct(frames[0]).gaussians, cameras).rgb
    )


def test_the_budget_and_the_state_do_not_grow(model, frames):
    tracker, count, sizes = SceneTracker(model, SETTINGS), len(model.reconstruct(frames[0]).gaussians), []
    for frame in frames:
        gaussians = tracker.reconstruct(frame).gaussians
        assert len(gaussians) == count + 2000 and (gaussians.source[count:] == GaussianSource.MEMORY).all()
        assert all(values.isfinite().all() for values in vars(gaussians).values()) and (gaussians.scales > 0).all()
        sizes.append(map_tensors(lambda values: values.shape, tracker._past))
    assert len(set(sizes)) == 1 and gaussians.opacities[count:].any()


def jumped(frame, xyz=(0, 0, 0), yaw=0.0):
    return replace(frame, vehicle_to_world=frame.vehicle_to_world @ make_pose(rotation_from_rpy(0, 0, yaw), xyz))


BREAKS = {
    "no pose": lambda frame: replace(frame, vehicle_to_world=None),
    "new place": lambda frame: replace(frame, place="elsewhere"),
    "time gap": lambda frame: replace(frame, stamp_ns=frame.stamp_ns + 2 * 10**9),
    "time runs back": lambda frame: replace(frame, stamp_ns=frame.stamp_ns - 10**9),
    "relocalised": lambda frame: jumped(frame, (0, 1, 0)),
    "teleported": lambda frame: replace(jumped(frame, (40, 0, 0)), stamp_ns=None),
    "spun": lambda frame: jumped(frame, yaw=1.0),
}


@pytest.mark.parametrize("name", BREAKS)
def test_a_break_in_the_drive_clears_everything(model, frames, name):
    broken = BREAKS[name](frames[3])
    assert stands_alone(model, last(model, [*frames[:3], broken]), broken)


def test_dropped_frames_are_no_break(model, frames):
    assert not stands_alone(model, last(model, [frames[0], frames[1], frames[4]]), frames[4])


def test_each_part_can_be_turned_off(model, frames):
    plain = model.reconstruct(frames[-1])
    assert same_gaussians(last(model, frames, TemporalSettings(enabled=False)).gaussians, plain.gaussians)
    only_memory = last(model, frames, TemporalSettings(parallax=False, soiling=False, memory=500))
    assert torch.equal(only_memory.depth, plain.depth) and only_memory.soiled is None
    assert only_memory.gaussians.opacities[-500:].any()
    no_memory = last(model, frames, TemporalSettings(memory=0))
    assert len(no_memory.gaussians) == len(plain.gaussians) and not torch.equal(no_memory.depth, plain.depth)


def test_cameras_may_go_come_back_and_change_places(model, frames):
    orders = [(0, 1, 2), (2, 0, 1), (1,), (0, 2), (2, 1, 0)]
    changing = [replace(f, views=tuple(f.views[i] for i in order)) for f, order in zip(frames, orders, strict=True)]
    for scene in map(SceneTracker(model, SETTINGS).reconstruct, changing):
        assert all(values.isfinite().all() for values in vars(scene.gaussians).values())
    turned = last(model, [replace(frames[0], views=frames[0].views[::-1]), frames[1]])
    torch.testing.assert_close(turned.depth, last(model, frames[:2]).depth, rtol=0.02, atol=0)


def test_a_frame_that_fails_leaves_no_trace(model, frames):
    data = EncodedPicture.from_bytes(b"\xff\xd8\xff not a picture", "camera")
    tracker = SceneTracker(model, SETTINGS)
    tracker.reconstruct(frames[0])
    with pytest.raises(InputError):
        tracker.reconstruct(replace(frames[1], views=(replace(frames[1].views[0], picture=data),)))
    tracker.warm_up(2)
    assert same_gaussians(tracker.reconstruct(frames[1]).gaussians, last(model, frames[:2]).gaussians)


def test_a_step_never_asks_the_host_or_makes_a_tensor_elsewhere(frames):
    # A meta tensor has no values to read, and does not mix with a CPU tensor.
    model = stirred_model().to("meta")
    step, images = Step(model, SETTINGS), model.inputs_of(frames[0])
    given = StepInput(images, torch.ones(3, 1, SIZE[0] // 2, SIZE[1] // 2), None, torch.eye(4), torch.tensor(0.1))
    given = map_tensors(lambda values: values.to("meta"), given)
    with torch.no_grad():
        assert step(replace(given, past=step(given).past)).scene.soiled.is_meta


@pytest.mark.gpu
def test_the_gpu_follows_a_drive_as_the_cpu_does(model, frames):
    points = np.random.default_rng(0).uniform((-20, -20, 0), (20, 20, 1), (2000, 3)).astype(np.float32)
    frames, settings = [replace(frame, lidar=points) for frame in frames], TemporalSettings(memory=2000, lidar=True)
    ours, theirs = last(stirred_model().cuda(), frames, settings).to("cpu"), last(model, frames, settings)
    assert (ours.depth / theirs.depth).log().abs().median() < 0.03
    used = [int((scene.gaussians.opacities[-2000:] > 0).sum()) for scene in (ours, theirs)]
    assert used[0] == pytest.approx(used[1], rel=0.25) and used[1] > 0
