"""What a retraining must not lose."""

import pytest
import torch

import focusgs_core as fgs
from focusgs_core.sources.street import street_sample
from focusgs_core.training.disocclusion import disoccluded


@pytest.mark.parametrize(
    ("clip", "flags", "least"),
    [
        ("ddad", "--inputs 2", {"novel_psnr": 18.2, "novel_ssim": 0.62, "input_psnr": 27}),
        ("nuscenes-0103", "--inputs 1 --reach 4.5", {"novel_psnr": 18.3, "novel_ssim": 0.54, "input_psnr": 30}),
        ("nuscenes-0061", "", {"input_psnr": 30}),
    ],
)
def test_quality_on_unseen_rigs_by_the_outside_scorer(real_data, outside_scores, clip, flags, least):
    found = outside_scores(real_data / "test" / clip, *flags.split())
    assert found["abs_rel"] <= 0.17
    assert all(found[name] >= floor for name, floor in least.items()), found


@torch.no_grad()
def test_completion_mends_what_lay_behind_edges():
    model, gains = fgs.load_model("onboard", "cpu"), []
    for seed in range(4):
        sample = street_sample(seed, 224, 400)
        whole, hidden = model.infer(sample.inputs).gaussians, disoccluded(sample.inputs, sample.novel)
        without = whole[whole.source != int(fgs.GaussianSource.COMPLETION)]
        errors = [(fgs.render(each, sample.novel.cameras).rgb - sample.novel.rgb)[hidden] for each in (without, whole)]
        gains.append(10 * (errors[0].square().mean() / errors[1].square().mean()).log10())
    assert sum(gains) / len(gains) > 0.3
