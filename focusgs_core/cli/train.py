"""focusgs train: sources in, a trained model out."""

import logging
from pathlib import Path
from typing import Any

import tyro

from focusgs_core.cli.flags import parse_assignments
from focusgs_core.settings import Settings, merged
from focusgs_core.training.loop import fit
from focusgs_core.training.objective import Objective
from focusgs_core.training.recipe import Recipe, load_recipe, starting_model
from focusgs_core.training.samples import open_samples

logger = logging.getLogger(__name__)
Section = tyro.conf.Suppress[dict[str, Any] | None]


class TrainingFlags(Settings):
    """What `train` and `finetune` share. A flag that is left out takes its value from the recipe."""

    sources: tyro.conf.Positional[tuple[str, ...]] = ()
    """Bags, nuScenes roots, clip folders, RealEstate10K folders or `street[:SEED]`. SOURCE@2 doubles its share."""
    out: Path
    """The folder to write to. The checkpoint is OUT/model."""
    config: Path | None = None
    """A YAML file with any of these settings, and the sections `loop`, `loss`, `data` and `model_changes`."""
    set: tuple[str, ...] = ()
    """Changes to the model's config or the recipe, such as completion.queries=10000 loss.lpips=0."""
    steps: int | None = None
    """Optimiser steps."""
    minutes: float | None = None
    """End after this much training time, if that comes first."""
    batch_size: int | None = None
    """Samples a step on each rank."""
    learning_rate: float | None = None
    """The peak learning rate."""
    freeze_prior: tyro.conf.FlagCreatePairsOff[bool] = False
    """Keep the built-in depth prior as it is, also where the recipe would train it."""
    teacher: str | None = None
    """A metric depth model of transformers, by hub name or folder, that labels pixels with no measured depth."""
    seed: int | None = None
    """Decides the first weights and the order of the samples."""
    workers: int | None = None
    """Processes that read samples ahead, for each rank."""
    device: str | None = None
    """auto, cpu, cuda or cuda:N."""
    loop: Section = None
    loss: Section = None
    data: Section = None
    model_changes: Section = None

    def recipe(self, name: str | None) -> Recipe:
        """The recipe of that name, under the config file, under --set, under the other flags."""
        changes = _given(model=self.model_changes, loop=self.loop, loss=self.loss, data=self.data)
        for key, value in parse_assignments(self.set).items():
            changes = merged(changes, {key: value} if key in Recipe.model_fields else {"model": {key: value}})
        loop = self.model_dump(include={"steps", "batch_size", "learning_rate", "seed", "workers", "device"})
        flags = {"loop": _given(**loop, max_minutes=self.minutes), "loss": _given(teacher=self.teacher)}
        if self.freeze_prior:
            flags["model"] = {"prior": {"frozen": True}}
        return load_recipe(None, merged(load_recipe(name, changes).model_dump(), flags))


class Arguments(TrainingFlags):
    """Train a model, alone or under torchrun or srun. The same command resumes a run that was interrupted."""

    preset: str | None = None
    """The model and its recipe, such as onboard (the default), paper, paper/learned-mask or re10k; or a YAML file."""
    init: str | None = None
    """A trained model to start from, by name or folder. With no --preset, its config is used too."""


def run(arguments: Arguments) -> None:
    recipe = arguments.recipe(arguments.preset or (None if arguments.init else "onboard"))
    model = starting_model(recipe, arguments.preset, arguments.init)
    samples = open_samples(arguments.sources, model.config.height, model.config.width, "train", recipe.data)
    for part in samples.parts:
        logger.info("%d samples: %s", len(part), part.protocol)
    about = recipe.about(arguments.sources, arguments.init) | {"samples": len(samples)}
    fit(Objective(model, recipe.loss), samples.draws(recipe.loop.seed), arguments.out.expanduser(), recipe.loop, about)


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}
