"""Reconstruct one example, draw it at its cameras, and compare."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from torch import Tensor

from focusgs_core.geometry import (
    DRAWN_DEPTH_LIMIT_M,
    Cameras,
    CameraView,
    GaussianSource,
    PixelPicture,
    PosedImages,
    Reconstruction,
)
from focusgs_core.geometry.pictures import resize_image
from focusgs_core.model import FocusGS
from focusgs_core.model.temporal import SceneTracker, TemporalSettings
from focusgs_core.render import Rendering, render
from focusgs_core.training import metrics
from focusgs_core.training.evaluation.record import Record
from focusgs_core.training.lpips import Lpips
from focusgs_core.training.samples import Example, Examples
from focusgs_core.training.samples.examples import posed_views

COLOUR_ERROR = 0.1  # the base model errs on a pixel whose channels are off by more than this, on average


@dataclass(frozen=True)
class Comparison:
    """The input views, then the novel ones."""

    real: PosedImages
    drawn: Rendering
    ambiguous: Bool[Tensor, "camera height width"]
    input_count: int


@dataclass
class Scorer:
    model: FocusGS
    examples: Examples
    size: tuple[int, int]
    lpips: Lpips | None = None
    # Gives the disparity that PCC is measured against, where the data set does not.
    estimate_disparity: Callable[[PosedImages], Float[Tensor, "camera height width"]] | None = None
    history: int | None = None  # frames to show the model before each example; None is the protocol
    temporal: TemporalSettings = field(default_factory=TemporalSettings)
    _warm_shapes: set[int] = field(default_factory=set)

    @torch.no_grad()
    def score(self, index: int) -> tuple[Record, Comparison]:
        record = Record(index=index, name=self.examples.name(index))
        history = self.history
        example = self.examples.read(index) if history is None else self.examples.read_with_history(index, history)
        views, input_count = [*example.inputs.views, *example.novel], len(example.inputs.views)
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            real = posed_views(list(pool.map(self._reduced, views)), *self.size, with_depth=False).to(self.model.device)
        scene, drawn = self._timed(example, real.cameras, record)
        comparison = Comparison(real, drawn, _ambiguous(scene, real.cameras), input_count)
        self._score_pictures(comparison, self._reference(views, real), record)
        _score_depth(comparison, example, scene, record)
        _score_mask(comparison, scene, record)
        record.add("gaussians.total", len(scene.gaussians))
        for source in (GaussianSource.BASE, GaussianSource.COMPLETION, GaussianSource.FILL):
            record.add(f"gaussians.{source.name.lower()}", (scene.gaussians.source == int(source)).sum())
        return record, comparison

    def _reduced(self, view: CameraView) -> CameraView:
        """From the full picture, without the shortcuts that decoding for the model may take."""
        return replace(view, picture=PixelPicture(resize_image(view.image, *self.size)), K=view.K_at(*self.size))

    def _timed(self, example: Example, cameras: Cameras, record: Record) -> tuple[Reconstruction, Rendering]:
        model = SceneTracker(self.model, self.temporal) if example.history else self.model
        if len(example.inputs.views) not in self._warm_shapes:
            render(model.warm_up(len(example.inputs.views)).gaussians, cameras[0])
            self._warm_shapes.add(len(example.inputs.views))
        for frame in example.history:
            model.reconstruct(frame)
        with self._timer("latency_s.total", record):
            with self._timer("latency_s.reconstruct", record):
                scene = model.reconstruct(example.inputs)
            with self._timer("latency_s.render", record):
                drawn = render(scene.gaussians, cameras, depth_limit_m=DRAWN_DEPTH_LIMIT_M)
        return scene, drawn

    @contextmanager
    def _timer(self, key: str, record: Record) -> Iterator[None]:
        def now() -> float:
            if self.model.device.type == "cuda":
                torch.cuda.synchronize(self.model.device)
            return time.perf_counter()

        started = now()
        yield
        record.add(key, now() - started)

    def _reference(self, views: list[CameraView], real: PosedImages) -> Float[Tensor, "camera height width"] | None:
        if self.estimate_disparity is not None:
            return metrics.pcc_reference(self.estimate_disparity(real))
        stored = [self.examples.reference_disparity(view) for view in views]
        maps = [torch.from_numpy(resize_image(each, *self.size)) for each in stored if each is not None]
        return metrics.pcc_reference(torch.stack(maps).to(real.valid.device)) if len(maps) == len(views) else None

    def _score_pictures(self, comparison: Comparison, reference: Tensor | None, record: Record) -> None:
        # A view at a time: VGG's features of one picture take 100 MB.
        for camera in range(len(comparison.real)):
            view, is_input = slice(camera, camera + 1), camera < comparison.input_count
            real, valid, ambiguous = comparison.real[view].rgb, comparison.real.valid[view], comparison.ambiguous[view]
            # Ignored pixels must not leak into the windows of SSIM and LPIPS.
            drawn = torch.where(valid[..., None], comparison.drawn.rgb[view].clamp(0, 1), real)
            regions = {"input." if is_input else "novel.": valid}
            if self.examples.scores_inputs or not is_input:
                regions |= {"": valid, "inside_mask.": valid & ambiguous, "outside_mask.": valid & ~ambiguous}
            similarity = metrics.ssim_map(drawn, real)
            distances = self.lpips.maps(drawn, real) if self.lpips else []
            # The protocol's rasterizer does not divide depth by alpha.
            raw_depth = comparison.drawn.depth[view] * comparison.drawn.alpha[view]
            for group, region in regions.items():
                record.add(f"{group}psnr", metrics.psnr(drawn, real, region))
                record.add(f"{group}ssim", metrics.ssim_in_region(similarity, region))
                if distances:
                    record.add(f"{group}lpips", torch.stack([metrics.region_mean(d, region) for d in distances]).sum())
                if reference is not None:
                    record.add_moments(f"{group}pcc", metrics.moments(raw_depth[region], reference[view][region]))


def _ambiguous(scene: Reconstruction, cameras: Cameras) -> Bool[Tensor, "camera height width"]:
    """The mask itself at the input cameras; elsewhere, the pixels drawn mostly by masked or completion Gaussians."""
    own = _resized(scene.ambiguity.float(), cameras) > 0.5
    if len(cameras) == len(own):
        return own
    marked = scene.gaussians.source == int(GaussianSource.COMPLETION)
    marked[: scene.ambiguity.numel()] = scene.ambiguity.flatten()
    painted = replace(scene.gaussians, colors=marked.float()[:, None].expand(-1, 3))
    return torch.cat([own, render(painted, cameras[len(own) :]).rgb[..., 0] > 0.5])


def _resized(maps: Float[Tensor, "camera rows columns"], cameras: Cameras) -> Float[Tensor, "camera height width"]:
    return F.interpolate(maps[None], (cameras.height, cameras.width), mode="nearest-exact")[0]


def _score_depth(comparison: Comparison, example: Example, scene: Reconstruction, record: Record) -> None:
    base_depth = _resized(scene.depth, comparison.real.cameras)
    for camera, view in enumerate(example.inputs.views):
        if view.depth is None:
            continue
        valid = comparison.real.valid[camera]
        truth = torch.tensor(view.depth, device=valid.device)
        ratios, measured_m, pixels = metrics.depth_ratios(comparison.drawn.depth[camera], truth, valid)
        record.add("depth.abs_rel", (ratios - 1).abs().mean())
        record.add("depth.delta1", metrics.within_delta1(ratios).float().mean())
        record.add_moments("depth.pcc", metrics.moments(ratios * measured_m, measured_m))
        errs = ~metrics.within_delta1(metrics.depth_ratios(base_depth[camera], truth, valid)[0])
        _add_detection("mask.depth_", comparison.ambiguous[camera][pixels], errs, torch.ones_like(errs), record)


def _score_mask(comparison: Comparison, scene: Reconstruction, record: Record) -> None:
    record.add_share("mask.share", scene.ambiguity, scene.valid)
    real = comparison.real[comparison.input_count :]
    if len(real):
        base = scene.gaussians[scene.gaussians.source != int(GaussianSource.COMPLETION)]
        errs = (render(base, real.cameras).rgb.clamp(0, 1) - real.rgb).abs().mean(-1) > COLOUR_ERROR
        _add_detection("mask.", comparison.ambiguous[comparison.input_count :], errs, real.valid, record)


def _add_detection(prefix: str, marked: Tensor, errs: Tensor, valid: Tensor, record: Record) -> None:
    record.add_share(f"{prefix}precision", errs, marked & valid)
    record.add_share(f"{prefix}recall", marked, errs & valid)
    # The precision that a mask thrown at random would have.
    record.add_share(f"{prefix}error_share", errs, valid)
