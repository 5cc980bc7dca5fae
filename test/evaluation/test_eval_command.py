import json

import cv2
import numpy as np
import pytest
import torch
from sources.made_up import make_clip, make_nuscenes, make_real_estate, save_clip

from focusgs_core.cli.main import main
from focusgs_core.model import build_model, load_config, save_model


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny") / "model"
    torch.manual_seed(0)
    save_model(build_model(load_config("tiny")), folder)
    return folder


@pytest.fixture
def evaluate(model, tmp_path):
    def run(source, *flags, out="out", status=0, device="cpu"):
        lpips = [] if "--lpips" in flags else ["--no-lpips"]
        words = [
            source,
            "--out",
            tmp_path / out,
            "--model",
            model,
            "--device",
            device,
            "--size",
            36,
            64,
            *lpips,
            *flags,
        ]
        assert main(["eval", *map(str, words)]) == status
        path = tmp_path / out / "metrics.json"
        return json.loads(path.read_text()) if path.exists() else None

    return run


@pytest.fixture
def clip(tmp_path):
    make_clip(tmp_path / "clip")
    return tmp_path / "clip"


def scores(summary):
    return {key: value for key, value in summary.items() if key not in ("latency_s", "settings")}


def test_eval_agrees_with_the_outside_scorer(real_data, outside_scores, tmp_path):
    # Two cameras, one of them with a mask, at two frames: the outside rasterizer is slow.
    ddad = real_data / "test/ddad"
    frames = json.loads((ddad / "clip.json").read_text())["frames"][2:4]
    for frame in frames:
        files = ("image", "depth", "mask")
        frame["views"] = [view | {k: str(ddad / view[k]) for k in files if k in view} for view in frame["views"][:2]]
    save_clip(tmp_path, frames)
    expected = outside_scores(tmp_path, "--inputs", "0")

    assert main(["eval", str(tmp_path), "--inputs", "0", "--no-lpips", "--out", str(tmp_path / "out")]) == 0
    found = json.loads((tmp_path / "out/metrics.json").read_text())
    assert (found["novel"]["views"], found["depth"]["views"]) == (expected["novel_views"], expected["depth_views"])
    for group in ("input", "novel"):
        assert found[group]["psnr"] == pytest.approx(expected[f"{group}_psnr"], abs=0.05)
        assert found[group]["ssim"] == pytest.approx(expected[f"{group}_ssim"], abs=0.02)  # it counts the border too
    assert found["depth"]["abs_rel"] == pytest.approx(expected["abs_rel"], abs=0.03)  # it takes the median depth


def test_every_figure_is_reported(evaluate, clip, tmp_path, capsys):
    found = evaluate(clip, "--lpips", "--inputs", 1, "--set", "ambiguity.threshold=0.1")
    assert [found[group]["views"] for group in ("input", "novel")] == [2, 4]
    for name in ("psnr", "ssim", "lpips"):
        assert found[name] == pytest.approx((found["input"][name] + 2 * found["novel"][name]) / 3)
        assert found["inside_mask"][name] != found["outside_mask"][name]
    assert found["input"]["psnr"] > found["novel"]["psnr"] and found["input"]["lpips"] < found["novel"]["lpips"]
    assert all(0 < found["mask"][name] < 1 for name in ("share", "precision", "recall", "depth_recall"))
    assert found["gaussians"]["base"] == 2 * 56 * 96 and found["gaussians"]["completion"] == 512
    assert found["latency_s"]["total"] >= found["latency_s"]["reconstruct"] + found["latency_s"]["render"] - 1e-5
    assert found["pcc"] is None
    assert f"{found['novel']['psnr']:.2f}" in capsys.readouterr().out
    assert cv2.imread(str(tmp_path / "out/pictures/sample-000001.png")).shape == (6 * 225, 4 * 400, 3)


def test_true_depth_scores_as_true(evaluate, tmp_path):
    # One camera only: the two walls of the made-up clip cut through each other.
    clip = tmp_path / "clip"
    save_clip(clip, [frame | {"views": frame["views"][:1]} for frame in make_clip(clip)])
    config = load_config("tiny", {"prior": {"kind": "files"}, "completion": {"queries": 0}})
    save_model(build_model(config), tmp_path / "files")
    found = evaluate(clip, "--inputs", 0, "--model", tmp_path / "files")
    assert found["depth"]["abs_rel"] < 0.03 and found["depth"]["delta1"] > 0.97
    assert found["mask"]["depth_error_share"] == 0


