import math
from dataclasses import replace

import pytest
import torch
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from training.toys import wall_sample

from focusgs_core.geometry import SKY_RANGE_M, GaussianSource
from focusgs_core.model import load_config
from focusgs_core.model.config import preset_names
from focusgs_core.render import render
from focusgs_core.training import objective as objective_module
from focusgs_core.training.losses import log_depth_error, masked_lpips
from focusgs_core.training.objective import Objective
from focusgs_core.training.recipe import load_recipe, starting_model
from focusgs_core.training.samples import open_samples
from focusgs_core.training.warped_pairs import warped_pair


class Blur(torch.nn.Module):
    """Stands in for LPIPS: like it, it lets a pixel reach its neighbours."""

    def forward(self, a, b):
        return torch.nn.functional.avg_pool2d((a - b).permute(0, 3, 1, 2), 5, 1).square().mean((1, 2, 3))


@pytest.fixture
def sample(clip):
    return open_samples([str(clip)], 56, 96)[0]


def tiny(model=None, **loss):
    recipe = load_recipe("tiny", {"model": model or {}, "loss": loss})
    return Objective(starting_model(recipe, "tiny"), recipe.loss).eval()


def test_the_loss_is_the_paper_s_formula(sample, monkeypatch):
    monkeypatch.setattr(objective_module, "Lpips", Blur)
    weights = {"lpips": 0.3, "completion": 0.7, "completion_lpips": 0.2, "completion_depth": 0.1}
    objective = tiny(input_views=0.5, novel_views=0.5, depth=0, rendered_depth=0, **weights)
    scene, inputs = objective.model(sample.inputs), sample.inputs

    def picture_terms(drawn, views, mask):
        return (drawn.rgb - views.rgb)[mask].abs().mean(), Blur()(*(x.rgb * mask[..., None] for x in (drawn, views)))

    expected = 0
    for views in (inputs, sample.novel):
        l1, lpips = picture_terms(render(scene.gaussians, views.cameras), views, views.valid)
        expected += (l1 + 0.3 * lpips.mean()) / 2
    alone = render(scene.gaussians[scene.gaussians.source == GaussianSource.COMPLETION], inputs.cameras)
    l1, lpips = picture_terms(alone, inputs, scene.ambiguity)
    depth = (alone.alpha.detach() * log_depth_error(alone.depth, inputs.depth, inputs.cameras))[scene.ambiguity].mean()
    expected += 0.7 * (l1 + 0.2 * lpips.mean() + 0.1 * depth)
    torch.testing.assert_close(objective(sample)["loss"], expected)


def test_lpips_in_pieces_has_the_value_and_gradient_of_lpips_at_once():
    torch.manual_seed(0)
    rgb, truth, mask = torch.rand(3, 9, 9, 3, requires_grad=True), torch.rand(3, 9, 9, 3), torch.rand(3, 9, 9) > 0.3
    found = masked_lpips(Blur(), rgb, truth, mask)
    expected = Blur()(rgb * mask[..., None], truth * mask[..., None]).mean()
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(100 * value, rgb) for value in (found, expected)))


def test_depth_error_is_a_log_ratio_and_the_sky_is_a_sphere():
    cameras = wall_sample(4).inputs.cameras
    ones = torch.ones(2, 56, 96)
    torch.testing.assert_close(log_depth_error(3 * ones, 6 * ones, cameras), math.log(2) * ones)
    on_sphere = SKY_RANGE_M / cameras.rays().norm(dim=1)
    assert log_depth_error(on_sphere, torch.inf * ones, cameras).max() < 1e-5


def test_disoccluded_pixels_count_again(sample, monkeypatch):
    hidden = sample.novel.valid & (torch.arange(96) < 24)
    monkeypatch.setattr(objective_module, "disoccluded", lambda inputs, novel: hidden)
    objective = tiny(disoccluded=7)
    drawn = render(objective.model(sample.inputs).gaussians, sample.novel.cameras)
    expected = 7 * (drawn.rgb - sample.novel.rgb)[hidden].square().mean(1).sum() / sample.novel.valid.sum()
    torch.testing.assert_close(objective(sample)["loss"] - tiny()(sample)["loss"], expected)


def test_what_lies_under_a_mask_does_not_count(sample, monkeypatch):
    monkeypatch.setattr(objective_module, "Lpips", Blur)
    objective, novel = tiny(lpips=1, mse=1, log_mse=1, ssim=1), sample.novel
    valid = novel.valid & (torch.arange(56)[:, None] < 40)
    painted = replace(novel, pixels=novel.pixels * valid[..., None], depth=novel.depth.masked_fill(~valid, 1))
    losses = [objective(replace(sample, novel=replace(views, valid=valid)))["loss"] for views in (novel, painted)]
    assert losses[0] == losses[1] != objective(replace(sample, novel=painted))["loss"]


def test_the_log_and_ssim_terms_follow_scikit_image(sample):
    objective, novel = tiny(log_mse=1, ssim=1), replace(sample.novel, valid=torch.ones_like(sample.novel.valid))
    terms = objective(replace(sample, novel=novel))
    drawn = render(objective.model(sample.inputs).gaussians, novel.cameras).rgb.detach()
    pairs = list(zip(novel.rgb.numpy(), drawn.numpy(), strict=True))
    decibels = torch.tensor([peak_signal_noise_ratio(*pair, data_range=1) for pair in pairs])
    alike = [structural_similarity(*pair, gaussian_weights=True, channel_axis=2, data_range=1) for pair in pairs]
    assert terms["novel/log_mse"].item() == pytest.approx((1 + 10 ** (4 - decibels / 10)).log().mean().item(), abs=1e-3)
    assert terms["novel/ssim"].item() == pytest.approx(1 - sum(alike) / len(alike), abs=1e-4)


