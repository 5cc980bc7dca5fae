"""A board 4 m away in front of a wall at 8 m. A step to the right uncovers a strip whose width is known."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from focusgs_core.geometry import Cameras, PosedImages
from focusgs_core.training.disocclusion import disoccluded

SIZE, FOCAL = (20, 200), 100


def seen_from(x):
    K, pose = np.array([[FOCAL, 0, 99.5], [0, FOCAL, 9.5], [0, 0, 1]]), np.eye(4)
    pose[0, 3] = x
    on_board = (x + 4 * (torch.arange(200) - 99.5) / FOCAL).abs() < 1
    depth = torch.where(on_board, 4.0, 8.0).expand(1, *SIZE)
    return PosedImages(torch.zeros(1, *SIZE, 3).byte(), depth > 0, Cameras.from_arrays([K], [pose], *SIZE), depth)


@pytest.mark.parametrize("step_m", [0.0, 0.8, 1.6])
def test_the_strip_is_as_wide_as_the_difference_in_parallax(step_m):
    columns = disoccluded(seen_from(0), seen_from(step_m))[0, 10].nonzero()
    assert len(columns) == pytest.approx(FOCAL * step_m * (1 / 4 - 1 / 8), abs=1.5)
    assert (columns > 99.5 + FOCAL * (1 - step_m) / 4).all()


def test_nothing_is_marked_without_depth():
    inputs, novel = seen_from(0), seen_from(1.6)
    for missing in (None, torch.zeros(1, *SIZE)):
        assert not disoccluded(replace(inputs, depth=missing), novel).any()
        assert not disoccluded(inputs, replace(novel, depth=missing)).any()
