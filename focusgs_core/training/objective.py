"""The paper's loss: the whole render against every view, and the completion Gaussians alone inside the mask."""

from dataclasses import replace
from typing import Annotated, NamedTuple

import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator
from torch import Tensor, nn

from focusgs_core.geometry import DRAWN_DEPTH_LIMIT_M, SKY_RANGE_M, Gaussians, PosedImages, Reconstruction, Sample
from focusgs_core.model import FocusGS
from focusgs_core.model.coverage import Sightings
from focusgs_core.model.ground import Ground
from focusgs_core.model.layers import reduced_precision
from focusgs_core.model.priors.hub_depth import HubDepth
from focusgs_core.render import render
from focusgs_core.settings import Settings
from focusgs_core.training.disocclusion import disoccluded
from focusgs_core.training.losses import (
    Masks,
    Planes,
    Scalar,
    log_depth_error,
    masked_lpips,
    masked_mean,
    random_window,
)
from focusgs_core.training.lpips import Lpips
from focusgs_core.training.metrics import SSIM_WINDOW, ssim_map
from focusgs_core.training.warped_pairs import warped_pair

_MOST_VIEWS_SHOWN = 6
_GOOD_ENOUGH_MSE = 1e-4

WindowSide = Annotated[int, Field(ge=16)]


class LossSettings(Settings):
    """Weights. A term with a weight of zero is not computed, and what it would need is not loaded."""

    input_views: NonNegativeFloat = 1 / 3
    """The whole render, seen from the input cameras."""
    novel_views: NonNegativeFloat = 2 / 3
    """The whole render, seen from the novel cameras."""
    l1: NonNegativeFloat = 1.0
    """Colour error, within each of those two."""
    mse: NonNegativeFloat = 0.0
    """Squared colour error, likewise."""
    log_mse: NonNegativeFloat = 0.0
    """The log of each view's squared error, likewise. Like PSNR, it lets no bad view drown out the good ones."""
    ssim: NonNegativeFloat = 0.0
    """1 - SSIM, in the novel views."""
    disoccluded: NonNegativeFloat = 0.0
    """Squared colour error, counted again for the novel pixels that were hidden from the inputs, by measured depth."""
    lpips: NonNegativeFloat = 0.05
    """LPIPS, in both kinds of view."""
    lpips_window: tuple[WindowSide, WindowSide] | None = None
    """To save time, take `lpips` in the novel views alone, in a random window of this height and width."""
    max_input_views: PositiveInt | None = None
    """To save time, compare the whole render with only this many of the input cameras, drawn at random."""
    warp_m: NonNegativeFloat = 0.0
    """A sample with depth but no novel view has one picture warped up to this far, and asks for the original back."""
    rendered_depth: NonNegativeFloat = 0.05
    """Error of the rendered log depth, in both kinds of view."""
    depth: NonNegativeFloat = 0.05
    """Error of the model's own log depth map."""
    completion: NonNegativeFloat = 1.0
    """The completion Gaussians alone, seen from the input cameras, inside the ambiguity mask."""
    completion_lpips: NonNegativeFloat = 0.05
    """LPIPS within that term, beside an L1 of weight 1."""
    completion_depth: NonNegativeFloat = 0.01
    """Log depth error within that term."""
    learned_mask: NonNegativeFloat = 0.1
    """Cross-entropy of a learned ambiguity mask, if the model has one."""
    learned_mask_error: PositiveFloat = 0.08
    """A learned mask should mark where the base Gaussians' colour is off by more than this."""
    teacher: str | None = None
    """A transformers depth model, by hub name or folder, that labels input pixels which have no measured depth."""
    teacher_is_relative: bool = False
    """The teacher gives disparity of unknown scale, which is fitted to the ground plane."""

    @model_validator(mode="after")
    def _looks_at_something(self) -> "LossSettings":
        if not self.input_views + self.novel_views:
            raise ValueError("input_views and novel_views cannot both be zero")
        return self


