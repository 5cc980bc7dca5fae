"""How a model is trained: the loss, the loop and the data, and the model it starts as."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from focusgs_core.model import FocusGS, ModelConfig, build_model, load_config, load_model
from focusgs_core.model.config import preset_names
from focusgs_core.settings import Settings, merged, parse_settings, read_yaml
from focusgs_core.training.loop import LoopSettings
from focusgs_core.training.objective import LossSettings
from focusgs_core.training.samples import SampleSettings, split_weight

RECIPES = Path(__file__).parent / "recipes"

logger = logging.getLogger(__name__)


class Recipe(Settings):
    model: dict[str, Any] = {}  # noqa: RUF012
    """Changes to the config of the preset or checkpoint."""
    loss: LossSettings = LossSettings()
    loop: LoopSettings = LoopSettings()
    data: SampleSettings = SampleSettings()

    def about(self, sources: tuple[str, ...], start: str | None) -> dict[str, Any]:
        """What `fit` must know, beyond what it sees itself, to tell this run from another."""
        named = [[_absolute(source), weight] for source, weight in map(split_weight, sources)]
        return {"sources": named, "start": start and _absolute(start)} | self.model_dump(
            mode="json", include={"loss", "data"}
        )


def load_recipe(name: str | None, changes: Mapping[str, Any] | None = None) -> Recipe:
    """A preset trains by the recipe of its family: `paper/learned-mask` by `paper`. Any other gets the defaults."""
    family = name.partition("/")[0] if name in (*preset_names(), "finetune") and name else None
    path = RECIPES / f"{family}.yaml"
    values = read_yaml(path) if path.is_file() else {}
    return parse_settings(Recipe, merged(values, changes or {}), "the training settings")


def starting_model(recipe: Recipe, preset: str | None, checkpoint: str | None = None) -> FocusGS:
    """The preset's model, else the checkpoint's, with every weight of the checkpoint that fits it."""
    trained = None if checkpoint is None else load_model(checkpoint, "cpu")
    if preset is None and trained is not None:
        config = parse_settings(ModelConfig, merged(trained.config.model_dump(), recipe.model), str(checkpoint))
    else:
        config = load_config(preset or "onboard", recipe.model)
    prior = config.prior
    if "network" not in prior.model_fields_set and (trained is not None or prior.starts_from):
        # A config that does not describe the prior's network takes the shape of the one that it starts from.
        donor = trained or load_model(str(prior.starts_from), "cpu")
        prior = prior.model_copy(update={"network": donor.config.prior.network or prior.network})
    if trained is not None:
        prior = prior.model_copy(update={"starts_from": None})
    torch.manual_seed(recipe.loop.seed)
    pretrained = trained is None or config.encoder.resnet != trained.config.encoder.resnet
    model = build_model(config.model_copy(update={"prior": prior}), pretrained)
    if trained is not None:
        _copy_what_fits(trained.state_dict(), model, str(checkpoint))
    return model


def _copy_what_fits(weights: Mapping[str, torch.Tensor], model: FocusGS, origin: str) -> None:
    shapes = {name: tensor.shape for name, tensor in model.state_dict().items()}
    fitting = {name: tensor for name, tensor in weights.items() if shapes.get(name) == tensor.shape}
    model.load_state_dict(fitting, strict=False)
    for names, message in (
        (shapes.keys() - fitting.keys(), "%s has no fitting weights for some of %s; those start anew"),
        (weights.keys() - shapes.keys(), "%s has weights in %s that this model has no place for"),
    ):
        if names:
            logger.warning(message, origin, ", ".join(sorted({".".join(name.split(".")[:2]) for name in names})))


def _absolute(name: str) -> str:
    path = Path(name).expanduser()
    return str(path.resolve()) if path.exists() else name
