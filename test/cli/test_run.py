import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from filelock import FileLock

import focusgs_core as fgs
from focusgs_core.cli import run as run_command
from focusgs_core.model import FocusGS, build_model, load_config, save_model
from focusgs_core.outputs import exposure
from focusgs_core.outputs.views import DEFAULT_VIEWS, render_views


def files(folder):
    """Each visible file with what tells it from a rewritten one."""
    found = (path for path in folder.rglob("*") if path.is_file() and ".locks" not in path.parts)
    return {str(path.relative_to(folder)): (path.stat().st_mtime_ns, path.read_bytes()) for path in found}


def summary(out):
    return json.loads((out / "summary.json").read_text())


def png(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)


@pytest.fixture
def reconstructed(monkeypatch):
    """The stamps, in seconds, of the frames that reach the model."""
    stamps, original = [], FocusGS.inputs_of
    monkeypatch.setattr(
        FocusGS, "inputs_of", lambda model, frame: stamps.append(frame.stamp_ns / 1e9) or original(model, frame)
    )
    return stamps


def test_run_writes_what_the_python_api_gives(run, clip, out, tiny_model, caplog):
    assert run().code == 0
    *_, scene = map(fgs.SceneTracker(fgs.load_model(tiny_model, "cpu")).reconstruct, fgs.open_source(clip))
    folder, stored = out / "000002", fgs.load_gaussians(out / "000002/gaussians.ply")
    assert torch.equal(stored.means, scene.gaussians.means) and torch.equal(stored.source, scene.gaussians.source)
    assert np.array_equal(png(folder / "ambiguity/back.png"), scene.ambiguity[1] * 255)
    np.testing.assert_allclose(png(folder / "depth/back.png") / 256, scene.sensor_depth()[1].clamp(max=256), atol=0.004)
    assert np.abs(png(folder / "images/back.jpg").astype(int) - (70, 70, 220)).max() <= 3
    view = render_views(scene, {"left": DEFAULT_VIEWS["left"].camera()}, match_exposure=False)["left"]
    np.testing.assert_allclose(png(folder / "views/left/image.png")[..., ::-1] / 255, view.rgb[0], atol=0.003)
    np.testing.assert_allclose(png(folder / "views/left/seen.png") / 255, view.seen[0], atol=0.003)
    assert png(folder / "sheet.jpg").shape == (4 * 233, 3 * 400, 3)
    assert {*json.loads((folder / "frame.json").read_text())["files"], "frame.json"} == set(files(folder))
    assert summary(out)["frames"] == 3 and summary(out)["mean_gaussians"] == len(stored)
    assert "for the 2 to come" in caplog.text


def test_only_the_chosen_outputs_are_written(run, out):
    assert run("--outputs", "spz", "depth", "--max-frames", 1).code == 0
    frame = {f"000000/{name}" for name in ("frame.json", "gaussians.spz", "depth/front.png", "depth/back.png")}
    assert set(files(out)) == frame | {"run.json", "summary.json"}


def test_an_interrupted_run_resumes(run, out, reconstructed, monkeypatch):
    def interrupt_at_the_last_frame(model, frame, counted=FocusGS.inputs_of):
        if frame.stamp_ns == 101 * 10**9:
            raise KeyboardInterrupt
        return counted(model, frame)

    with monkeypatch.context() as patch:
        patch.setattr(FocusGS, "inputs_of", interrupt_at_the_last_frame)
        assert run().code == 130
    assert not (out / "summary.json").exists()
    before = files(out)
    (out / ".partial-000002").mkdir()  # as a kill leaves it
    (out / ".partial-000002/gaussians.ply").write_bytes(b"ply")
    assert run().code == 0
    # The finished frames are seen again, for the memory's sake, but not written again.
    assert reconstructed == [100, 100.5, 100, 100.5, 101] and before.items() <= files(out).items()
    assert summary(out)["frames"] == 3 and not list(out.glob(".partial*"))


