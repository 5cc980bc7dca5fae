"""The model's rows."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np
import torch

from focusgs_core.bench.figures import Figure
from focusgs_core.bench.inputs import looped_drive, with_cameras
from focusgs_core.bench.peaks import flop_of
from focusgs_core.bench.workload import Workload, novel_cameras
from focusgs_core.model import FocusGS, build_model, load_config, load_model
from focusgs_core.model.sparse_conv import SubmanifoldConv3d, find_neighbours
from focusgs_core.model.temporal import SceneTracker
from focusgs_core.render import render

_SPARSE_QUERIES, _SPARSE_CHANNELS = 60_000, 64
_PERCENTILE_CALLS = 1000


def reconstruct(work: Workload) -> Iterator[Figure]:
    name = f"{len(work.decoded.views)} decoded pictures to Gaussians"
    figure = work.in_r(name, work.timer.median(lambda: work.model.reconstruct(work.decoded)))
    yield work.against_peak(figure, flop_of(work.model.config, work.decoded))


def tracked_frame(work: Workload) -> Iterator[Figure]:
    size = work.model.config.height, work.model.config.width
    frames, tracker = looped_drive([frame.decoded(*size) for frame in work.frames]), SceneTracker(work.model)
    tracker.reconstruct(next(frames))  # the first frame has no past
    tracked_ms = work.timer.median(lambda: tracker.reconstruct(next(frames)))
    alone_ms = work.timer.median(lambda: work.model.reconstruct(work.decoded))
    name = f"{len(work.decoded.views)} decoded pictures to Gaussians, temporal memory on"
    yield work.in_r(name, tracked_ms).with_ratio("x with it off", tracked_ms / alone_ms)


def camera_counts(work: Workload) -> Iterator[Figure]:
    for count in (1, 6, 12):
        frame = with_cameras(work.decoded, count)
        yield Figure(f"reconstruct, {count} cameras", work.timer.median(partial(work.model.reconstruct, frame)), "ms")
        scene = work.model.reconstruct(frame)
        drawing = partial(render, scene.gaussians, novel_cameras(scene))
        yield Figure(f"render, {count} cameras", work.timer.median(drawing), "ms")


def frame(work: Workload) -> Iterator[Figure]:
    return _whole_frame(work, partial(load_model, work.model_name, work.device))


def paper_frame(work: Workload) -> Iterator[Figure]:
    return _whole_frame(work, lambda: untrained_paper_model().to(work.device).eval())


def untrained_paper_model() -> FocusGS:
    """With the shipped depth prior, so that its Gaussians lie where a trained model's would."""
    model = build_model(load_config("paper"), pretrained=False)
    prior = load_model("onboard", "cpu").get_submodule("base.prior")
    model.get_submodule("base.prior").load_state_dict(prior.state_dict())
    return model


def _whole_frame(work: Workload, make_model: Callable[[], FocusGS]) -> Iterator[Figure]:
    on_gpu = work.device.type == "cuda"
    _ = work.peak_gflops  # its matrices must not count toward the peak of memory
    if on_gpu:
        work.unload_model()
        torch.cuda.reset_peak_memory_stats(work.device)
    model = make_model()
    decoded = work.frames[0].decoded(model.config.height, model.config.width)
    cameras, flop = novel_cameras(model.reconstruct(decoded)), flop_of(model.config, decoded)
    alone = "host pictures to Gaussians"
    stages = {
        alone: lambda: model.reconstruct(decoded),
        f"the same and {len(cameras)} views": lambda: render(model.reconstruct(decoded).gaussians, cameras),
    }
    for name, stage in stages.items():
        times = work.timer.calls(stage, fewest=_PERCENTILE_CALLS) if on_gpu else work.timer.calls(stage)
        median, slow = np.percentile(times, (50, 99)).tolist()
        figure = work.in_r(name, median)
        yield work.against_peak(figure, flop) if name == alone else figure
        if on_gpu:
            yield Figure(f"{name}, 99th percentile of {len(times)}", slow, "ms", {"x the median": slow / median})
            # Reserved, since a CUDA graph's working memory does not count as allocated.
            yield Figure(f"{name}, peak GPU memory", torch.cuda.max_memory_reserved(work.device) / 1e9, "GB")


@torch.no_grad()
def sparse_convolution(work: Workload) -> Iterator[Figure]:
    """One float32 layer with its neighbour search, on voxels that lie as a scene's surfaces do."""
    voxels = _surface_voxels(work)
    features = torch.randn(len(voxels), _SPARSE_CHANNELS, device=work.device)
    layer = SubmanifoldConv3d(_SPARSE_CHANNELS, _SPARSE_CHANNELS).to(work.device)
    ours = work.timer.median(lambda: layer(features, find_neighbours(voxels)))
    figure = Figure(f"{len(voxels):,} queries, {_SPARSE_CHANNELS} channels", ours, "ms")
    if find_spec("spconv"):
        import spconv.pytorch as spconv
        from spconv.cppconstants import CPU_ONLY_BUILD

        if (work.device.type == "cpu") == CPU_ONLY_BUILD:
            their_layer = spconv.SubMConv3d(_SPARSE_CHANNELS, _SPARSE_CHANNELS, 3).to(work.device)
            sites = torch.nn.functional.pad(voxels, (1, 0)).int(), (voxels.amax(0) + 1).tolist()
            theirs = work.timer.median(lambda: their_layer(spconv.SparseConvTensor(features, *sites, batch_size=1)))
            figure = figure.with_ratio("x as fast as spconv", theirs / ours)
    pairs = int((find_neighbours(voxels) < len(voxels)).sum())
    yield work.against_peak(figure, 2 * pairs * _SPARSE_CHANNELS**2, "float32")


def _surface_voxels(work: Workload) -> torch.Tensor:
    """Distinct, as spconv requires: the coarsest grid on which the surfaces fill enough voxels."""
    points = work.scene.gaussians.means[: work.scene.depth.numel()].cpu()
    points = points * (points.norm(dim=1, keepdim=True) / 10 + 1).reciprocal()  # draws the sky in to 10 m
    for size_m in 0.2 * 0.8 ** np.arange(12):
        cells = ((points - points.amin(0)) / size_m).long().numpy()
        first = np.unique(np.ravel_multi_index(tuple(cells.T), cells.max(0) + 1), return_index=True)[1]
        if len(first) >= _SPARSE_QUERIES:
            break
    return torch.from_numpy(cells[np.sort(first)[:_SPARSE_QUERIES]]).to(work.device)
