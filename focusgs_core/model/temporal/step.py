"""One frame of a drive as a pure function: static in shape and free of host synchronisation, like the model."""

from dataclasses import dataclass, replace

import torch
from jaxtyping import Float
from torch import Tensor

from focusgs_core.geometry import Gaussians, GaussianSource, PosedImages, Reconstruction
from focusgs_core.model.filters import Maps, enlarged, halved
from focusgs_core.model.focusgs import FocusGS
from focusgs_core.model.ground import Ground
from focusgs_core.model.priors.prior import Prior
from focusgs_core.model.road_fill import ROAD_GAUSSIANS, still_unseen
from focusgs_core.model.temporal.lidar import lidar_correction
from focusgs_core.model.temporal.memory import Remembered, carried_forward, worth_remembering
from focusgs_core.model.temporal.parallax import Parallax, Surfaces, expected_source, find_parallax
from focusgs_core.model.temporal.repair import Repair, repaired
from focusgs_core.model.temporal.settings import TemporalSettings
from focusgs_core.model.temporal.soiling import LensEvidence
from focusgs_core.model.temporal.texture import Textures
from focusgs_core.model.temporal.warping import Warp


@dataclass(frozen=True)
class Sight:
    """What a frame's cameras leave to the next frame. Every tensor runs over the cameras first."""

    surfaces: Surfaces
    known: Maps  # at half size: 0 where the colours are masked or guessed
    lens: LensEvidence
    gaussians: Gaussians


@dataclass(frozen=True)
class Past:
    """In the vehicle frame of the frame that left it."""

    sight: Sight
    memory: Remembered
    scale: Float[Tensor, ""]  # the log of the factor by which the prior has been too near


@dataclass(frozen=True)
class StepInput:
    images: PosedImages
    lidar_m: Maps | None  # at half size
    past: Past | None
    motion: Float[Tensor, "4 4"]  # from the past's vehicle frame to the present one
    elapsed_s: Float[Tensor, ""]


@dataclass(frozen=True)
class StepOutput:
    scene: Reconstruction
    past: Past


@dataclass(frozen=True)
class Step:
    """Equal steps share one CUDA graph."""

    model: FocusGS
    settings: TemporalSettings

    def __call__(self, given: StepInput) -> StepOutput:
        return _Frame(self.model, self.settings, given).reconstruct()


class _Frame:
    def __init__(self, model: FocusGS, settings: TemporalSettings, given: StepInput) -> None:
        self.model, self.settings, self.given, self.images = model, settings, given, given.images
        self.known = self.clear = halved(self.images.valid[:, None].float())
        self.cameras = self.images.cameras.resized(*self.clear.shape[-2:])
        self.colors = halved(self.images.pixels.permute(0, 3, 1, 2).contiguous().float()).div_(255)
        self.lens = LensEvidence.none(self.clear)
        self.repair: Repair | None = None
        self.parallax: Parallax | None = None
        if given.past is not None and settings.soiling:
            self._clean(given.past.sight)
        self.textures = Textures.of(self.colors, self.clear)

    def reconstruct(self) -> StepOutput:
        given, past = self.given, self.given.past
        scene = self.model(self.images, self._corrected if self.model.config.base == "pixel_aligned" else None)
        surfaces = self._surfaces(scene.depth.log(), scene.sky)
        stands = torch.zeros_like(self.clear) if self.parallax is None else self.parallax.stands
        sight = Sight(surfaces, self.known, self.lens, worth_remembering(scene, surfaces, stands))
        if past is None or not self.settings.memory:
            memory = Remembered.nothing(self.settings.memory, scene.depth.device)
        else:
            memory = carried_forward(past.memory, past.sight.gaussians, given.motion, given.elapsed_s, scene)
            if self.model.fill is not None and self.model.fill.has_road:
                road = scene.gaussians[-ROAD_GAUSSIANS:]
                road.opacities.mul_(still_unseen(road, memory.gaussians))
        scene = replace(scene, gaussians=Gaussians.concatenate([scene.gaussians, memory.gaussians]))
        scale = scene.depth.new_zeros(()) if self.parallax is None else self.parallax.scale
        return StepOutput(self._labelled(scene), Past(sight, memory, scale))

    def _clean(self, sight: Sight) -> None:
        before = sight.surfaces
        source = expected_source(before, Warp.between(self.cameras, before.cameras.moved(self.given.motion)))
        self.lens = sight.lens.then(self.images.pixels[:, None, ..., 1] / 255, self.clear, source)
        # Painting over nothing changes nothing, and only a CPU can ask without waiting.
        if self.clear.is_cpu and not self.lens.soiled.any():
            return
        soiled = sight.lens.soiled, self.lens.soiled
        self.repair = repaired(self.images, self.colors, soiled, before, sight.known, source)
        self.images, self.colors, self.known = self.repair.images, self.repair.colors, self.repair.known
        self.clear = halved((self.images.valid & ~self.repair.painted)[:, None].float())

    def _surfaces(self, log_depth: Tensor, sky: Tensor) -> Surfaces:
        solid = self.clear * (1 - halved(sky[:, None].float()))
        return Surfaces(self.cameras, self.colors, self.textures, halved(log_depth[:, None]), solid)

    def _corrected(self, prior: Prior) -> Prior:
        past, lidar_m = self.given.past, self.given.lidar_m
        if past is None and lidar_m is None:
            return prior
        now = self._surfaces(prior.log_depth, prior.sky)
        change = torch.zeros_like(now.log_depth)
        if past is not None and (self.settings.parallax or self.settings.memory):
            before = replace(past.sight.surfaces, cameras=past.sight.surfaces.cameras.moved(self.given.motion))
            ground = Ground.under(self.cameras, self.model.config.ground_z_m)
            self.parallax = find_parallax(now, before, past.scale, ground)
            # Depth that the source supplies is measured already.
            if self.settings.parallax and self.images.depth is None:
                change = self.parallax.change
        if lidar_m is not None:
            change = change + lidar_correction(now.log_depth + change, lidar_m, self.colors, now.solid)
        return replace(prior, log_depth=prior.log_depth + enlarged(change, prior.sky.shape[-2:])[:, 0])

    def _labelled(self, scene: Reconstruction) -> Reconstruction:
        if self.repair is None:
            return replace(scene, soiled=torch.zeros_like(scene.valid)) if self.settings.soiling else scene
        painted = self.repair.painted & scene.valid
        guessed = enlarged(self.repair.known, painted.shape[-2:])[:, 0] < 0.5
        source = scene.gaussians.source[: painted.numel()].view_as(painted)
        source.masked_fill_(painted, GaussianSource.MEMORY).masked_fill_(painted & guessed, GaussianSource.FILL)
        return replace(scene, soiled=painted)
