"""Where cameras overlap, one of them owns the Gaussians.

Without an owner, a wide camera's coarse Gaussians cover a narrow one's, and every edge whose depth is off is doubled.
"""

import math

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor

from focusgs_core.geometry import NEAR_PLANE_M, Cameras
from focusgs_core.model.coverage import Sightings
from focusgs_core.model.layers import FEATURE_STRIDE, resize, shrink

# A point this many times farther than what the owner sees there is hidden from the owner, and so is kept.
_HIDDEN_RATIO = 1.3
_ALIKE_FOCALS = 1.1
_SAME_WAY = 0.25  # radians
# Gaussians this near to the owner's picture would bleed into it.
_SEAM_PX = 1.5


def precedence(cameras: Cameras) -> Float[Tensor, " camera"]:
    """Higher for a finer camera. Among those that are alike, the front one and every second one from it come first.

    Those cameras then keep their whole picture, with no seam in it.
    """
    order = 1e-3 * torch.arange(len(cameras), device=cameras.K.device)
    x, y = cameras.rotation[:, 0, 2], cameras.rotation[:, 1, 2]
    heading = torch.atan2(y, x)
    front = heading.gather(0, (x - 10 * order).argmax(0, keepdim=True))
    turn = (heading - front + math.pi) % math.tau - math.pi
    # Cameras that look the same way, such as a wide one and a telephoto, take one place in the ring.
    has_place = ~((turn[None] - turn[:, None]).abs() < _SAME_WAY).tril(-1).any(1)
    onward = turn[None] * turn[:, None].sign()
    steps = (has_place & (onward > -_SAME_WAY) & (onward < turn[:, None].abs() - _SAME_WAY)).sum(1)
    return 0.5 * cameras.focal.prod(1).log() + math.log(_ALIKE_FOCALS) * (steps % 2 == 0) - order


@torch.no_grad()
def owned_pixels(
    log_depth: Float[Tensor, "camera height width"], valid: Bool[Tensor, "camera height width"], cameras: Cameras
) -> Bool[Tensor, "camera height width"]:
    """The valid pixels whose point no camera of higher precedence sees."""
    depth = shrink(log_depth, FEATURE_STRIDE).exp()
    sightings = Sightings.of_surfaces(depth[:, 0], cameras)
    seen = torch.cat([F.max_pool2d(depth, 3, 1, 1), shrink(valid.float(), FEATURE_STRIDE)], dim=1)
    their_depth, their_valid = sightings.sample(seen).unbind(1)
    rank = precedence(cameras)
    rivals = (rank[:, None] > rank).repeat_interleave(depth[0].numel(), dim=1)
    rivals = rivals & (sightings.depth > NEAR_PLANE_M) & (sightings.depth < _HIDDEN_RATIO * their_depth)
    # A distance, unlike a mask, can be enlarged and still put the seam on the right pixel.
    margin_x, margin_y = (1 - sightings.place.abs()).unbind(1)
    inside_px = torch.minimum(margin_x * (cameras.width / 2), margin_y * (cameras.height / 2)) + _SEAM_PX
    inside_px = inside_px.minimum(2 * FEATURE_STRIDE * (their_valid - 0.5)).clamp(min=-FEATURE_STRIDE)
    inside_px = torch.where(rivals, inside_px, -FEATURE_STRIDE).amax(0)
    return valid & (resize(inside_px.view_as(depth), valid.shape[-2:])[:, 0] < 0)
