"""The sparse convolution for inference on the CPU: only occupied neighbours are multiplied."""

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor

from focusgs_core.simd.compiling import inlined, kernel
from focusgs_core.simd.lanes import LANE_COUNT, Lanes, splat
from focusgs_core.simd.memory import empty_rows, load, store
from focusgs_core.simd.threads import Team

_STEP = 2 * LANE_COUNT  # output channels at a time
_CHUNK = 512  # points whose results stay in cache through all 27 offsets
_PAIRS = 6  # share each load of the weights


def find_neighbours(keys: Int[Tensor, " point"], bits: int) -> Int[Tensor, "point 27"]:
    """From keys of the form x << 2 * bits | y << bits | z."""
    # The mask keeps the walk short of its sentinel even for the keys of points that are not finite.
    masked = keys.numpy() & ((1 << 3 * bits) - 1)
    voxels, owners, voxel_of = np.unique(masked, return_index=True, return_inverse=True)
    found = np.empty((len(voxels), 27), np.int64)
    _walk(np.append(voxels, np.iinfo(np.int64).max), np.append(owners, len(keys)), bits, np.zeros(9, np.int64), found)
    return torch.from_numpy(found).index_select(0, torch.from_numpy(voxel_of))


@kernel
def _walk(voxels: np.ndarray, owners: np.ndarray, bits: int, places: np.ndarray, found: np.ndarray) -> None:
    """Each column of neighbours keeps a place in the sorted voxels, which only ever moves on."""
    empty = owners[-1]
    for voxel in range(len(found)):
        for column in range(9):
            wanted = voxels[voxel] + ((column // 3 - 1) << 2 * bits) + ((column % 3 - 1) << bits) - 1
            at = places[column]
            at += voxels[at] < wanted
            while voxels[at] < wanted:
                at += 1
            places[column] = at
            for dz in range(3):
                hit = voxels[at] == wanted + dz
                found[voxel, 3 * column + dz] = empty + hit * (owners[at] - empty)
                at += hit


def convolve(
    features: Float[Tensor, "point channel"], neighbours: Int[Tensor, "point 27"], weight: Tensor, bias: Tensor
) -> Float[Tensor, "point out"]:
    if neighbours.shape != (len(features), 27) or weight.shape[-1] != features.shape[1]:
        raise ValueError("features, neighbours and weight do not fit each other")  # the kernel checks no bounds
    spare = -len(bias) % _STEP
    values, sites = features.detach().float().contiguous().numpy(), neighbours.long().contiguous().numpy()
    padded = F.pad(weight.detach().flatten(1), (0, 0, 0, spare))
    weights = empty_rows(padded.numel() // LANE_COUNT)
    # [offset, step of output channels, input channel, output channel]
    weights[:] = padded.reshape(-1, _STEP, 27, values.shape[1]).permute(2, 0, 3, 1).reshape(weights.shape).numpy()
    out = F.pad(bias.detach().float(), (0, spare)).repeat(len(values), 1)
    team = Team(torch.get_num_threads())

    def work(job: int) -> None:
        _convolve(values, sites, weights, job, team.job_count, np.zeros((2, _CHUNK + _PAIRS), np.uint64), out.numpy())

    team.share(work, range(team.job_count))
    return out[:, : len(bias)]


@kernel
def _convolve(
    values: np.ndarray, sites: np.ndarray, weights: np.ndarray, job: int, jobs: int, pairs: np.ndarray, out: np.ndarray
) -> None:
    count, channels = values.shape
    steps = out.shape[1] // _STEP
    for start in range(job * _CHUNK, count, jobs * _CHUNK):
        for offset in range(27):
            used = 0
            for point in range(start, min(start + _CHUNK, count)):
                site = sites[point, offset]
                pairs[0, used], pairs[1, used] = min(site, count - 1), point
                used += site < count
            for first in range(0, used, _PAIRS):
                # Pairs past the last are stale but in range; their sums are dropped.
                a, b, c = values[pairs[0, first]], values[pairs[0, first + 1]], values[pairs[0, first + 2]]
                d, e, f = values[pairs[0, first + 3]], values[pairs[0, first + 4]], values[pairs[0, first + 5]]
                for step in range(steps):
                    row = 2 * channels * (offset * steps + step)
                    sa = sb = sc = sd = se = sf = (splat(0), splat(0))
                    for i in range(channels):
                        w = load(weights, row + 2 * i), load(weights, row + 2 * i + 1)
                        sa, sb, sc = _added(sa, w, a[i]), _added(sb, w, b[i]), _added(sc, w, c[i])
                        sd, se, sf = _added(sd, w, d[i]), _added(se, w, e[i]), _added(sf, w, f[i])
                    sums = sa, sb, sc, sd, se, sf
                    for pair in range(min(_PAIRS, used - first)):
                        at, (low, high) = 2 * (np.int64(pairs[1, first + pair]) * steps + step), sums[pair]
                        store(out, at, load(out, at) + low)
                        store(out, at + 1, load(out, at + 1) + high)


@inlined
def _added(total: tuple[Lanes, Lanes], weights: tuple[Lanes, Lanes], value: float) -> tuple[Lanes, Lanes]:
    return total[0] + weights[0] * value, total[1] + weights[1] * value
