"""Drawing Gaussians, on whichever device holds them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from jaxtyping import Float
from torch import Tensor

from focusgs_core.devices import resolve_device
from focusgs_core.errors import InputError
from focusgs_core.geometry import MAX_IMAGE_PIXELS, Cameras, Gaussians

_SHAPES = {"means": (3,), "quats": (4,), "scales": (3,), "opacities": (), "colors": (3,), "source": ()}
# Both backends need something to draw; the CPU kernels read a whole vector of Gaussians at a time.
_FEWEST_GAUSSIANS = 16
_MAX_SIDE = 2**16


@dataclass(frozen=True)
class Rendering:
    rgb: Float[Tensor, "camera height width 3"]
    depth: Float[Tensor, "camera height width"]  # expected z; 0 where nothing was drawn
    alpha: Float[Tensor, "camera height width"]
    seen: Float[Tensor, "camera height width"]  # the part of alpha that comes from Gaussians.seen


def render(
    gaussians: Gaussians,
    cameras: Cameras,
    background: Float[Tensor, "*#pixel 3"] | Sequence[float] | None = None,
    depth_limit_m: float = math.inf,
) -> Rendering:
    """Blend front to back, as gsplat's classic mode does, over black or anything that broadcasts to `rgb`.

    Gradients reach the Gaussians and the background, not the cameras. A Gaussian that is not finite is left out.
    In `depth`, a Gaussian beyond `depth_limit_m` counts as lying there, so that a little sky does not outweigh a roof.
    """
    _check(gaussians, cameras)
    if not depth_limit_m > 0:
        raise InputError(f"depth_limit_m must be positive, not {depth_limit_m}")
    device = gaussians.means.device
    if device.type == "cuda":
        from focusgs_core.render.cuda import rasterize
    else:
        from focusgs_core.render.cpu import rasterize
    K, poses = (part.detach().to(device, torch.float32) for part in (cameras.K, cameras.camera_to_vehicle))
    gaussians = gaussians.map(lambda values: values.float() if values.is_floating_point() else values)
    cameras = replace(cameras, K=K, camera_to_vehicle=poses)
    with torch.autocast(device.type, enabled=False):
        rgb, depth, alpha, seen = rasterize(_padded(gaussians), cameras, depth_limit_m)
    if background is not None:
        rgb = torch.addcmul(rgb, 1 - alpha[..., None], torch.as_tensor(background).to(rgb))
    return Rendering(rgb, depth, alpha, seen)


def warm_up(device: torch.device | str = "auto", backward: bool = False) -> None:
    """Compile the kernels, or load them from the disk cache, so that the first real call does not wait."""
    device = resolve_device(device)
    with torch.inference_mode(False), torch.set_grad_enabled(backward):
        ones = {name: torch.ones(1, *shape, device=device) for name, shape in _SHAPES.items()}
        ones["source"] = ones["source"].byte()
        ones["means"].requires_grad_(backward)
        cameras = Cameras(torch.eye(3)[None], torch.eye(4)[None], 4, 4)
        picture = render(Gaussians(**ones), cameras).rgb
        if backward:
            picture.sum().backward()


def _check(gaussians: Gaussians, cameras: Cameras) -> None:
    """The kernels read raw memory, so no shape or type may be taken on trust."""
    for name, shape in _SHAPES.items():
        values, expected = getattr(gaussians, name), (len(gaussians), *shape)
        if values.shape != expected:
            raise InputError(f"Gaussians.{name} has shape {tuple(values.shape)}; expected {expected}")
        if name != "source" and not values.is_floating_point():
            raise InputError(f"Gaussians.{name} is {values.dtype}; expected floats")
    if not len(cameras) or cameras.K.shape[1:] != (3, 3) or cameras.camera_to_vehicle.shape != (len(cameras), 4, 4):
        raise InputError("rendering needs one or more cameras, each with a 3x3 K and a 4x4 camera_to_vehicle")
    height, width = cameras.height, cameras.width
    if not (1 <= height <= _MAX_SIDE and 1 <= width <= _MAX_SIDE and height * width <= MAX_IMAGE_PIXELS):
        raise InputError(
            f"cannot render {width}x{height}; a view has sides of 1 to {_MAX_SIDE} and up to {MAX_IMAGE_PIXELS} pixels"
        )


def _padded(gaussians: Gaussians) -> Gaussians:
    if len(gaussians) >= _FEWEST_GAUSSIANS:
        return gaussians
    return gaussians.map(lambda values: torch.cat([values, values.new_zeros(_FEWEST_GAUSSIANS, *values.shape[1:])]))