@pytest.mark.parametrize("change", ["views", "model", "weights", "source", "pictures"])
def test_other_results_are_not_overwritten_unasked(run, clip, out, make_clip, tmp_path, change):
    assert run("--max-frames", 2).code == 0
    before, source = files(out), make_clip(folder="other") if change == "source" else clip
    flags = {"views": ["--views.left.fov", 1], "model": ["--set", "ambiguity.threshold=0.5"]}.get(change, [])
    if change == "weights":
        save_model(build_model(load_config("tiny")), tmp_path / "other model")
        flags = ["--model", tmp_path / "other model"]
    if change == "pictures":
        shutil.copyfile(clip / "2-0.jpg", clip / "0-0.jpg")
    outcome = run(*flags, source=source)
    assert outcome.code == 2 and "--overwrite" in outcome.err and change.replace("pictures", "source") in outcome.err
    assert files(out) == before
    assert run(*flags, "--overwrite", "--max-frames", 1, source=source).code == 0
    assert summary(out)["frames"] == 1 and not (out / "000001").exists()


def test_a_source_that_has_shrunk_is_noticed(run, clip):
    assert run().code == run("--max-frames", 1).code == 0
    (clip / "clip.json").write_text(json.dumps({"frames": json.loads((clip / "clip.json").read_text())["frames"][:2]}))
    assert "fewer frames" in run().err


@pytest.mark.parametrize("name", ["summary.json", "run.json", "000000/gaussians.ply", "000007"])
def test_files_of_others_with_our_names_are_never_replaced(run, out, name):
    (out / name).parent.mkdir(parents=True)
    (out / name).write_text("{}")
    before = files(out)
    outcome = run("--overwrite")
    assert outcome.code == 2 and name.split("/")[0] in outcome.err and files(out) == before


def test_overwrite_removes_only_our_files(run, out, tmp_path):
    (tmp_path / "rig.yaml").write_text("top: {width: 32, height: 32}")
    assert run("--rig", tmp_path / "rig.yaml", "--video.path", "chase", "--video.seconds", 0.1).code == 0
    mine = ["notes.txt", "rig/notes.txt", "000001/depth/mine.png"]
    for name in mine:
        (out / name).write_text("mine")
    before = files(out)
    outcome = run("--overwrite")
    assert outcome.code == 2 and "mine.png" in outcome.err and files(out) == before
    (out / mine.pop()).unlink()
    assert run("--overwrite", "--max-frames", 1, "--outputs").code == 0
    assert set(files(out)) == {*mine, "run.json", "summary.json", "000000/frame.json"}


def test_bad_input_is_named_and_loses_nothing(run, clip, out, tmp_path):
    assert run().code == 0
    before = files(out)
    (tmp_path / "empty").mkdir()
    (clip / "0-1.jpg").write_bytes((clip / "0-1.jpg").read_bytes()[:-100])
    for source, flags, cause in [
        (tmp_path / "missing", [], "missing does not exist"),
        (tmp_path / "empty", [], "not a source"),
        (clip, [], "0-1.jpg"),
        (clip, ["--model", tmp_path / "empty"], "no checkpoint"),
        (clip, ["--set", "ambiguity.treshold=1"], "did you mean 'threshold'"),
        (clip, ["--set", "threshold"], "KEY=VALUE"),
        (clip, ["--max-frames", 0], "max_frames"),
        (clip, ["--video.path", "spiral"], "lane-change"),
        (clip, ["--video.path", "orbit", "--outputs", "depth"], "add ply"),
        (clip, ["--rig", "missing.yaml"], "missing.yaml"),
    ]:
        outcome = run("--overwrite", *flags, source=source)
        assert outcome.code == 2 and cause in outcome.err, outcome.err
        assert files(out) == before


def test_a_corrupt_image_stops_a_clip_after_the_frames_before_it(run, clip, out):
    (clip / "2-0.jpg").write_bytes(b"not a picture")
    outcome = run()
    assert outcome.code == 2 and "2-0.jpg" in outcome.err
    assert (out / "000001/gaussians.ply").exists() and not (out / "summary.json").exists()


def test_a_run_that_cannot_fit_is_refused(run, out, monkeypatch):
    usage = shutil.disk_usage(out.parent)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=1000))
    outcome = run()
    assert outcome.code == 2 and "1.0 kB free" in outcome.err and not (out / "000001").exists()


