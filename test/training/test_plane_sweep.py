from dataclasses import replace

import pytest
import torch
from training.toys import wall_sample

from focusgs_core.geometry import GaussianSource
from focusgs_core.geometry.poses import camera_pose
from focusgs_core.model import build_model, load_config, load_model, save_model
from focusgs_core.training.loop import fit
from focusgs_core.training.objective import Objective
from focusgs_core.training.recipe import load_recipe

SWEEP = {"base": "plane_sweep", "ground_z_m": "none", "fill": {"rows": 0}, "plane_sweep": {"planes": 32, "channels": 8}}


def swept_model():
    torch.manual_seed(0)
    return build_model(load_config("tiny", SWEEP))


@pytest.mark.parametrize("depth", [2.5, 4.0, 8.0])
def test_untrained_it_finds_a_wall_s_depth_from_two_views_in_any_frame(depth):
    inputs = wall_sample(depth).inputs
    elsewhere = replace(inputs, cameras=inputs.cameras.moved(camera_pose((3, -2, 7), 0.4, 1.0, 2.0)))
    for each in (inputs, elsewhere):
        seen_by_both = swept_model()(each).depth[:, :, 28:-28]
        assert (seen_by_both / depth - 1).abs().median() < 0.08


def test_one_camera_gives_a_finite_scene():
    assert swept_model()(wall_sample(4).inputs[:1]).gaussians.means.isfinite().all()


def test_completion_attaches_to_it_and_the_two_train_and_are_saved_together(tmp_path):
    recipe, sample = load_recipe("tiny", {"loop": {"steps": 40, "device": "cpu"}}), wall_sample(4)
    objective = Objective(swept_model(), recipe.loss)
    before = objective(sample)["novel/psnr"]
    fit(objective, [sample] * 40, tmp_path, recipe.loop)
    assert objective(sample)["novel/psnr"] > before + 1
    save_model(objective.model, tmp_path / "copy")
    gaussians = load_model(tmp_path / "copy", "cpu")(sample.inputs).gaussians
    assert (gaussians.source == GaussianSource.COMPLETION).sum() == 512
    torch.testing.assert_close(gaussians.means, objective.model(sample.inputs).gaussians.means)