class _Parts(NamedTuple):
    """Weights within the comparison of one render."""

    l1: float = 0
    mse: float = 0
    log_mse: float = 0
    ssim: float = 0
    lpips: float = 0
    depth: float = 0


class Objective(nn.Module):
    def __init__(self, model: FocusGS, settings: LossSettings) -> None:
        super().__init__()
        self.model, self.settings = model, settings
        self.completion_weight = settings.completion if model.completion is not None else 0.0
        needs_lpips = settings.lpips or self.completion_weight * settings.completion_lpips
        needs_depth = settings.depth or settings.rendered_depth or self.completion_weight * settings.completion_depth
        self.lpips = Lpips() if needs_lpips else None
        self.teacher = None
        if settings.teacher and needs_depth:
            self.teacher = HubDepth(settings.teacher, settings.teacher_is_relative)

    def forward(self, sample: Sample) -> dict[str, Tensor]:
        """The loss, and each of its terms before weighting."""
        weights, terms = self.settings, _Terms()
        can_warp = sample.inputs.depth is not None and self.model.config.base == "pixel_aligned"
        if weights.warp_m and sample.novel is None and can_warp:
            sample = warped_pair(self.model, sample, weights.warp_m)
        scene = self.model(sample.inputs)
        inputs = self._taught(sample.inputs)
        both = _Parts(weights.l1, weights.mse, weights.log_mse, lpips=weights.lpips, depth=weights.rendered_depth)
        if weights.input_views:
            shown = torch.randperm(len(inputs))[: weights.max_input_views] if weights.max_input_views else slice(None)
            parts = both._replace(lpips=0) if weights.lpips_window else both
            self._compare(terms, "input", weights.input_views, parts, scene.gaussians, inputs[shown])
        if weights.novel_views and sample.novel is not None:
            parts = both._replace(ssim=weights.ssim)
            squares = self._compare(terms, "novel", weights.novel_views, parts, scene.gaussians, sample.novel)
            if weights.disoccluded:
                hidden = squares * disoccluded(sample.inputs, sample.novel)
                terms.add("novel/disoccluded", weights.disoccluded, masked_mean(hidden, sample.novel.valid))
        if self.completion_weight:
            first = scene.depth.numel()
            completion = scene.gaussians[first : first + self.model.config.completion.queries]
            parts = _Parts(l1=1, lpips=weights.completion_lpips, depth=weights.completion_depth)
            views = replace(inputs, valid=scene.ambiguity)
            self._compare(terms, "completion", self.completion_weight, parts, completion, views)
        if weights.depth and inputs.depth is not None:
            error = log_depth_error(scene.depth, inputs.depth, inputs.cameras)
            terms.add("depth", weights.depth, masked_mean(error, inputs.valid & (inputs.depth > 0)))
        if weights.learned_mask and scene.ambiguity_logit is not None:
            wrong = _where_base_errs(scene, sample.novel or inputs, weights.learned_mask_error)
            error = F.binary_cross_entropy_with_logits(scene.ambiguity_logit, wrong.float(), reduction="none")
            # Errors are rare. Unless both classes count alike, the mask starts by marking nothing.
            balanced = masked_mean(error, inputs.valid & wrong) + masked_mean(error, inputs.valid & ~wrong)
            terms.add("learned_mask", weights.learned_mask, balanced / 2)
        return {"loss": terms.total, **terms.logged, "ambiguous_share": scene.ambiguity.float().mean()}

    def pictures(self, sample: Sample) -> dict[str, Tensor]:
        """Cameras side by side. Rows: the real picture, the render, its depth; for inputs, then the mask."""
        scene, sheets = self.model(sample.inputs), {}
        for kind, views in (("input", sample.inputs), ("novel", sample.novel)):
            if views is not None:
                shown = views[:_MOST_VIEWS_SHOWN]
                drawn = render(scene.gaussians, shown.cameras)
                nearness = (2 / drawn.depth.clamp(min=2)).sqrt() * drawn.alpha
                rows = [shown.rgb, drawn.rgb, nearness[..., None].expand_as(drawn.rgb)]
                if kind == "input":
                    rows.append(shown.rgb * (0.25 + 0.75 * scene.ambiguity[:_MOST_VIEWS_SHOWN, ..., None]))
                sheets[kind] = torch.cat([torch.cat(row.unbind(0), dim=1) for row in rows])
        return sheets

    def _compare(
        self, terms: "_Terms", kind: str, weight: float, parts: _Parts, scene: Gaussians, views: PosedImages
    ) -> Planes:
        """Adds the terms, and returns each pixel's squared colour error."""
        drawn, truth, mask = render(scene, views.cameras, depth_limit_m=DRAWN_DEPTH_LIMIT_M), views.rgb, views.valid
        difference = drawn.rgb - truth
        squares = difference.square().mean(-1)
        errors = {"mse": masked_mean(squares, mask)}
        terms.logged[f"{kind}/psnr"] = -10 * errors["mse"].detach().clamp(min=1e-10).log10()
        if parts.l1:
            errors["l1"] = masked_mean(difference.abs().mean(-1), mask)
        if parts.log_mse:
            errors["log_mse"] = (torch.vmap(masked_mean)(squares, mask) / _GOOD_ENOUGH_MSE).log1p().mean()
        if parts.ssim:
            edge, shown = SSIM_WINDOW // 2, mask[..., None]
            dissimilarity = 1 - ssim_map(drawn.rgb * shown, truth * shown)
            errors["ssim"] = masked_mean(dissimilarity, mask[:, edge:-edge, edge:-edge])
        if parts.lpips and self.lpips is not None:
            window = random_window(mask, self.settings.lpips_window if kind == "novel" else None)
            with reduced_precision(truth):
                errors["lpips"] = masked_lpips(self.lpips, drawn.rgb[window], truth[window], mask[window])
        if parts.depth and views.depth is not None:
            # Expected depth is divided by alpha; weighting by it keeps the gradient bounded where little was drawn.
            measured = views.depth.clamp(max=DRAWN_DEPTH_LIMIT_M)
            error = log_depth_error(drawn.depth, measured, views.cameras) * drawn.alpha.detach()
            errors["depth"] = masked_mean(error, mask & (views.depth > 0))
        for name, error in errors.items():
            if share := getattr(parts, name):
                terms.add(f"{kind}/{name}", weight * share, error)
        return squares

    def _taught(self, inputs: PosedImages) -> PosedImages:
        if self.teacher is None:
            return inputs
        ground = Ground.under(inputs.cameras, self.model.config.ground_z_m)
        guess = self.teacher(inputs.rgb.permute(0, 3, 1, 2), inputs.valid, inputs.cameras, ground)
        guess = guess.nan_to_num(0.0).clamp(0, SKY_RANGE_M)
        return replace(
            inputs, depth=guess if inputs.depth is None else torch.where(inputs.depth > 0, inputs.depth, guess)
        )


class _Terms:
    def __init__(self) -> None:
        self.total: Scalar = torch.zeros(())
        self.logged: dict[str, Scalar] = {}

    def add(self, name: str, weight: float, value: Scalar) -> None:
        self.total = self.total + weight * value
        self.logged[name] = value.detach()


@torch.no_grad()
def _where_base_errs(scene: Reconstruction, views: PosedImages, threshold: float) -> Masks:
    """The input pixels whose point lands, in any of `views`, where the base Gaussians alone get the colour wrong."""
    drawn = render(scene.gaussians[: scene.depth.numel()], views.cameras)
    error = F.avg_pool2d(((drawn.rgb - views.rgb).abs().mean(-1) * views.valid)[:, None], 5, 1, 2)
    sightings = Sightings.of(scene.cameras.unproject(scene.depth).transpose(0, 1).flatten(1), views.cameras)
    return ((sightings.sample(error)[:, 0] > threshold) & (sightings.quality > 0)).any(0).view_as(scene.depth)
