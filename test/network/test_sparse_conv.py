import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

from focusgs_core.model.sparse_conv import SubmanifoldConv3d, find_neighbours

SHAPE = (9, 12, 7)


def sites(seed, share):
    torch.manual_seed(seed)
    voxels = (torch.rand(SHAPE) < share).nonzero()
    return voxels[torch.randperm(len(voxels))]


def layer_with_bias():
    layer = SubmanifoldConv3d(8, 16)
    torch.nn.init.normal_(layer.bias)
    return layer


@pytest.mark.parametrize("share", [0.02, 0.3, 1.0])
def test_equals_spconv_on_the_same_weights(share):
    spconv = pytest.importorskip("spconv.pytorch")
    voxels, ours = sites(0, share), layer_with_bias()
    theirs = spconv.SubMConv3d(8, 16, 3)
    theirs.load_state_dict(ours.state_dict())
    features = torch.randn(len(voxels), 8)
    with torch.no_grad():
        expected = theirs(spconv.SparseConvTensor(features, F.pad(voxels, (1, 0)).int(), list(SHAPE), 1)).features
        assert torch.allclose(ours(features, find_neighbours(voxels)), expected, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_values_and_gradients_equal_a_dense_convolution(seed):
    voxels, layer = sites(seed, 0.3), layer_with_bias()
    features = torch.randn(len(voxels), 8, requires_grad=True)
    dense = torch.zeros(*SHAPE, 8).index_put(tuple(voxels.T), features).permute(3, 0, 1, 2)
    expected = F.conv3d(dense, layer.weight.permute(0, 4, 1, 2, 3), layer.bias, padding=1)
    expected = expected.permute(1, 2, 3, 0)[tuple(voxels.T)]
    found = layer(features, find_neighbours(voxels - 5))
    assert torch.allclose(found, expected, atol=1e-4)
    gradients = (torch.autograd.grad(each.square().sum(), [features, layer.weight]) for each in (found, expected))
    for ours, theirs in zip(*gradients, strict=True):
        assert torch.allclose(ours, theirs, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize(("count", "inputs", "outputs"), [(1, 1, 1), (7, 5, 32), (513, 32, 33), (5000, 16, 96)])
@pytest.mark.parametrize("threads", [1, 3])
def test_the_cpu_kernels_equal_the_torch_path(count, inputs, outputs, threads, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    torch.manual_seed(count)
    voxels, features = torch.randint(-8, 8, (count, 3)), torch.randn(count, inputs)
    layer = SubmanifoldConv3d(inputs, outputs)
    torch.nn.init.normal_(layer.bias)
    neighbours = find_neighbours(voxels)
    expected = layer(features, neighbours)
    with torch.no_grad():
        assert torch.equal(find_neighbours(voxels), neighbours)
        torch.testing.assert_close(layer(features, neighbours), expected, atol=1e-4, rtol=0)


def test_the_neighbour_kernel_stays_in_bounds_whatever_the_coordinates():
    edges = torch.tensor([-(2**63), -(2**19) - 1, -(2**19), 0, 2**19 - 1, 2**19, 2**23 - 2**19 - 1, 2**63 - 1])
    voxels = torch.cartesian_prod(edges, edges, edges)
    with torch.no_grad():
        neighbours = find_neighbours(voxels)
    assert 0 <= neighbours.min() <= neighbours.max() <= len(voxels)


def test_points_that_share_a_voxel_get_its_first_points_result():
    voxels = sites(1, 0.3)
    repeats = torch.randint(len(voxels), (200,))
    alone, together = find_neighbours(voxels), find_neighbours(torch.cat([voxels, voxels[repeats]]))
    expected = torch.where(alone == len(voxels), len(together), alone)
    assert torch.equal(together, torch.cat([expected, expected[repeats]]))


def test_warming_up_compiles_the_kernels_that_a_frame_needs():
    script = """
from focusgs_core.model.cpu.sparse_conv import _convolve, _walk
from network.rigs import stirred_model, textured_frame
model = stirred_model()
for step in (model.warm_up, lambda: model.reconstruct(textured_frame())):
    step()
    print(len(_walk.signatures), len(_convolve.signatures))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[1]).split() == [b"1"] * 4
