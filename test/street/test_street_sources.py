from random import Random

import numpy as np
import pytest
import torch

from focusgs_core.errors import InputError
from focusgs_core.geometry import PosedImages
from focusgs_core.sources.street import StreetSource, random_rig, street_sample


def reprojected(source, target):
    """Over the source's points that fall in the target: the target's depth over theirs, and the colour difference."""
    is_near = (source.depth > 0) & (source.depth < 40)
    points = source.cameras.unproject(source.depth).permute(1, 0, 2, 3)[:, is_near]
    pixel, depth = target.cameras.project(points)
    x, y = pixel.round().long().unbind(1)
    inside = (depth > 0.5) & (x >= 0) & (x < target.cameras.width) & (y >= 0) & (y < target.cameras.height)
    camera, point = inside.nonzero().T
    there = camera, y[inside], x[inside]
    valid = target.valid[there]
    difference = (target.rgb[there] - source.rgb[is_near][point]).abs().mean(1)
    return (target.depth[there] / depth[inside])[valid], difference[valid]


def test_a_seed_gives_one_sample_and_its_inputs_do_not_depend_on_the_novel_views():
    first, again, other = (street_sample(seed, 28, 48, 2, 2) for seed in (1, 1, 2))
    alone = street_sample(1, 28, 48, 2, novel_views=0)
    assert alone.novel is None and len(first.inputs) == len(first.novel) == 2
    for a, b in ((first.inputs, again.inputs), (first.novel, again.novel), (first.inputs, alone.inputs)):
        assert torch.equal(a.pixels, b.pixels) and torch.equal(a.depth, b.depth)
        assert torch.equal(a.cameras.camera_to_vehicle, b.cameras.camera_to_vehicle)
    assert not torch.equal(first.inputs.pixels, other.inputs.pixels)


@pytest.mark.parametrize("seed", range(4))
def test_novel_views_agree_with_the_inputs(seed):
    sample = street_sample(seed, 112, 200, cameras=3, novel_views=3)
    ratio, _ = reprojected(sample.inputs, sample.novel)
    assert len(ratio) > 5000
    assert (ratio - 1).abs().median() < 0.01
    assert (ratio > 1.1).float().mean() < 0.06  # a point may be hidden, but is seen through only at an edge


def test_samples_have_sky_and_masks_and_no_camera_touches_anything():
    samples = [street_sample(seed, 14, 24, novel_views=4) for seed in range(25)]
    for views in (part for sample in samples for part in (sample.inputs, sample.novel)):
        assert not views.depth.isnan().any()
        assert views.depth[views.valid].min() > 0.2 and (views.depth[~views.valid] == 0).all()
        assert views.valid[:, :8].all() and views.depth[:, -1].isfinite().all()
    assert 0.05 < np.mean([sample.inputs.depth.isinf().float().mean() for sample in samples]) < 0.4
    assert 2 < sum(not sample.inputs.valid.all() for sample in samples) < 20


@pytest.mark.parametrize("count", [1, 2, 3, 6, 12, 32])
def test_random_rigs_stay_in_range(count):
    for seed in range(20):
        rig = random_rig(Random(seed), count)
        assert len({camera.name for camera in rig}) == count
        for camera in rig:
            assert 1.2 <= camera.camera_to_vehicle[2, 3] <= 2.3
            assert 44.9 < np.degrees(2 * np.arctan(200 / camera.K(224, 400)[0, 0])) < 120.1


def test_a_drive_agrees_with_itself_through_its_poses():
    source = StreetSource(frames=3, size=(84, 150))
    first, second = source[:2]
    assert second.stamp_ns - first.stamp_ns == 200_000_000 and first.place == second.place
    motion = np.linalg.inv(first.vehicle_to_world) @ second.vehicle_to_world
    assert motion[0, 3] == pytest.approx(1.6, abs=0.15)
    before, after = (PosedImages.from_frame(frame, 84, 150, with_depth=True) for frame in (first, second))
    after = PosedImages(after.pixels, after.valid, after.cameras.moved(motion), after.depth)
    ratio, difference = reprojected(before, after)
    assert (ratio - 1).abs().median() < 0.015 and difference.median() < 0.025


def test_a_drive_is_a_sequence_that_can_be_read_in_any_order():
    source = StreetSource(3, frames=3, size=(28, 48))
    last = list(source)[2].views[3]
    again = StreetSource(3, frames=3, size=(28, 48))[-1].views[3]
    assert np.array_equal(last.image, again.image) and np.array_equal(last.depth, again.depth)
    assert last.picture.read(14, 20).shape == (14, 20, 3)
    with pytest.raises(IndexError):
        source[3]


@pytest.mark.parametrize("arguments", [{"frames": 0}, {"frames": 10**6}, {"size": (0, 8)}, {"rate_hz": 0}])
def test_impossible_drives_are_refused(arguments):
    with pytest.raises(InputError):
        StreetSource(**arguments)


def test_a_rig_without_cameras_is_refused():
    with pytest.raises(InputError, match="1 to 32 cameras"):
        street_sample(0, 8, 8, cameras=0)
