"""One owner for each overlap: otherwise a wide camera's coarse Gaussians cover a narrow one's."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from focusgs_core.geometry import Cameras
from focusgs_core.model.coverage import Sightings
from focusgs_core.model.layers import shrink

_STRIDE = 8
# A point this many times farther than what another camera sees there is hidden from that camera.
_HIDDEN_RATIO = 1.6
# Both cameras keep their Gaussians at the seam, so that a depth error opens no crack.
_HANDOVER = (1.1, 1.5)


@torch.no_grad()
def ceded_share(
    depth: Float[Tensor, "camera height width"], valid: Bool[Tensor, "camera height width"], cameras: Cameras
) -> Float[Tensor, "camera 1 rows columns"]:
    """1 where another camera sees a pixel's point better, 0 where none does; at an eighth of the picture's size."""
    coarse_depth = shrink(depth.log(), _STRIDE).exp()
    points = cameras.resized(*coarse_depth.shape[-2:]).unproject(coarse_depth[:, 0])
    sightings = Sightings.of(points.transpose(0, 1).flatten(1), cameras)
    their_depth, their_valid = sightings.sample(torch.cat([coarse_depth, shrink(valid.float(), _STRIDE)], 1)).unbind(1)
    rival = sightings.quality * ((their_valid > 0.99) & (sightings.depth < _HIDDEN_RATIO * their_depth))
    advantage = rival.amax(0) / sightings.own(sightings.quality).clamp(min=1e-9)
    return ((advantage - _HANDOVER[0]) / (_HANDOVER[1] - _HANDOVER[0])).clamp(0, 1).view_as(coarse_depth)
