"""The paper's loss: the whole render against every view, and the completion Gaussians alone inside the mask."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from pydantic import NonNegativeFloat, PositiveFloat, model_validator
from torch import Tensor, nn

from focusgs_core.geometry import SKY_RANGE_M, Gaussians, PosedImages, Reconstruction, Sample
from focusgs_core.model import FocusGS
from focusgs_core.model.coverage import Sightings
from focusgs_core.model.ground import Ground
from focusgs_core.model.priors.hub_depth import HubDepth
from focusgs_core.render import render
from focusgs_core.settings import Settings
from focusgs_core.training.losses import Masks, Scalar, log_depth_error, masked_lpips, masked_mean
from focusgs_core.training.lpips import Lpips

_MOST_VIEWS_SHOWN = 6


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
    lpips: NonNegativeFloat = 0.05
    """LPIPS, likewise."""
    rendered_depth: NonNegativeFloat = 0.05
    """Error of the rendered log depth, likewise."""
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
        scene = self.model(sample.inputs)
        inputs = self._taught(sample.inputs)
        for kind, weight, views in (
            ("input", weights.input_views, inputs),
            ("novel", weights.novel_views, sample.novel),
        ):
            if weight and views is not None:
                within = weights.l1, weights.mse, weights.lpips, weights.rendered_depth
                self._compare(terms, kind, scene.gaussians, views, views.valid, *(weight * each for each in within))
        if self.completion_weight:
            first = scene.depth.numel()
            completion = scene.gaussians[first : first + self.model.config.completion.queries]
            scaled = (
                self.completion_weight * each for each in (1, 0, weights.completion_lpips, weights.completion_depth)
            )
            self._compare(terms, "completion", completion, inputs, scene.ambiguity, *scaled)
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
        self, terms: "_Terms", kind: str, gaussians: Gaussians, views: PosedImages, mask: Masks, *weights: float
    ) -> None:
        l1, mse, lpips, depth = weights
        drawn, truth = render(gaussians, views.cameras), views.rgb
        difference = drawn.rgb - truth
        squared = masked_mean(difference.square().mean(-1), mask)
        terms.logged[f"{kind}/psnr"] = -10 * squared.detach().clamp(min=1e-10).log10()
        if l1:
            terms.add(f"{kind}/l1", l1, masked_mean(difference.abs().mean(-1), mask))
        if mse:
            terms.add(f"{kind}/mse", mse, squared)
        if lpips and self.lpips is not None:
            terms.add(f"{kind}/lpips", lpips, masked_lpips(self.lpips, drawn.rgb, truth, mask))
        if depth and views.depth is not None:
            # Expected depth is divided by alpha; weighting by it keeps the gradient bounded where little was drawn.
            error = log_depth_error(drawn.depth, views.depth, views.cameras) * drawn.alpha.detach()
            terms.add(f"{kind}/depth", depth, masked_mean(error, mask & (views.depth > 0)))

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
