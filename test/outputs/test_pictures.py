import threading

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from focusgs_core.geometry import Gaussians
from focusgs_core.geometry.poses import make_pose, rotation_from_rpy
from focusgs_core.outputs.enlarging import widened
from focusgs_core.outputs.frame_files import CameraRecord, FrameRecord, file_stems
from focusgs_core.outputs.images import contact_sheet, depth_codes
from focusgs_core.outputs.overlap import background_jobs, map_ahead
from focusgs_core.outputs.video import Drive
from focusgs_core.outputs.views import ViewSettings, render_cameras
from focusgs_core.ranks import Rank
from focusgs_core.render import render


def test_views_of_mixed_sizes_see_a_point_where_a_pinhole_does():
    one = torch.ones(1, 3)
    ball = Gaussians(torch.tensor([[10.0, 2, 1]]), torch.eye(4)[:1], one * 0.1, one[:, 0], one, torch.zeros(1).byte())
    square = {"fov": np.pi / 2, "width": 101, "height": 101}
    views = {
        "ahead": ViewSettings(xyz=(0, 0, 0), **square),
        "small": ViewSettings(xyz=(0, 2, 1), width=31, height=21),
        "turned left": ViewSettings(xyz=(9, -3, 1), rpy=(0, 0, np.pi / 2), **square),
        "looking down": ViewSettings(xyz=(9, 2, 6), rpy=(0, np.pi / 2, 0), **square),
    }
    drawn = render_cameras(ball, {name: view.camera() for name, view in views.items()})
    peaks = [divmod(int(view.alpha.argmax()), view.alpha.shape[2]) for view in drawn.values()]
    assert list(drawn) == list(views) and peaks == [(45, 40), (10, 15), (50, 60), (40, 50)]


def test_a_widened_wall_stays_as_opaque_at_four_times_the_size():
    view = ViewSettings(width=40, height=24)
    means = view.camera().unproject(torch.full((1, 24, 40), 10.0))[0].flatten(1).T
    one = torch.ones(len(means), 3)
    wall = Gaussians(means, torch.eye(4)[:1].repeat(len(means), 1), one * 0.05, one[:, 0], one, one[:, 0].byte())
    pose = view.camera_to_vehicle.tolist()
    inputs = [CameraRecord(name="", file_stem="", height=24, width=40, K=view.K.tolist(), camera_to_vehicle=pose)]
    large = view.camera().resized(96, 160)
    assert widened(wall, inputs, view.K[0, 0]) is wall
    assert render(wall, large).alpha.mean() < 0.4
    assert render(widened(wall, inputs, 4 * view.K[0, 0]), large).alpha[0, 8:-8, 8:-8].min() > 0.85


def test_depth_codes():
    depth = torch.tensor([torch.nan, 0, 1.5, 255, 300, torch.inf])
    assert depth_codes(depth).tolist() == [0, 0, 384, 65280, 65535, 65535]


def test_contact_sheet_fits_pictures_of_any_shape():
    white = [np.full((*shape, 3), 255, np.uint8) for shape in [(50, 100), (900, 10), (1, 5000)]]
    sheet = contact_sheet([[("é", white[0])], [], [("tall", white[1]), ("wide", white[2])]])
    assert sheet.shape == (400, 800, 3) and sheet[100, 200].all() and sheet[300, 0].all() and not sheet[100, 600].any()


@settings(deadline=None, derandomize=True)
@given(st.sets(st.text("aA./\\ _-é\0:", max_size=4) | st.text(min_size=60, max_size=300), max_size=8))
def test_file_stems_are_plain_and_distinct(names):
    stems = file_stems(names)
    assert len({stem.lower() for stem in stems}) == len(names)
    assert all(
        stem.isascii() and stem[0] not in ".-" and len(stem) < 100 and not set(stem) & set("/\\:\0") for stem in stems
    )


def test_ordinary_camera_names_are_kept():
    assert file_stems(["CAM_FRONT", "rear-left"]) == ["CAM_FRONT", "rear-left"]


def record(stamp_s, x, yaw=0.0, place=None):
    pose = make_pose(rotation_from_rpy(0, 0, yaw), (x, 0, 0)).tolist()
    return FrameRecord(input_checksum="", stamp_ns=int(stamp_s * 1e9), vehicle_to_world=pose, place=place)


def test_a_drive_moves_smoothly_across_frames_and_cuts_at_gaps():
    records = [record(0, 0), record(1, 10, yaw=0.4), record(60, 500), record(60.5, 0, place="elsewhere")]
    drive = Drive(records)
    assert drive.duration_s == 2
    for time_s, index in [(0, 0), (0.25, 0), (0.75, 1), (1, 1)]:
        nearest, pose = drive.at(time_s)
        assert nearest == index
        expected = record(0, 10 * time_s, yaw=0.4 * time_s).vehicle_to_world
        np.testing.assert_allclose(records[index].vehicle_to_world @ pose, expected, atol=1e-9)
    for time_s, index in [(1.2, 1), (1.3, 2), (2, 3)]:
        assert drive.at(time_s)[0] == index and np.allclose(drive.at(time_s)[1], np.eye(4))


def test_reading_ahead_overlaps_and_keeps_results_before_an_error():
    started = [threading.Event() for _ in range(3)]

    def items():
        yield from range(3)
        raise OSError("cut off")

    results = map_ahead(lambda item: started[item].set() or item, items(), threads=1)
    assert next(results) == 0 and started[1].wait(30) and not started[2].is_set()
    assert [next(results), next(results)] == [1, 2]
    with pytest.raises(OSError, match="cut off"):
        next(results)


def test_the_error_of_the_last_background_job_is_raised():
    with pytest.raises(ZeroDivisionError), background_jobs(2) as start:
        start(lambda: 1 / 0)


@pytest.mark.parametrize(
    ("environment", "rank"),
    [
        ({"RANK": 5, "WORLD_SIZE": 8, "LOCAL_RANK": 1, "SLURM_PROCID": 1}, Rank(5, 8, 1)),
        ({"SLURM_PROCID": 2, "SLURM_STEP_NUM_TASKS": 4, "SLURM_LOCALID": 0}, Rank(2, 4, 0)),
        ({"SLURM_PROCID": 0, "SLURM_NTASKS": 4, "SLURM_LOCALID": 0}, Rank()),  # sbatch without srun
    ],
)
def test_ranks(monkeypatch, environment, rank):
    monkeypatch.setattr("os.environ", {name: str(value) for name, value in environment.items()})
    assert Rank.from_environment() == rank
