"""`focusgs bench` on a tiny model. What is checked is what it measures and reports, never how fast."""

import json
import sys
import time
from itertools import islice, pairwise

import pytest
import torch

from focusgs_core.bench import inference, inputs, machine, peaks, processes, rendering, scaling, workload
from focusgs_core.bench.figures import Timer
from focusgs_core.bench.rows import DEFAULT_ROWS, ROWS
from focusgs_core.cli.main import main
from focusgs_core.model import load_config
from focusgs_core.model.temporal.continuity import moment_of, motion_between
from focusgs_core.sources import open_source
from focusgs_core.sources.street import StreetSource

BASELINE = """
import pathlib
Splats = lambda *parts: parts
def render(splats, world_to_camera, K, height, width):
    with pathlib.Path(__file__).with_suffix(".log").open("a") as log:
        print(len(splats[0]), world_to_camera.shape, K.shape, height, width, file=log)
"""


@pytest.fixture
def bench(tiny_model, tmp_path, monkeypatch):
    """Gives the exit status and the rows. R is taken as one second."""
    monkeypatch.delenv("FOCUSGS_DATA", raising=False)
    monkeypatch.setattr(workload.Workload, "yardstick_ms", 1000.0)
    monkeypatch.setattr(workload, "FULL_SIZE", (112, 192))
    monkeypatch.setattr(rendering, "_MANY", 100_000)
    monkeypatch.setattr(inference, "_SPARSE_QUERIES", 2000)
    monkeypatch.setattr(processes, "_RUN_FRAMES", 6)
    monkeypatch.setattr(scaling, "_GROWTH", 2)
    monkeypatch.setitem(peaks._SIDES, "cpu", 128)
    monkeypatch.setattr(machine, "_COPIED_BYTES", 2**20)

    def run(*words):
        out = tmp_path / "bench.json"
        flags = ["--model", tiny_model, "--device", "cpu", "--seconds", 0, "--out", out]
        status = main(["bench", *map(str, [*flags, *words])])
        return status, json.loads(out.read_bytes())["rows"] if out.is_file() else None

    return run


@pytest.mark.parametrize("row", [row for row in ROWS if "paper" not in row])
def test_each_row_runs_alone(bench, row, capsys):
    status, rows = bench("--rows", row)
    assert (status, list(rows), rows[row]["error"]) == (0, [row], None)
    figures = rows[row]["figures"]
    assert figures and all(figure["value"] > 0 for figure in figures)
    assert all(figure["ratios"]["R"] == figure["value"] / 1000 for figure in figures if "R" in figure["ratios"])
    assert row in capsys.readouterr().out


def test_the_rows_for_a_gpu_need_no_rosbags(bench, monkeypatch):
    for name in ["rosbags", *(name for name in sys.modules if name.startswith("rosbags."))]:
        monkeypatch.setitem(sys.modules, name, None)
    status, rows = bench("--rows", *(row for row in DEFAULT_ROWS["cuda"] if "paper" not in row))
    assert status == 0 and len(rows["messages"]["figures"]) == 1


def test_the_baseline_draws_the_same_views(bench, tmp_path):
    (tmp_path / "baseline.py").write_text(BASELINE)
    _, rows = bench("--baseline", tmp_path / "baseline.py", "--rows", "render")
    forward = rows["render"]["figures"][0]
    count = forward["name"].split()[0].replace(",", "")
    assert (tmp_path / "baseline.log").read_text().splitlines() == [f"{count} (4, 4) (3, 3) 56 96"] * 6 * 4
    assert list(forward["ratios"]) == ["x as fast as the baseline"]


def test_a_row_that_cannot_run_is_named_and_the_others_are_kept(bench, tmp_path, capsys):
    (tmp_path / "empty.py").touch()
    status, rows = bench("--baseline", tmp_path / "empty.py", "--rows", "render", "reconstruct")
    assert status == 2 and "is no baseline" in rows["render"]["error"] and rows["reconstruct"]["figures"]
    assert "could not finish the row render" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--rows", "rendr"], "no row 'rendr'"),
        (["no-such-drive"], "does not exist"),
        (["--baseline", "missing.py"], "is not a file"),
        (["--device", "cuda:99"], "cuda:99 was asked for"),
    ],
)
def test_bad_arguments_are_refused_before_any_work(bench, capsys, words, message):
    assert bench(*words) == (2, None)
    assert message in capsys.readouterr().err


def test_earlier_results_are_replaced_only_when_asked(bench):
    _, first = bench("--rows", "reconstruct")
    assert bench("--rows", "frame") == (2, first)
    assert list(bench("--overwrite", "--rows", "frame")[1]) == ["frame"]


def test_the_timer_leaves_out_the_first_call_and_waits_for_the_gpu(monkeypatch):
    clock, pending, durations = [0.0], [], iter([9.0, 0.001, 0.005, 0.002])

    def synchronize(_):
        clock[0] += pending.pop() if pending else 0

    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(torch.cuda, "synchronize", synchronize)
    times = Timer(torch.device("cuda"), seconds=0).calls(lambda: pending.append(next(durations)))
    assert times.tolist() == pytest.approx([1, 5, 2])


def test_a_looped_clip_holds_the_frames_again_and_again(tmp_path):
    frames = [inputs.as_jpegs(frame) for frame in StreetSource(frames=2, size=(32, 48))]
    clip = list(open_source(inputs.write_looped_clip(frames, 5, tmp_path / "clip")))
    pictures = [[view.picture.data for view in frame.views] for frame in clip]
    assert pictures == [[view.picture.data for view in frames[n].views] for n in (0, 1, 0, 1, 0)]
    assert [frame.stamp_ns - clip[0].stamp_ns for frame in clip] == [n * 500_000_000 for n in range(5)]


def test_a_looped_drive_never_loses_its_past():
    frames = inputs.looped_drive(list(StreetSource(frames=2, size=(32, 48))))
    motion = None
    for before, now in pairwise(map(moment_of, islice(frames, 6))):
        motion = motion_between(before, now, motion)
        assert motion is not None


def test_the_count_of_arithmetic_holds_the_backbones_closed_form():
    frame = StreetSource(frames=1, size=(32, 48))[0]
    configs = (load_config("onboard", {"prior": {"network": {"backbone_layers": [n]}}}) for n in (1, 2))
    one, two = (peaks.flop_of(config, frame) for config in configs)
    tokens, channels = 1 + 12 * 21, 384
    assert two - one == len(frame.views) * tokens * (24 * channels**2 + 4 * tokens * channels)


@pytest.mark.gpu
@pytest.mark.timeout(900)
def test_a_gpu_frame_has_a_percentile_and_a_peak_memory(bench, monkeypatch):
    monkeypatch.setattr(inference, "_PERCENTILE_CALLS", 10)
    status, rows = bench("--device", "cuda", "--rows", "frame")
    assert status == 0
    assert [figure["unit"] for figure in rows["frame"]["figures"]] == ["ms", "ms", "GB"] * 2