def test_a_window_of_lpips_and_fewer_input_views_cut_the_work(sample, monkeypatch):
    monkeypatch.setattr(objective_module, "Lpips", Blur)
    objective, shapes, cameras = tiny(lpips=1, lpips_window=(24, 200), max_input_views=1, completion=0), set(), []
    objective.lpips.register_forward_pre_hook(lambda _, pictures: shapes.add(pictures[0].shape[1:3]))
    monkeypatch.setattr(objective_module, "render", lambda *given, **_: cameras.append(len(given[1])) or render(*given))
    assert "input/lpips" not in objective(sample)
    assert (shapes, cameras) == ({(24, 96)}, [1, len(sample.novel)])


def test_a_warped_picture_is_what_the_shifted_camera_would_see(sample):
    def wall(cameras):
        """Across the road, 12 m ahead."""
        depth = (12 - cameras.position[:, :1, None]) / cameras.rays()[:, 0]
        return (0.5 + 0.4 * cameras.unproject(depth).sin()).permute(0, 2, 3, 1), depth

    front = sample.inputs[:1]
    rgb, depth = wall(front.cameras)
    lone = replace(sample, inputs=replace(front, pixels=(255 * rgb).round().byte(), depth=depth), novel=None)
    torch.manual_seed(0)
    pair = warped_pair(tiny().model, lone, 3.0)
    expected, valid = wall(pair.inputs.cameras)[0], pair.inputs.valid
    assert torch.equal(pair.novel.pixels, lone.inputs.pixels) and valid.float().mean() > 0.5
    assert (pair.inputs.rgb - expected)[valid].abs().mean() < 0.02 < 0.25 * (rgb - expected).abs().mean()
    assert "novel/l1" in tiny(warp_m=2)(lone) and "novel/l1" not in tiny()(lone)


def test_a_weight_of_zero_loads_nothing_and_a_bare_sample_still_trains(sample, monkeypatch):
    monkeypatch.setattr(objective_module, "Lpips", None)
    objective = tiny(completion=0, completion_lpips=1, depth=0, rendered_depth=0, teacher="no/such-model")
    results = objective(replace(sample, inputs=replace(sample.inputs, depth=None), novel=None))
    assert set(results) == {"loss", "input/l1", "input/psnr", "ambiguous_share"}
    assert results["loss"].requires_grad


def test_a_teacher_labels_only_the_pixels_without_a_measurement(sample, tmp_path):
    from transformers import GLPNConfig, GLPNForDepthEstimation

    # With all weights zero, this architecture gives half its max_depth everywhere.
    config = GLPNConfig(depths=[1] * 4, hidden_sizes=[8] * 4, num_attention_heads=[1] * 4, max_depth=14)
    network = GLPNForDepthEstimation(config)
    torch.nn.utils.vector_to_parameters(torch.zeros(network.num_parameters()), network.parameters())
    network.save_pretrained(tmp_path)

    def depth_loss(objective, depth):
        return objective(replace(sample, inputs=replace(sample.inputs, depth=depth)))["depth"]

    upper = torch.arange(56)[:, None] < 30
    found = depth_loss(tiny(teacher=str(tmp_path)), sample.inputs.depth.masked_fill(upper, 0))
    torch.testing.assert_close(found, depth_loss(tiny(), sample.inputs.depth.masked_fill(upper, 7)))


@pytest.mark.parametrize(
    "model",
    [
        {},
        {"completion": {"placement": "learned_mask"}},
        {"completion": {"placement": "random", "sparse_conv": False}},
        {"completion": {"cross_attention": False}},
        {"completion": {"queries": 0}, "prior": {"kind": "none"}},
        {"base": "plane_sweep", "plane_sweep": {"planes": 8, "channels": 8}},
    ],
    ids=str,
)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_every_trainable_weight_gets_a_gradient(sample, model, device):
    objective = tiny(model).to(device).train()
    adam = torch.optim.Adam(objective.parameters(), 1e-3)
    # Last layers start at zero, so the layers under them get their first gradient a step or two later.
    for _ in range(4):
        adam.zero_grad()
        objective(sample.to(device))["loss"].backward()
        adam.step()
    trainable = {name: weight.grad for name, weight in objective.named_parameters() if weight.requires_grad}
    if "prior" in model:  # only the prior's features are used
        trainable = {name: gradient for name, gradient in trainable.items() if "_head" not in name}
    assert [name for name, gradient in trainable.items() if gradient is None or not gradient.any()] == []
    assert all(gradient.isfinite().all() for gradient in trainable.values())


def test_a_learned_mask_is_taught_to_mark_the_pixels_that_land_on_errors():
    objective, sample = tiny({"base": "plane_sweep", "completion": {"placement": "learned_mask"}}), wall_sample(4)
    scene = objective.model(sample.inputs)
    pixels = (255 * render(scene.gaussians[: scene.depth.numel()], sample.novel.cameras).rgb).byte()
    pixels[:, :20] += 128
    wrong = objective_module._where_base_errs(scene, replace(sample.novel, pixels=pixels), 0.08)
    assert wrong[:, 2:18, 20:-20].all() and not wrong[:, 24:].any()


@pytest.mark.parametrize("name", [name for name in preset_names() if "/" in name])
def test_an_ablation_changes_the_model_and_trains_by_its_family_s_recipe(name):
    family = name.partition("/")[0]
    assert load_config(name) != load_config(family)
    assert load_recipe(name) == load_recipe(family) != load_recipe(None)
