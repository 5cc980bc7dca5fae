import numpy as np
import pytest
import torch
from network.rigs import SIZE, textured_inputs
from scipy import ndimage, stats

from focusgs_core.model import AmbiguityConfig
from focusgs_core.model.ambiguity import find_ambiguity
from focusgs_core.model.completion.queries import queries_in_box, queries_in_mask


@pytest.mark.parametrize("side", [1, 3, 5, 11])
@pytest.mark.parametrize(("measure", "threshold"), [("log_depth", 0.3), ("depth", 6.0)])
def test_mask_equals_scipys_central_differences_and_dilation(side, measure, threshold):
    depth = np.kron(np.random.default_rng(side).uniform(5, 30, (2, 3, 4)), np.ones((14, 15))).astype(np.float32)
    values = np.log(depth) if measure == "log_depth" else depth
    gradient = np.hypot(*(ndimage.correlate1d(values, [-0.5, 0, 0.5], axis, mode="nearest") for axis in (1, 2)))
    expected = ndimage.binary_dilation(gradient > threshold, np.ones((1, side, side)))
    config = AmbiguityConfig(measure=measure, threshold=threshold, dilation_px=side)
    assert 0 < expected.mean() < 1
    assert np.array_equal(find_ambiguity(torch.tensor(depth), torch.ones(depth.shape, dtype=bool), config), expected)


def test_queries_lie_uniformly_on_the_masked_pixels_segments():
    inputs = textured_inputs(1)
    generator = torch.Generator().manual_seed(0)
    mask = torch.rand(1, *SIZE, generator=generator) < 0.02
    depth = 3 + 40 * torch.rand(1, *SIZE, generator=generator)
    queries = queries_in_mask(mask, depth, inputs, 5000, (0.2, 0.5))
    pixel, query_depth = inputs.cameras.project(queries.position.T)
    assert (pixel - pixel.round()).abs().max() < 1e-2
    column, row = pixel[0].round().long()
    hits = torch.bincount(row * SIZE[1] + column, minlength=mask.numel()).view_as(mask)
    assert not hits[~mask].any()
    assert hits[mask].max() - hits[mask].min() <= 1
    middle = depth[0, row, column]
    along = (query_depth[0] - middle) / (0.2 * middle + 0.5)
    assert stats.kstest(along, stats.uniform(-0.5, 1).cdf).statistic < 0.005


def test_random_queries_fill_the_box():
    position = queries_in_box(torch.full((3, *SIZE), 10.0), textured_inputs(), 4000).position
    for values, (low, width) in zip(position.T, [(-50, 100), (-50, 100), (-3, 15)], strict=True):
        assert stats.kstest(values, stats.uniform(low, width).cdf).statistic < 0.005
