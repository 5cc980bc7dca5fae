"""The rasterizer's rows."""

from collections.abc import Iterator
from dataclasses import replace

import torch

from focusgs_core.bench.figures import Figure
from focusgs_core.bench.inputs import with_gaussians
from focusgs_core.bench.workload import FULL_SIZE, Workload, novel_cameras
from focusgs_core.geometry import Cameras, Gaussians
from focusgs_core.render import render

_PARAMETERS = ("means", "quats", "scales", "opacities", "colors")
_MANY = 5_000_000


def rig_views(work: Workload) -> Iterator[Figure]:
    gaussians, cameras = work.scene.gaussians, novel_cameras(work.scene)
    forward = _against_baseline(work, gaussians, cameras)
    yield forward
    leaves = {name: getattr(gaussians, name).clone().requires_grad_() for name in _PARAMETERS}
    outputs = list(vars(render(replace(gaussians, **leaves), cameras)).values())
    grads = [torch.rand_like(output) for output in outputs]
    backward = work.timer.median(lambda: torch.autograd.grad(outputs, list(leaves.values()), grads, retain_graph=True))
    yield Figure("backward of the same", backward, "ms", {"x forward": backward / forward.value})


def large_view(work: Workload) -> Iterator[Figure]:
    yield _against_baseline(work, work.scene.gaussians, novel_cameras(work.scene)[0].resized(*FULL_SIZE))


def many_gaussians(work: Workload) -> Iterator[Figure]:
    cameras = novel_cameras(work.scene)
    few, many = (with_gaussians(work.scene.gaussians, total) for total in (_MANY // 10, _MANY))
    small, large = _against_baseline(work, few, cameras[0]), _against_baseline(work, many, cameras[0])
    yield small
    yield large.grown_from(small)


def _against_baseline(work: Workload, gaussians: Gaussians, cameras: Cameras) -> Figure:
    name = f"{len(gaussians):,} Gaussians to {len(cameras)} x {cameras.width}x{cameras.height}"
    ours = work.timer.median(lambda: render(gaussians, cameras))
    if (baseline := work.baseline) is None:
        return Figure(name, ours, "ms")
    splats = baseline["Splats"](*(getattr(gaussians, part).cpu().contiguous().numpy() for part in _PARAMETERS))
    views = list(zip(cameras.vehicle_to_camera.cpu().numpy(), cameras.K.cpu().numpy(), strict=True))
    theirs = work.timer.median(
        lambda: [baseline["render"](splats, *view, cameras.height, cameras.width) for view in views]
    )
    return Figure(name, ours, "ms", {"x as fast as the baseline": theirs / ours})
