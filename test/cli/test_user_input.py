"""Mistakes in what users give: each is named, and nothing of theirs is lost."""

import json
import sqlite3

import cv2
import numpy as np
import pytest

import focusgs_core as fgs
from focusgs_core.ingest.calibration_files import read_rig_file
from focusgs_core.ingest.settings import IngestSettings
from focusgs_core.sources.cache import cached_folder


def change_views(clip, change):
    content = json.loads((clip / "clip.json").read_text())
    for frame in content["frames"]:
        frame["views"][0] |= change(frame["views"][0])
    (clip / "clip.json").write_text(json.dumps(content))


def damage_picture(clip):
    noise = np.random.default_rng(0).integers(0, 256, (112, 192, 3), np.uint8)
    data = cv2.imencode(".jpg", noise)[1].tobytes()
    (clip / "0-0.jpg").write_bytes(data[:3000] + data[9000:])


def scaled_intrinsics(factor):
    return lambda clip: change_views(clip, lambda view: {"K": (np.diag([factor, factor, 1]) @ view["K"]).tolist()})


MISTAKES = {
    "does not exist": lambda clip: clip.rename(clip.with_name("gone")),
    "is not a source": lambda clip: (clip / "clip.json").unlink(),
    "the JPEG is corrupt": damage_picture,
    "no calibration": lambda clip: change_views(clip, lambda view: {"K": None}),
    "K must be in pixels": scaled_intrinsics(1 / 192),
    "K seems to be for another size": scaled_intrinsics(4),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_every_way_in_names_a_bad_source(focusgs, clip, out, tiny_model, cause):
    MISTAKES[cause](clip)
    model = ["--model", tiny_model]
    for command in (["run", *model], ["eval", *model, "--no-lpips", "--inputs", 0], ["bag"], ["check"]):
        outcome = focusgs(command[0], clip, "--out", out / command[0], *command[1:])
        assert outcome.code == 2 and cause in outcome.err, (command, outcome.err)
    with pytest.raises(fgs.InputError, match=cause):
        fgs.load_model(tiny_model, "cpu").reconstruct(fgs.open_source(clip)[0])


def test_a_clips_impossible_mount_is_named_once(clip, caplog):
    change_views(clip, lambda view: {"camera_to_vehicle": np.eye(4).tolist()})
    assert len(list(fgs.open_source(clip))) == 3
    assert caplog.text.count("camera front: it looks at the sky") == 1


def test_check_finds_a_picture_that_is_cut_off_late_in_a_clip(focusgs, clip):
    frames = json.loads((clip / "clip.json").read_text())["frames"]
    (clip / "clip.json").write_text(json.dumps({"frames": frames[:1] * 12 + frames[2:]}))
    (clip / "2-1.jpg").write_bytes((clip / "2-1.jpg").read_bytes()[:-20])
    outcome = focusgs("check", clip)
    assert outcome.code == 2 and "2-1.jpg" in outcome.err


def test_cameras_and_masks_apply_to_a_clip_as_to_its_bag(focusgs, clip, out, caplog):
    assert focusgs("bag", clip, "--out", out).code == 0
    settings = IngestSettings(cameras=["back"], camera={"back": {"ignore_bottom": 0.25}})
    for source in (clip, out):
        (view,) = next(iter(fgs.open_source(source, settings))).views
        assert view.name == "back" and view.mask[:84].all() and not view.mask[84:].any()
    assert "not used" not in caplog.text
    with pytest.raises(fgs.InputError, match="no camera rear; its cameras are front, back"):
        fgs.open_source(clip, IngestSettings(cameras=["rear"], camera={"rear": {"axes": "body"}}, stamps="arrival"))[0]
    assert "not used: stamps, camera.rear.axes" in caplog.text


def test_a_calibration_for_no_camera_is_named(focusgs, clip, out, tmp_path):
    assert focusgs("bag", clip, "--out", out).code == 0
    (tmp_path / "rig.yaml").write_text("cameras: {frnt: {xyz: [1, 0, 2]}}")
    (tmp_path / "run.yaml").write_text(f"max_frames: 2\ningest: {{calibration: {tmp_path / 'rig.yaml'}}}")
    assert "the calibration of frnt is not used" in focusgs("check", out, "--config", tmp_path / "run.yaml").out


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cameras:\n  a: {xyz: [1, 0, 2]}\n  a: {xyz: [2, 0, 2]}", "line 3 repeats the key 'a'"),
        ("cameras: {a: {xyz: [1, 0, 2], rpy: [0, 0, 90]}}", "radians, not degrees"),
        ("cameras: {a: {camera_name: 2024-13-45}}", "not valid YAML"),
    ],
)
def test_slips_in_a_yaml_file_are_named(tmp_path, text, cause):
    (tmp_path / "rig.yaml").write_text(text)
    with pytest.raises(fgs.InputError, match=cause):
        read_rig_file(tmp_path / "rig.yaml")