def test_two_runs_do_not_share_a_folder(run, out):
    with FileLock(out / ".locks/rank-0"):
        outcome = run()
    assert outcome.code == 2 and "another run is writing" in outcome.err


def test_camera_names_stay_inside_the_folder(run, make_clip, out, tmp_path):
    names = ["../../../escaped", f"{tmp_path}/absolute", "a/b", "a_b", "A_B", "..", "x" * 300]
    source = make_clip(names, "odd names")
    before = set(tmp_path.iterdir())
    assert run("--max-frames", 1, "--rig", source, source=source).code == 0
    assert set(tmp_path.iterdir()) == before | {out} and summary(out)["cameras"] == names
    assert len({path.name.lower() for path in (out / "000000/depth").iterdir()}) == len(names)
    assert fgs.open_source(out / "rig")[0].names == tuple(names)


def test_flags_are_laid_over_a_config_as_windows_saves_it(run, out, tmp_path):
    config = tmp_path / "ma config é.yaml"
    text = "max_frames: 1\noutputs: [views]\naxes: viewer\nviews:\n  roof: {xyz: [0, 0, 5], width: 64, height: 48}\n"
    config.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert run("--config", config, "--views.roof.width", 80, "--axes", "vehicle").code == 0
    assert [path.name for path in (out / "000000/views").iterdir()] == ["roof"] and summary(out)["frames"] == 1
    assert png(out / "000000/views/roof/image.png").shape == (48, 80, 3)
    assert json.loads((out / "000000/frame.json").read_text())["axes"] == "vehicle"
    config.write_text("ingest: {base_fram: car}")
    outcome = run("--config", config)
    assert outcome.code == 2 and "did you mean 'base_frame'" in outcome.err


def test_ranks_split_the_frames_and_the_last_one_finishes(run, out, reconstructed, monkeypatch):
    assert run("--outputs", "depth").code == 0
    reconstructed.clear()
    for index, stamps in [(1, [100.5]), (3, [100.5]), (0, [100.5, 100]), (2, [100.5, 100, 101])]:
        for name, value in {"SLURM_PROCID": index, "SLURM_STEP_NUM_TASKS": 4, "SLURM_LOCALID": 0}.items():
            monkeypatch.setenv(name, str(value))
        assert run("--overwrite", "--temporal.no-enabled").code == 0
        assert reconstructed == stamps and (out / "summary.json").exists() == (index == 2)
    assert len(list(out.glob("*/gaussians.ply"))) == summary(out)["frames"] == 3


def test_under_torchrun(clip, out, tiny_model, unused_port):
    launch = ["torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={unused_port}"]
    command = ["focusgs_core", "run", clip, "--out", out, "--model", tiny_model, "--outputs", "ply"]
    subprocess.run([sys.executable, "-m", *launch, "-m", "--", *command], check=True)
    assert summary(out)["frames"] == 3 and len(list(out.glob(".locks/rank-*"))) == 2


@pytest.mark.parametrize("allocate", [np.empty, torch.empty])
def test_running_out_of_memory_is_named_and_the_run_can_go_on(run, out, monkeypatch, allocate):
    with monkeypatch.context() as patch:
        patch.setattr(FocusGS, "forward", lambda *_: allocate(2**55))
        result = run()
    assert result.code == 2 and "out of memory" in result.err
    assert run().code == 0 and (out / "000002").is_dir()


def test_matching_exposure_changes_every_drawn_picture_and_not_the_gaussians(run, clip, out, monkeypatch):
    for module in (exposure, run_command):
        monkeypatch.setattr(module, "exposure_gains", lambda scene: torch.full((len(scene.cameras), 3), 2.5))
    clouds, brightness = [], []
    for flags in ((), ("--match-exposure", "--overwrite")):
        assert run("--rig", clip, "--video.path", "chase", *flags).code == 0
        clouds.append((out / "000000/gaussians.ply").read_bytes())
        video = cv2.VideoCapture(str(out / "video-chase.mp4")).read()[1]
        pictures = png(out / "000000/views/chase/image.png"), png(out / "rig/cameras/front/000000.jpg"), video
        brightness.append(np.array([picture.mean() for picture in pictures]))
    assert clouds[0] == clouds[1] and (brightness[1] > brightness[0] + 1).all()
