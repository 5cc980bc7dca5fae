"""Matching the cameras' exposure, so that a virtual view shows no seam where one camera's Gaussians meet another's."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from focusgs_core.geometry import Gaussians, Reconstruction
from focusgs_core.model.base.overlaps import precedence
from focusgs_core.model.coverage import Sightings
from focusgs_core.model.layers import shrink

_STRIDE = 8
_TELLING = (0.03, 0.9)  # a colour outside this range may be clipped
_SAME_SURFACE = 0.3  # in log depth
_DOUBT_CELLS = 0.5


@torch.no_grad()
def match_exposure(scene: Reconstruction) -> Gaussians:
    """The scene's Gaussians, with each camera's brightness and tint moved to meet its neighbours'."""
    gaussians, pixels = scene.gaussians, scene.depth.numel()
    gains = _log_gains(scene).exp()
    # Any other Gaussian took its colour from the camera that owns its place, if one does.
    rank, sees = precedence(scene.cameras), Sightings.of(gaussians.means[pixels:].T, scene.cameras).quality > 0
    owner = torch.where(sees, rank[:, None], -torch.inf).argmax(0)
    gain = torch.cat([gains.repeat_interleave(scene.depth[0].numel(), dim=0), gains[owner] ** sees.any(0)[:, None]])
    # The gain is on the odds, so that a burnt-out sky stays white.
    return replace(gaussians, colors=gain * gaussians.colors / (1 + (gain - 1) * gaussians.colors))


def _log_gains(scene: Reconstruction) -> Float[Tensor, "camera 3"]:
    """By least squares over all overlaps. They sum to zero, and a camera without an overlap gets none."""
    count = len(scene.cameras)
    rgb = scene.gaussians.colors[: scene.depth.numel()].unflatten(0, scene.depth.shape).permute(0, 3, 1, 2)
    rgb, log_depth = F.avg_pool2d(rgb, _STRIDE), shrink(scene.depth.log(), _STRIDE)
    usable = (shrink(scene.valid.float(), _STRIDE) > 0.99) & ((rgb > _TELLING[0]) & (rgb < _TELLING[1])).all(1, True)
    maps = torch.cat([rgb.logit(1e-3), log_depth, usable], dim=1)
    sightings = Sightings.of_surfaces(log_depth[:, 0].exp(), scene.cameras)
    theirs, own = sightings.sample(maps), maps.transpose(0, 1).flatten(1)
    shared = (sightings.quality > 0) & (theirs[:, 4] * own[4] > 0.99)
    shared &= (theirs[:, 3] - sightings.depth.log()).abs() < _SAME_SURFACE
    cells = shared.unflatten(1, (count, -1)).sum(2).float()
    brighter = ((theirs[:, :3] - own[:3]) * shared[:, None]).unflatten(2, (count, -1)).sum(3)
    links = cells + cells.T
    system = torch.diag(links.sum(1) + _DOUBT_CELLS) - links
    return torch.linalg.solve(system, brighter.sum(0).T - brighter.sum(2))