def test_ranks_give_the_result_of_one_process(evaluate, clip, tmp_path, monkeypatch):
    alone = evaluate(clip, out="alone")
    monkeypatch.setenv("WORLD_SIZE", "4")  # one more than there are samples
    for rank in (2, 0, 3, 1):
        monkeypatch.setenv("RANK", str(rank))
        monkeypatch.setenv("LOCAL_RANK", str(rank))
        shared = evaluate(clip)
        assert (shared is None) == (rank != 1)
    assert scores(shared) == scores(alone)
    assert len(list((tmp_path / "out/pictures").iterdir())) == 3


def test_results_are_replaced_only_when_asked_and_only_by_whole_ones(evaluate, clip, tmp_path, capsys):
    first = evaluate(clip)
    (tmp_path / "out/pictures/mine.png").touch()
    assert evaluate(clip, "--inputs", 0, status=2) == first
    assert "--overwrite" in capsys.readouterr().err
    assert evaluate(clip, "--overwrite", "--model", tmp_path / "gone", status=2) == first
    assert evaluate(clip, "--overwrite", "--inputs", 0)["samples"] == 1
    assert {path.name for path in (tmp_path / "out/pictures").iterdir()} == {"mine.png", "sample-000000.png"}


def test_unreadable_samples_are_named_and_the_rest_is_kept(evaluate, tmp_path, capsys):
    make_clip(tmp_path / "clip", xs=[0, 9])
    (tmp_path / "clip/left/1.png").write_bytes(b"")
    found = evaluate(tmp_path / "clip", status=2)
    assert found["samples"] == 1 and found["novel"]["psnr"] is None
    assert "left/1.png" in found["unreadable"][f"{tmp_path}/clip, frame 1"]
    assert evaluate(tmp_path / "clip", "--inputs", 1, out="none", status=2) is None
    assert evaluate(tmp_path / "clip", "--inputs", 2, out="none", status=2) is None
    assert "has samples 0 to 1" in capsys.readouterr().err


def test_nuscenes_scores_eighteen_views_and_pcc_against_the_released_disparity(evaluate, tmp_path):
    root = make_nuscenes(tmp_path / "nuscenes", {1: 6.0, 3: 6.0}, key_frames=3)
    nearer_below = np.linspace(1, 20, 36, dtype=np.float32)[:, None].repeat(64, 1)
    for picture in root.glob("*/CAM_*/*.jpg"):
        folder = root / f"{picture.parts[-3]}_dpt_small" / picture.parent.name
        folder.mkdir(parents=True, exist_ok=True)
        np.save(folder / f"{picture.stem}.npy", nearer_below)
    found = evaluate(root, "--every", 4)
    assert (found["split"], found["samples"], found["views"], found["input"]["views"]) == ("val", 2, 36, 12)
    assert found["pcc"] > 0.2  # the ground is nearer below, too


def test_pcc_can_be_measured_against_a_depth_model(evaluate, clip, tmp_path):
    from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation, Dinov2Config

    sizes = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2, "image_size": 56}
    backbone = Dinov2Config(**sizes, out_indices=[1, 2, 3, 4], reshape_hidden_states=False)
    config = DepthAnythingConfig(
        backbone_config=backbone, reassemble_hidden_size=16, neck_hidden_sizes=[8] * 4, initializer_range=0.2
    )
    torch.manual_seed(0)
    DepthAnythingForDepthEstimation(config).save_pretrained(tmp_path / "depth")
    assert 0 < abs(evaluate(clip, "--inputs", 0, "--pcc-model", tmp_path / "depth")["pcc"]) < 1


def test_real_estate_scores_only_its_targets_and_counts_what_it_leaves_out(evaluate, tmp_path):
    root = make_real_estate(tmp_path / "re10k", "test", ["a", "wide"])
    scenes = torch.load(root / "test/000000.torch")
    scenes[1]["cameras"] = scenes[1]["cameras"] * torch.tensor([0.5] + [1] * 17)
    torch.save(scenes, root / "test/000000.torch")
    choice = {"context": [0, 50], "target": [10, 20, 30]}
    (tmp_path / "index.json").write_text(json.dumps({"a": choice, "wide": choice}))
    found = evaluate(root, "--data.evaluation-index", tmp_path / "index.json")
    assert (found["views"], found["psnr"]) == (3, found["novel"]["psnr"])
    assert list(found["outside_protocol"]) == ["scene wide"]


@pytest.mark.gpu
def test_a_gpu_gives_the_same_scores(evaluate, clip):
    on_cpu, on_gpu = (evaluate(clip, out=device, device=device) for device in ("cpu", "cuda"))
    assert on_gpu["psnr"] == pytest.approx(on_cpu["psnr"], abs=0.1)
    assert on_gpu["depth"]["abs_rel"] == pytest.approx(on_cpu["depth"]["abs_rel"], rel=0.02)
