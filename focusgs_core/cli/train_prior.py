"""`focusgs train-prior`: train the built-in depth prior on pictures with depth."""

import logging
from pathlib import Path

import torch
from pydantic import Field
from tyro.conf import OmitArgPrefixes, Positional

from focusgs_core.devices import resolve_device
from focusgs_core.errors import InputError
from focusgs_core.model import build_model, load_config
from focusgs_core.settings import Settings
from focusgs_core.training.loop import LoopSettings, fit
from focusgs_core.training.prior.batches import BatchSettings, DepthBatches
from focusgs_core.training.prior.objective import PriorObjective
from focusgs_core.training.prior.pictures import generate_pictures, read_pictures
from focusgs_core.training.prior.sky_labels import label_sky

logger = logging.getLogger(__name__)


class Arguments(Settings):
    """Train the built-in depth prior. DIR/model is a whole model whose other parts are still plain geometry."""

    sources: Positional[tuple[str, ...]] = Field(min_length=1)
    """Clip folders with depth, or nuScenes roots with LiDAR. Their vehicle frames must lie on the ground."""
    out: Path
    """Folder for the run. The same command resumes it."""
    preset: str = "onboard"
    """A preset's name, or a YAML file of model settings."""
    init: str | None = None
    """A trained model, by name or folder, whose prior to go on from."""
    only_doubt: bool = False
    """Keep the depth of `--init`, and only learn how far off it is. A new `--seed` gives streets it has not seen."""
    validate_on: tuple[str, ...] = ()
    """Sources to report AbsRel on at the end."""
    batch: BatchSettings = BatchSettings()
    loop: OmitArgPrefixes[LoopSettings] = LoopSettings(
        steps=20_000, learning_rate=1e-3, backbone_rate_share=0.4, weight_decay=0.05, ema_decay=0.998
    )


def run(arguments: Arguments) -> None:
    batch, loop = arguments.batch, arguments.loop
    if arguments.only_doubt and not (arguments.init and batch.generated):
        raise InputError("--only-doubt needs --init, and generated pictures in the batch")
    config = load_config(arguments.preset, {"prior": {"starts_from": arguments.init}})
    torch.manual_seed(loop.seed)
    objective = PriorObjective(build_model(config), arguments.only_doubt)
    real = read_pictures(arguments.sources)
    held_out = {source: read_pictures([source]) for source in arguments.validate_on}
    if config.prior.network and config.prior.network.backbone and not arguments.only_doubt:
        real = label_sky(real, config.prior.network.backbone, resolve_device(loop.device))
    generated = generate_pictures(batch.streets if batch.generated else 0, loop.seed)
    batches = DepthBatches(real, generated, (config.height, config.width), batch, loop.seed)
    fit(
        objective, batches, arguments.out, loop, about={"sources": list(arguments.sources), "batch": batch.model_dump()}
    )
    for source, pictures in held_out.items():
        logger.info("AbsRel on %s: %.4f", source, objective.abs_rel(pictures))
