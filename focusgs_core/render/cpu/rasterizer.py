"""The kernels as a torch operation."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from focusgs_core.geometry import Cameras, Gaussians
from focusgs_core.render.cpu.layout import Cloud, Images, View
from focusgs_core.render.cpu.view_pass import ViewPass
from focusgs_core.simd.memory import empty_rows
from focusgs_core.simd.threads import Team


def rasterize(gaussians: Gaussians, cameras: Cameras, depth_limit_m: float) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """rgb, depth, alpha and seen."""
    parts = [getattr(gaussians, name) for name in Cloud._fields]
    keep = torch.is_grad_enabled() and any(part.requires_grad for part in parts)
    return _Rasterize.apply(cameras, depth_limit_m, gaussians.seen.numpy(), keep, *parts)


def _arrays(tensors: Iterable[Tensor]) -> list[np.ndarray]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


def _of_camera(batches: list[np.ndarray], camera: int) -> Images:
    return Images(*(batch[camera] for batch in batches))


class _Rasterize(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, cameras: Cameras, depth_limit_m: float, seen: np.ndarray, keep: bool, *parts: Tensor
    ) -> tuple[Tensor, ...]:
        cloud, team = Cloud(*_arrays(parts)), Team(torch.get_num_threads())
        poses, intrinsics = _arrays([cameras.vehicle_to_camera, cameras.K])
        size = (len(cameras), int(cameras.height), int(cameras.width))
        images = [np.empty(shape, np.float32) for shape in ((*size, 3), size, size, size)]
        passes: dict[int, ViewPass] = {}

        def draw(crew: Team, camera: int) -> None:
            # The backward pass goes through the same runs of Gaussians, with the whole team.
            runs = (team if keep else crew).job_count
            one = ViewPass(cloud, seen, View(poses[camera], intrinsics[camera], *size[1:]), crew, runs)
            one.draw(_of_camera(images, camera), depth_limit_m, crew)
            if keep:
                passes[camera] = one

        # A thread with a camera to itself waits for no other. Only the cameras that are left over are split up.
        left_over = len(cameras) % team.size
        team.share(partial(draw, Team(1)), range(left_over, len(cameras)))
        if left_over:
            team.share(partial(draw, Team(team.size // left_over)), range(left_over))
        outputs = tuple(map(torch.from_numpy, images))
        if keep:
            context.passes = passes
            context.save_for_backward(*parts, *outputs)
        return outputs

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, *output_grads: Tensor) -> tuple[Tensor | None, ...]:
        saved, image_grads = _arrays(context.saved_tensors), _arrays(output_grads)
        cloud, images = Cloud(*saved[:5]), saved[5:]
        grads = Cloud(*(np.zeros(part.shape, np.float32) for part in cloud))
        team = Team(torch.get_num_threads())
        slots = empty_rows(max(len(one.entries) for one in context.passes.values()))
        # Camera by camera, so that sums are taken in one order.
        for camera, one in sorted(context.passes.items()):
            one.backward(cloud, _of_camera(images, camera), _of_camera(image_grads, camera), grads, slots, team)
        return None, None, None, None, *map(torch.from_numpy, grads)
