"""Matching the cameras' exposure, so that a virtual view shows no seam where one camera's Gaussians meet another's."""

from collections.abc import Sequence
from dataclasses import replace

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from focusgs_core.geometry import Cameras, Gaussians, Reconstruction
from focusgs_core.model.base.overlaps import precedence
from focusgs_core.model.coverage import Sightings
from focusgs_core.model.layers import shrink
from focusgs_core.outputs.frame_files import CameraRecord

_STRIDE = 8
_TELLING = (0.03, 0.9)  # a colour outside this range may be clipped
_SAME_SURFACE = 0.3  # in log depth
_DOUBT_CELLS = 0.5


@torch.no_grad()
def match_exposure(scene: Reconstruction) -> Gaussians:
    """The scene's Gaussians, with each camera's brightness and tint moved to meet its neighbours'."""
    gaussians, gains = scene.gaussians, exposure_gains(scene)
    base = gains.repeat_interleave(scene.depth[0].numel(), dim=0)
    return _brightened(gaussians, torch.cat([base, _owners_gain(gaussians[len(base) :], scene.cameras, gains)]))


def as_recorded(gaussians: Gaussians, inputs: Sequence[CameraRecord]) -> Gaussians:
    """Stored Gaussians, matched if their run asked for it. A file does not say which camera each one came from."""
    if any(camera.exposure_gain is None for camera in inputs):
        return gaussians
    Ks, poses = ([getattr(camera, name) for camera in inputs] for name in ("K", "camera_to_vehicle"))
    cameras = Cameras.from_arrays(Ks, poses, inputs[0].height, inputs[0].width).to(gaussians.means.device)
    gains = gaussians.means.new_tensor([camera.exposure_gain for camera in inputs])
    return _brightened(gaussians, _owners_gain(gaussians, cameras, gains))


def _owners_gain(
    gaussians: Gaussians, cameras: Cameras, gains: Float[Tensor, "camera 3"]
) -> Float[Tensor, "gaussian 3"]:
    """A Gaussian took its colour from the camera that owns its place, if one does."""
    sees = Sightings.of(gaussians.means.T, cameras).quality > 0
    rank, owner = torch.where(sees, precedence(cameras)[:, None], -torch.inf).max(0)
    return torch.where(rank.isfinite()[:, None], gains[owner], 1)


def _brightened(gaussians: Gaussians, gain: Float[Tensor, "gaussian 3"]) -> Gaussians:
    # The gain is on the odds, so that a burnt-out sky stays white.
    return replace(gaussians, colors=gain * gaussians.colors / (1 + (gain - 1) * gaussians.colors))


def exposure_gains(scene: Reconstruction) -> Float[Tensor, "camera 3"]:
    """By least squares over all overlaps. Their product is one, and a camera without an overlap is left alone."""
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
    return torch.linalg.solve(system, brighter.sum(0).T - brighter.sum(2)).exp()
