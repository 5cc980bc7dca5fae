import numpy as np
import pytest
import torch
from network.rigs import textured_frame

from focusgs_core.model import build_model, load_config, load_model
from focusgs_core.model.priors.guess import DepthGuess
from focusgs_core.training.prior.batches import DepthBatch
from focusgs_core.training.prior.objective import PriorObjective
from focusgs_core.training.prior.pictures import generate_pictures
from focusgs_core.training.prior.virtual_cameras import whole_view


def cautious_m(depth_m, doubt):
    log_depth = torch.full((1, 4, 4), depth_m).log()
    guess = DepthGuess(log_depth, 0 * log_depth, torch.zeros(1, 1, 1, 1), torch.full((1, 1, 1), doubt))
    return guess.cautious_log_depth().exp().mean().item()


def test_spreading_moves_only_what_is_far_and_keeps_the_order():
    plain, spread = (
        build_model(load_config("tiny", {"prior": {"spread_far": on}})).reconstruct(textured_frame(1, fov=0.3)).depth
        for on in (False, True)
    )
    near = plain < 60
    assert near.any() and not near.all()
    assert torch.equal(spread[near], plain[near]) and (spread[~near] > plain[~near]).all()
    assert (spread.flatten()[plain.flatten().argsort()].diff() > -1e-3).all()


@pytest.mark.parametrize("doubt", [0.05, 0.1, 0.15])
def test_caution_is_near_the_least_relative_error_by_brute_force(doubt):
    truth = 20 * np.exp(np.random.default_rng(0).laplace(0, 1.7 * doubt, 200_000))
    candidates = np.linspace(15, 21, 121)
    best = candidates[np.argmin([np.abs(each / truth - 1).mean() for each in candidates])]
    assert cautious_m(20.0, doubt) == pytest.approx(best, abs=0.2 * (20 - best) + 0.05)


@torch.no_grad()
def test_the_shipped_doubt_foretells_the_error_on_unseen_streets():
    views = [whole_view(picture, 224, 400) for picture in generate_pictures(4, seed=9000)[::2]]
    batch = DepthBatch.of(views, [True] * len(views), [True] * len(views))
    guess = PriorObjective(load_model("onboard", "cpu")).eval().guess(batch)
    error = (guess.log_depth - batch.images.depth.clamp(max=200).log()).abs()[:, 1::4, 1::4]
    known = batch.images.valid[:, 1::4, 1::4]
    doubt, error = guess.doubt[known], error[known]
    surest, *_, least_sure = (error[part].mean() for part in doubt.argsort().chunk(4))
    assert least_sure > 4 * surest
    assert doubt.mean().item() == pytest.approx(error.mean().item(), rel=0.4)
