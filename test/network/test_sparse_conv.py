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


def test_points_that_share_a_voxel_get_its_first_points_result():
    voxels = sites(1, 0.3)
    repeats = torch.randint(len(voxels), (200,))
    alone, together = find_neighbours(voxels), find_neighbours(torch.cat([voxels, voxels[repeats]]))
    expected = torch.where(alone == len(voxels), len(together), alone)
    assert torch.equal(together, torch.cat([expected, expected[repeats]]))
