"""Where cameras overlap: one of them owns the Gaussians, and its colours meet the others' part of the way.

Without an owner, a wide camera's coarse Gaussians cover a narrow one's. Outside overlaps, every Gaussian keeps its
own camera's exposure.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor

from focusgs_core.geometry import Cameras
from focusgs_core.model.coverage import Sightings
from focusgs_core.model.layers import FEATURE_STRIDE, shrink

# A point this many times farther than what another camera sees there is hidden from that camera.
_HIDDEN_RATIO = 1.6
# Both cameras keep their Gaussians at the seam, so that a depth error opens no crack.
_HANDOVER = (1.1, 1.5)
_COLOR_FADE = 0.04


@dataclass(frozen=True)
class Overlaps:
    """At a quarter of the picture's size: blending finer detail would double every edge whose depth is off."""

    ceded: Float[Tensor, "camera 1 rows columns"]  # 1 where another camera sees the point better
    tint: Float[Tensor, "camera 3 rows columns"]  # from the pixel's colour to that of all who see its point


@torch.no_grad()
def find_overlaps(
    rgb: Float[Tensor, "camera 3 height width"],
    log_depth: Float[Tensor, "camera height width"],
    valid: Bool[Tensor, "camera height width"],
    cameras: Cameras,
) -> Overlaps:
    depth, colors = shrink(log_depth, FEATURE_STRIDE).exp(), F.avg_pool2d(rgb, FEATURE_STRIDE)
    points = cameras.resized(*depth.shape[-2:]).unproject(depth[:, 0])
    sightings = Sightings.of(points.transpose(0, 1).flatten(1), cameras)
    theirs = sightings.sample(torch.cat([colors, depth, shrink(valid.float(), FEATURE_STRIDE)], dim=1))
    in_sight = (theirs[:, 4] > 0.99) & (sightings.depth < _HIDDEN_RATIO * theirs[:, 3])

    quality = sightings.quality
    own_quality = torch.diagonal(quality.unflatten(1, (len(cameras), -1))).T.flatten()
    advantage = (quality * in_sight).amax(0) / own_quality.clamp(min=1e-9)
    ceded = ((advantage - _HANDOVER[0]) / (_HANDOVER[1] - _HANDOVER[0])).clamp(0, 1)

    say = sightings.faded(_COLOR_FADE) * in_sight
    difference = theirs[:, :3] - colors.transpose(0, 1).flatten(1)
    tint = (difference * say[:, None]).sum(0) / say.sum(0).clamp(min=1e-9)
    return Overlaps(ceded.view_as(depth), tint.view(3, -1, *depth.shape[-2:]).transpose(0, 1))
