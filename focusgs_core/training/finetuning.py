"""Adapting a trained model to one drive, judged on frames that training never sees."""

import json
import logging
from collections.abc import Sequence
from copy import copy
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
import torch

from focusgs_core.errors import InputError
from focusgs_core.files import atomic
from focusgs_core.geometry import Sample
from focusgs_core.model import FocusGS, load_model, save_model
from focusgs_core.ranks import Rank
from focusgs_core.training.loader import Unreadable, read_sample
from focusgs_core.training.loop import fit
from focusgs_core.training.objective import LossSettings, Objective
from focusgs_core.training.recipe import Recipe, starting_model
from focusgs_core.training.run_folder import RunFolder
from focusgs_core.training.samples import Example, Examples, Samples, open_examples, split_weight
from focusgs_core.training.samples.drives import DriveExamples

_LEAST_STEP_M = 0.25
_FARTHEST_REACH_M = 10.0
_MOST_JUDGED = 8

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scores:
    loss: float
    novel_psnr: float
    input_psnr: float


@dataclass(frozen=True)
class Report:
    held_out: list[str]
    steps: int
    before: Scores
    after: Scores
    kept: str  # "tuned" or "original"


def finetune(sources: tuple[str, ...], start: str, out: Path, recipe: Recipe) -> Report | None:
    """Leaves the better model in `out/model`. Only the first rank reports."""
    if not sources:
        raise InputError("no source was given")
    if not (recipe.loss.input_views and recipe.loss.novel_views):
        raise InputError("finetune judges by input and novel views, so neither may have a weight of zero")
    run = out / "training"
    if not RunFolder(run).recipe.exists() and any((out / name).exists() for name in ("model", "finetune.json")):
        raise InputError(f"{out} holds results that this run would overwrite; choose another folder")
    device = Rank.from_environment().device(recipe.loop.device)
    original = load_model(start, device)
    model = starting_model(recipe, None, start)
    size = model.config.height, model.config.width
    if size != (original.config.height, original.config.width):
        raise InputError("finetune keeps the model's picture size; to change it, use `focusgs train --init`")
    names, weights = zip(*map(split_weight, sources), strict=True)
    taught, held = zip(*(_hold_out(name, size, recipe) for name in names), strict=True)
    with_depth = recipe.data.depth != "none"
    judged = _judged_samples(Samples(held, weights, size, with_depth))

    draws = Samples(taught, weights, size, with_depth).draws(recipe.loop.seed)
    progress = fit(Objective(model, recipe.loss), draws, run, recipe.loop, recipe.about(sources, start))
    if Rank.from_environment().index:
        return None
    tuned = load_model(run / "model", device)
    before, after = (_score(each, judged, recipe.loss) for each in (original, tuned))
    # PSNR alone would reward a model that blurs, and the loss alone one that only fits its input views better.
    better = after.loss < before.loss and after.novel_psnr > before.novel_psnr
    save_model(tuned if better else original, out / "model")
    report = Report([sample.name for sample in judged], progress.step, before, after, "tuned" if better else "original")
    with atomic(out / "finetune.json") as partial:
        partial.write_text(json.dumps(asdict(report), indent=2) + "\n")
    return report


def _hold_out(source: str, size: tuple[int, int], recipe: Recipe) -> tuple[Examples, Examples]:
    """What to train on and what to judge by. Data sets have their own splits; a drive gives up its last tenth."""
    drive = open_examples(source, *size, "all", recipe.data)
    if not isinstance(drive, DriveExamples):
        taught, held = (open_examples(source, *size, split, recipe.data) for split in ("train", "val"))
        if not len(taught) or not len(held) or taught.name(0) == held.name(0):
            raise InputError(f"{source} needs samples in both its `train` and its `val` split, and not the same ones")
        return taught, held
    moving, steps_m = _moving_frames(drive)
    if len(steps_m) < 2:
        raise InputError(
            f"finetune needs three or more frames with ego poses, {_LEAST_STEP_M} to {_FARTHEST_REACH_M:g} m apart; "
            f"{source} has {len(drive)} frames, {np.isfinite(drive.positions[:, 0]).sum()} of them with a pose"
        )
    reach_m = max(recipe.data.reach_m, 1.25 * float(np.median(steps_m)))
    drive.settings = recipe.data.model_copy(update={"reach_m": reach_m})
    cut = len(moving) - max(1, len(moving) // 10)
    # A lone held-out frame can only be judged at the frames before it.
    return _part_of(drive, moving[:cut]), _Tail(_part_of(drive, moving), cut)


def _moving_frames(drive: DriveExamples) -> tuple[list[int], list[float]]:
    """The posed frames, less those of a standstill, which teach nothing about depth; and the steps between them."""
    kept: list[int] = []
    steps_m = []
    for index in np.flatnonzero(np.isfinite(drive.positions[:, 0])).tolist():
        if kept and drive.places[index] == drive.places[kept[-1]]:
            step_m = float(np.linalg.norm(drive.positions[index] - drive.positions[kept[-1]]))
            if step_m < _LEAST_STEP_M:
                continue
            if step_m <= _FARTHEST_REACH_M:
                steps_m.append(step_m)
        kept.append(index)
    return kept, steps_m


def _part_of(drive: DriveExamples, frames: Sequence[int]) -> DriveExamples:
    part, rows = copy(drive), list(frames)
    part.chosen, part.places, part.positions = drive.chosen[rows], drive.places[rows], drive.positions[rows]
    return part


class _Tail(Examples):
    def __init__(self, whole: Examples, first: int) -> None:
        self.whole, self.first, self.protocol = whole, first, whole.protocol

    def __len__(self) -> int:
        return len(self.whole) - self.first

    def name(self, index: int) -> str:
        return self.whole.name(self.first + index)

    def read(self, index: int, random: np.random.Generator | None = None) -> Example:
        return self.whole.read(self.first + index, random)


def _judged_samples(held: Samples) -> list[Sample]:
    indices = np.linspace(0, len(held) - 1, min(len(held), _MOST_JUDGED)).round().astype(int).tolist()
    judged = []
    for index in indices:
        sample = read_sample(held, index)
        if isinstance(sample, Unreadable):
            logger.warning("a held-out sample is unreadable: %s", sample.reason)
        elif sample.novel is not None:
            judged.append(sample)
    if not judged:
        raise InputError("no held-out frame is readable and has another frame within reach to be judged at")
    return judged


@torch.no_grad()
def _score(model: FocusGS, samples: Sequence[Sample], loss: LossSettings) -> Scores:
    objective = Objective(model, loss).to(model.device).eval()
    results = [objective(sample.to(model.device)) for sample in samples]
    return Scores(*(fmean(float(each[name]) for each in results) for name in ("loss", "novel/psnr", "input/psnr")))
