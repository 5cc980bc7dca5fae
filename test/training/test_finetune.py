import json
from dataclasses import replace

import pytest
import torch
from training.toys import saved_weights

from focusgs_core.cli.main import main
from focusgs_core.geometry import PixelPicture
from focusgs_core.model import save_model
from focusgs_core.training.recipe import load_recipe, starting_model


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    folder = tmp_path_factory.mktemp("start")
    save_model(starting_model(load_recipe("tiny", {"model": {"fill": {"rows": 0}}}), "tiny"), folder / "model")
    return folder


def finetune(clip, start, out, steps=2, rate=0.003):
    flags = "--model", start, "--out", out, "--steps", steps, "--learning-rate", rate, "--device", "cpu"
    return main(["finetune", str(clip), *map(str, flags)])


def report(out):
    return json.loads((out / "finetune.json").read_bytes())


def with_views(frame, change):
    return replace(frame, views=tuple(map(change, frame.views)))


def test_pictures_and_poses_alone_improve_a_held_out_frame(make_clip, start, tmp_path, capsys):
    clip = make_clip(3, lambda frames: [with_views(each, lambda view: replace(view, depth=None)) for each in frames])
    assert finetune(clip, start, tmp_path, steps=40) == 0
    found = report(tmp_path)
    assert found["kept"] == "tuned" and found["held_out"] == [f"{clip}, frame 2"]
    assert found["after"]["novel_psnr"] > found["before"]["novel_psnr"] + 0.5
    assert f"{found['after']['novel_psnr']:.2f}" in capsys.readouterr().out
    torch.testing.assert_close(saved_weights(tmp_path), saved_weights(tmp_path / "training"), rtol=0, atol=0)


def test_a_worse_model_is_not_kept(make_clip, start, tmp_path):
    assert finetune(make_clip(3), start, tmp_path, rate=1) == 0
    assert report(tmp_path)["kept"] == "original"
    torch.testing.assert_close(saved_weights(tmp_path), saved_weights(start), rtol=0, atol=0)


def test_training_sees_neither_the_held_out_frame_nor_a_standstill(make_clip, start, tmp_path):
    def spoilt(frames):
        inverted = [with_views(each, lambda view: replace(view, picture=PixelPicture(~view.image))) for each in frames]
        return [*frames[:2], inverted[1], inverted[2], frames[2]]

    assert finetune(make_clip(3), start, tmp_path / "a") == finetune(make_clip(3, spoilt), start, tmp_path / "b") == 0
    torch.testing.assert_close(*(saved_weights(tmp_path / name / "training") for name in "ab"), rtol=0, atol=0)


def test_a_drive_without_poses_and_a_folder_with_a_model_are_refused(make_clip, start, tmp_path, capsys):
    unposed = make_clip(3, lambda frames: [replace(frame, vehicle_to_world=None) for frame in frames])
    assert finetune(unposed, start, tmp_path) == 2
    assert "3 frames, 0 of them with a pose" in capsys.readouterr().err
    assert finetune(make_clip(3), start, start) == 2
    assert "would overwrite" in capsys.readouterr().err
