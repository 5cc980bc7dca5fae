"""The CUDA backend: gsplat."""

import logging
import math
from functools import cache
from typing import Any

import torch
from torch import Tensor

from focusgs_core.errors import InputError, import_extra
from focusgs_core.geometry import NEAR_PLANE_M, Cameras, Gaussians

logger = logging.getLogger(__name__)

_TOOLKIT_REMEDY = (
    "install the CUDA toolkit {version} (the one torch was built for) and a C++ compiler, put nvcc on PATH or set "
    "CUDA_HOME, then run `focusgs setup`; or use device cpu"
)


def rasterize(gaussians: Gaussians, cameras: Cameras, depth_limit_m: float) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """rgb, depth, alpha and seen."""
    arguments = gsplat_arguments(gaussians, cameras)
    if limited := depth_limit_m < math.inf:
        # gsplat's own depth channel knows no limit, so each camera's depths go in as one more colour.
        z_rows = arguments["viewmats"][:, 2]
        depths = (z_rows[:, None, :3] * gaussians.means).sum(2) + z_rows[:, 3:]
        colors = arguments["colors"].expand(len(cameras), -1, -1)
        arguments.update(colors=torch.cat([colors, depths.clamp(max=depth_limit_m)[..., None]], 2), render_mode="RGB")
    channels, alpha, _ = load_gsplat().rasterization(**arguments)
    depth = channels[..., 4] / alpha[..., 0].clamp(min=1e-10) if limited else channels[..., 4]
    return channels[..., :3], depth, alpha[..., 0], channels[..., 3]


def gsplat_arguments(gaussians: Gaussians, cameras: Cameras) -> dict[str, Any]:
    # gsplat puts the centre of the top-left pixel at (0.5, 0.5).
    K = cameras.K.clone()
    K[:, :2, 2] += 0.5
    with torch.no_grad():
        total = (gaussians.means + gaussians.scales + gaussians.colors).sum(1) + gaussians.quats.sum(1)
        finite = (total + gaussians.opacities).isfinite()
    return {
        "means": gaussians.means,
        "quats": gaussians.quats,
        "scales": gaussians.scales,
        "opacities": gaussians.opacities.where(finite, 0),
        "colors": torch.cat([gaussians.colors, gaussians.seen[:, None]], dim=1),
        "viewmats": cameras.vehicle_to_camera,
        "Ks": K,
        "width": cameras.width,
        "height": cameras.height,
        "near_plane": NEAR_PLANE_M,
        "render_mode": "RGB+ED",
        # Each camera of a rig sees a small share of the cloud.
        "packed": True,
    }


@cache
def load_gsplat() -> Any:
    gsplat = import_extra("gsplat", "cuda")
    remedy = _TOOLKIT_REMEDY.format(version=torch.version.cuda)
    logger.info("Loading gsplat's CUDA kernels. The first time, compiling them takes several minutes.")
    try:
        from gsplat.cuda._backend import _C
    except Exception as error:  # the build can fail in any way
        raise InputError(f"gsplat could not compile its CUDA kernels: {remedy}. The cause: {error}") from error
    if _C is None:
        raise InputError(f"rendering on the GPU needs nvcc, which gsplat did not find: {remedy}")
    return gsplat
