"""Submanifold sparse 3D convolution as one gather and one matrix product, with spconv's weight layout.

Unlike spconv it has static shapes, a CPU backward and no CUDA build of its own.
"""

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn

from focusgs_core.model.cpu import infers_on_cpu

_BITS = 20


def find_neighbours(voxels: Int[Tensor, "point 3"]) -> Int[Tensor, "point 27"]:
    """For each point, the first point in each of the 27 voxels around it, or the count of points for an empty one.

    Coordinates may be negative, and must lie within half a million of zero.
    """
    count = len(voxels)
    x, y, z = (voxels.long() + (1 << (_BITS - 1))).unbind(1)
    keys = (x << 2 * _BITS) | (y << _BITS) | z
    if infers_on_cpu(keys):
        from focusgs_core.model.cpu import sparse_conv

        return sparse_conv.find_neighbours(keys, _BITS)
    keys, order = keys.sort(stable=True)
    steps = torch.arange(-1, 2, device=voxels.device)
    columns = ((steps[:, None] << 2 * _BITS) + (steps << _BITS)).flatten()
    # The three voxels of a column follow each other in the sorted keys, so one search serves them all.
    wanted = keys + (columns[:, None] - 1)
    at = torch.searchsorted(keys, wanted)
    next_voxel = F.pad(torch.searchsorted(keys, keys, right=True), (0, 1), value=count)
    keys, owner = F.pad(keys, (0, 1), value=-1), F.pad(order, (0, 1), value=count)
    found = []
    for dz in range(3):
        hit = keys.take(at) == wanted + dz
        found.append(torch.where(hit, owner.take(at), count))
        at = torch.where(hit, next_voxel.take(at), at)
    in_key_order = torch.stack(found, dim=1).flatten(0, 1).T
    return torch.empty_like(in_key_order, memory_format=torch.contiguous_format).index_copy_(0, order, in_key_order)


class SubmanifoldConv3d(nn.Module):
    """Kernel size 3. Where points share a voxel, the first one speaks for it and all get its result."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(out_channels, 3, 3, 3, in_channels) * (27 * in_channels) ** -0.5)
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(
        self, features: Float[Tensor, "point channel"], neighbours: Int[Tensor, "point 27"]
    ) -> Float[Tensor, "point out"]:
        if infers_on_cpu(features):
            from focusgs_core.model.cpu import sparse_conv

            return sparse_conv.convolve(features, neighbours, self.weight, self.bias)
        device = "cuda" if features.is_cuda else "cpu"
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else features.dtype
        table, weight, bias = F.pad(features, (0, 0, 0, 1)).to(dtype), self.weight.flatten(1).to(dtype), self.bias
        return F.linear(F.embedding(neighbours, table, len(features)).flatten(1), weight, bias)