def test_yaml_anchors_are_no_repeats(tmp_path):
    (tmp_path / "rig.yaml").write_text("cameras:\n  a: &a {xyz: [1, 0, 2]}\n  1: {<<: *a, xyz: [3, 0, 2]}")
    assert read_rig_file(tmp_path / "rig.yaml")["1"].mount[0, 3] == 3


def test_a_parameter_file_is_read_as_the_node_reads_it(tmp_path):
    def read(text):
        (tmp_path / "node.yaml").write_text(text)
        return IngestSettings.from_file(tmp_path / "node.yaml")

    dumped = "/focusgs: {ros__parameters: {cameras: [''], cloud_frame: world, use_sim_time: true}}\n"
    assert read(dumped) == IngestSettings()
    shared = "/**: {ros__parameters: {stamps: arrival}}\ncar: {ekf: {ros__parameters: {world_frame: map}}}\n"
    assert read(dumped + shared) == IngestSettings(stamps="arrival")
    assert read("renamed: {ros__parameters: {base_frame: car}}").base_frame == "car"
    with pytest.raises(fgs.InputError, match="did you mean 'calibration'"):
        read("focusgs: {ros__parameters: {calibraton: rig.yaml}}")
    with pytest.raises(fgs.InputError, match="/focusgs and /car/focusgs"):
        read(dumped + "/car/focusgs: {ros__parameters: {base_frame: car}}")


def test_a_tilde_in_a_config_is_the_home_folder(focusgs, clip, tiny_model, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(clip)
    (tmp_path / "run.yaml").write_text("out: ~/results\nmax_frames: 1\noutputs: [depth]")
    assert focusgs("run", clip, "--config=~/run.yaml", "--model", tiny_model).code == 0
    assert (tmp_path / "results/summary.json").exists()


def test_overwriting_a_bag_spares_files_beside_it(focusgs, clip, out):
    assert focusgs("bag", clip, "--out", out).code == 0
    for name in ("calibration.yaml", "another.mcap"):
        (out / name).write_text("mine")
        assert focusgs("bag", clip, "--out", out, "--overwrite").code == 2
        (out / name).unlink()


def test_overwriting_a_run_spares_its_own_source(run, out, tmp_path):
    (tmp_path / "truck.yaml").write_text("front: {width: 32, height: 18}")
    assert run("--max-frames", 1, "--rig", tmp_path / "truck.yaml").code == 0
    assert "among the results" in run("--overwrite", source=out / "rig").err
    assert (out / "rig/clip.json").exists()


def test_a_full_disk_under_a_bag_is_a_message(focusgs, clip, out, monkeypatch):
    def connect(*arguments, real=sqlite3.connect, **options):
        database = real(*arguments, **options)
        database.execute("PRAGMA max_page_count = 7")
        return database

    monkeypatch.setattr(sqlite3, "connect", connect)
    outcome = focusgs("bag", clip, "--out", out)
    assert outcome.code == 2 and "disk is full" in outcome.err and not out.exists()


def test_cached_pictures_are_private_in_a_cache_that_is_not(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "focusgs").mkdir(mode=0o755)
    assert cached_folder("bag", [], None, lambda folder: None).stat().st_mode & 0o077 == 0
