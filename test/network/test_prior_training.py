import numpy as np
import pytest
import torch

from focusgs_core.cli.main import main
from focusgs_core.geometry import Cameras
from focusgs_core.geometry.cameras import intrinsics_from_fov
from focusgs_core.geometry.poses import camera_pose
from focusgs_core.model import build_model, load_config, load_model
from focusgs_core.model.ground import Ground
from focusgs_core.sources.clip_writer import write_clip
from focusgs_core.sources.street import StreetSource
from focusgs_core.training.prior.objective import PriorObjective
from focusgs_core.training.prior.pictures import NOT_SKY, SKY, UNSURE, DepthPicture, generate_pictures, read_pictures
from focusgs_core.training.prior.sky_labels import label_sky
from focusgs_core.training.prior.virtual_cameras import random_view


def cameras_of(picture):
    return Cameras.from_arrays([picture.K], [picture.camera_to_vehicle], *picture.sky.shape)


@pytest.mark.parametrize("seed", range(12))
def test_a_virtual_camera_still_finds_the_ground_at_zero(seed):
    K, pose = intrinsics_from_fov(1.4, 300, 900), camera_pose((1, 0.3, 1.6), 0.1, 0.3, 0.7)
    cameras = Cameras.from_arrays([K], [pose], 300, 900)
    depth = Ground.under(cameras, 0.0).depth(cameras, 20)[0].numpy()
    picture = DepthPicture.from_depth(np.zeros((300, 900, 3), np.uint8), depth * (depth < 19), K, pose)
    view = random_view(picture, 224, 400, True, np.random.default_rng(seed))
    heights = cameras_of(view).unproject(torch.tensor(view.depth_m.copy())[None])[0, 2].numpy()
    assert (view.depth_m > 0).mean() > 0.1
    assert np.abs(heights[view.depth_m > 0]).max() < 0.04


def test_sky_labels_agree_with_the_true_sky_of_generated_streets():
    pictures = generate_pictures(3)[::2]
    unlabelled = [
        DepthPicture(each.rgb, each.depth_m, np.full_like(each.sky, UNSURE), each.K, each.camera_to_vehicle)
        for each in pictures
    ]
    found = np.stack([each.sky for each in label_sky(unlabelled, "facebook/dinov2-small", torch.device("cpu"))])
    truth = np.stack([each.sky for each in pictures])
    assert (found[truth == SKY] == SKY).mean() > 0.4
    assert (truth[found == SKY] == NOT_SKY).mean() < 0.15


def test_train_prior_lowers_the_depth_error(tmp_path):
    clip = tmp_path / "clip"
    write_clip([StreetSource(size=(56, 96))[0]], clip, 56, 96)
    flags = "--preset tiny --steps 40 --learning-rate 5e-3 --ema-decay 0 --batch.real 4 --batch.generated 0"
    assert main(["train-prior", str(clip), "--out", str(tmp_path / "run"), *flags.split()]) == 0
    pictures = read_pictures([str(clip)])
    models = build_model(load_config("tiny")), load_model(tmp_path / "run", "cpu")
    before, after = (PriorObjective(model).eval().abs_rel(pictures) for model in models)
    assert after < 0.8 * before


def test_only_doubt_changes_no_other_weight_of_the_prior(tmp_path, tiny_model, capsys):
    clip = tmp_path / "clip"
    write_clip([StreetSource(size=(56, 96))[0]], clip, 56, 96)
    flags = "--preset tiny --steps 5 --only-doubt --batch.real 1 --batch.generated 2 --batch.streets 1"
    command = ["train-prior", str(clip), "--out", str(tmp_path / "run"), *flags.split()]
    assert main(command) == 2 and "--init" in capsys.readouterr().err
    assert main([*command, "--init", str(tiny_model)]) == 0
    before, after = (load_model(each, "cpu").base.prior.network.state_dict() for each in (tiny_model, tmp_path / "run"))
    assert {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])} == {"doubt_head"}
