"""Resumed runs, ranks and `eval` use the frames before as one unbroken run does."""

import json

import pytest
from network.rigs import SIZE, stirred_model
from temporal.worlds import drive

from focusgs_core.cli.main import main
from focusgs_core.model import save_model
from focusgs_core.sources.clip_writer import write_clip


@pytest.fixture(scope="module")
def focusgs(tmp_path_factory):
    home = tmp_path_factory.mktemp("drive")
    write_clip(drive(size=SIZE), home / "clip", *SIZE)
    save_model(stirred_model(), home / "model")

    def call(command, out, *flags):
        common = [home / "clip", "--out", out, "--model", home / "model", "--device", "cpu", "--temporal.memory", 500]
        return main([command, *map(str, (*common, *flags))])

    return call


def test_resuming_and_ranks_write_the_same_gaussians(focusgs, tmp_path, monkeypatch):
    def run(name, *flags):
        assert focusgs("run", tmp_path / name, "--outputs", "ply", *flags) == 0
        return [path.read_bytes() for path in sorted((tmp_path / name).glob("*/gaussians.ply"))]

    whole = run("whole")
    assert len(run("resumed", "--max-frames", 3)) == 3 and run("resumed") == whole
    assert run("alone", "--temporal.no-parallax")[-1] != whole[-1]
    for index, count in ((1, 2), (0, 5)):
        for name, value in {"RANK": index, "WORLD_SIZE": 2, "LOCAL_RANK": 0}.items():
            monkeypatch.setenv(name, str(value))
        assert len(split := run("split")) == count
    assert split == whole


def test_eval_with_history_scores_only_later_frames(focusgs, tmp_path):
    def scores(name, *flags):
        assert focusgs("eval", tmp_path / name, "--inputs", 2, "--no-lpips", "--size", *SIZE, *flags) == 0
        return json.loads((tmp_path / name / "metrics.json").read_text())

    usual, alone, helped = scores("usual"), scores("alone", "--history", 0), scores("helped", "--history", 2)
    assert usual["novel"]["views"] == 2 * alone["novel"]["views"] == 2 * helped["novel"]["views"]
    assert helped["gaussians"]["total"] == alone["gaussians"]["total"] + 500 == usual["gaussians"]["total"] + 500
    assert focusgs("eval", tmp_path / "cheat", "--temporal.lidar") == 2
