import json

import cv2
import numpy as np
import pytest

import focusgs_core as fgs
from focusgs_core.geometry.poses import camera_pose
from focusgs_core.outputs.camera_paths import NAMED_PATHS
from focusgs_core.outputs.enlarging import widened
from focusgs_core.outputs.frame_files import read_record

SMALL = ["--video.width", 96, "--video.height", 56]


def read_video(path):
    capture = cv2.VideoCapture(str(path))
    return np.array(list(iter_pictures(capture)), int), capture.get(cv2.CAP_PROP_FPS)


def iter_pictures(capture):
    while (picture := capture.read()[1]) is not None:
        yield picture


def test_videos_are_added_to_a_finished_run(run, out):
    assert run().code == 0
    written = (out / "000000/gaussians.ply").stat().st_mtime_ns
    for name in NAMED_PATHS:
        outcome = run("--video.path", name, "--video.fps", 8, "--video.seconds", 1, *SMALL)
        assert outcome.code == 0 and f"video-{name}.mp4" in outcome.out
        pictures, fps = read_video(out / f"video-{name}.mp4")
        assert pictures.shape == (8, 56, 96, 3) and fps == 8
        assert pictures[..., 2].mean() > pictures[..., 0].mean() + 20  # the clip is red
    data = (out / "video-orbit.mp4").read_bytes()
    assert 0 < data.index(b"moov") < data.index(b"avcC") < data.index(b"mdat")
    assert (out / "000000/gaussians.ply").stat().st_mtime_ns == written


@pytest.mark.parametrize("storage", [[], ["--outputs", "spz", "--axes", "viewer"]])
def test_a_video_along_poses_from_a_file_shows_what_render_does(run, clip, out, tiny_model, tmp_path, storage):
    poses = [camera_pose((1, 0, 2), pitch=0.2), camera_pose((0, 1, 2), yaw=2), camera_pose((0, 0, 2), yaw=3)]
    entries = [{"xyz": [1, 0, 2], "rpy": [0, 0.2, 0]}, *({"camera_to_vehicle": pose.tolist()} for pose in poses[1:])]
    (tmp_path / "my path.json").write_text(json.dumps(entries, indent="\t"))
    assert run("--video.path", tmp_path / "my path.json", "--video.fov", np.pi / 2, *SMALL, *storage).code == 0
    model, K = fgs.load_model(tiny_model, "cpu"), np.array([[48, 0, 47.5], [0, 48, 27.5], [0, 0, 1]])
    for picture, frame, pose in zip(
        read_video(out / "video-my path.mp4")[0], fgs.open_source(clip), poses, strict=True
    ):
        expected = fgs.render(model.reconstruct(frame).gaussians, fgs.Cameras.from_arrays([K], [pose], 56, 96)).rgb[0]
        assert np.abs(picture[..., ::-1] - expected.numpy() * 255).mean() < 4


@pytest.mark.parametrize(
    ("text", "cause"),
    [("[]", "list of poses"), ("[{xzy: [0, 0, 1]}]", "did you mean 'xyz'"), ("[{camera_to_vehicle: [[1]]}]", "4x4")],
)
def test_a_bad_pose_file_is_refused_before_the_run(run, out, tmp_path, text, cause):
    (tmp_path / "path.yaml").write_text(text)
    outcome = run("--video.path", tmp_path / "path.yaml")
    assert outcome.code == 2 and cause in outcome.err and not out.exists()


def test_someone_elses_video_is_not_replaced(run, out):
    out.mkdir()
    (out / "video-chase.mp4").write_text("mine")
    assert run("--video.path", "chase", "--overwrite").code == 2
    assert (out / "video-chase.mp4").read_text() == "mine"


def test_a_drive_is_drawn_for_another_rig(run, out, tmp_path):
    (tmp_path / "rig.yaml").write_text(
        "narrow: {xyz: [1, 0, 1.6], fov: 0.5, width: 60, height: 40}\n"
        "side: {xyz: [1, 0, 1.6], rpy: [0, 0, 1.57], fov: 0.5, width: 32, height: 48}\n"
    )
    assert run("--rig", tmp_path / "rig.yaml").code == 0
    frames = fgs.open_source(out / "rig", with_depth=True)
    assert [frame.stamp_ns / 1e9 for frame in frames] == [100, 100.5, 101]
    assert frames[2].vehicle_to_world[0, 3] == 2
    narrow, side = frames[2].views
    assert narrow.picture.size == (40, 60) and side.picture.size == (48, 32)
    assert narrow.K[0, 0] == pytest.approx(30 / np.tan(0.25))
    camera = fgs.Cameras.from_arrays([narrow.K], [camera_pose((1, 0, 1.6))], 40, 60)
    stored = widened(
        fgs.load_gaussians(out / "000002/gaussians.ply"), read_record(out / "000002").cameras, narrow.K[0, 0]
    )
    expected = fgs.render(stored, camera).depth[0]
    np.testing.assert_allclose(narrow.depth, np.where(expected < 256, expected, np.inf), atol=0.004)
    assert narrow.image[..., 0].mean() > narrow.image[..., 2].mean() + 50
    seen = {name: cv2.imread(str(out / f"rig/cameras/{name}/000002.seen.png")).mean() for name in ("narrow", "side")}
    assert seen["narrow"] > 100 and seen["side"] < 5
