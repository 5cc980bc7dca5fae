"""Making, saving and loading models. A checkpoint is a folder with config.json and model.safetensors."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from focusgs_core.devices import resolve_device
from focusgs_core.errors import InputError
from focusgs_core.files import atomic
from focusgs_core.model.base.pixel_aligned import PixelAlignedBase
from focusgs_core.model.config import ModelConfig, preset_names
from focusgs_core.model.focusgs import FocusGS
from focusgs_core.settings import merged, parse_settings

FORMAT_VERSION = 2
SHIPPED = Path(__file__).parent / "weights"
_MOST_ENTRIES_NAMED = 4


def build_model(config: ModelConfig, pretrained: bool = True) -> FocusGS:
    """A model to train. With `pretrained`, its ResNet and its depth prior start from what the config names."""
    model = _assemble(config)
    if pretrained and isinstance(model.base, PixelAlignedBase):
        resnet, network = model.base.encoder.image_features, model.base.prior.network
        if resnet is not None and config.encoder.resnet:
            resnet.load_pretrained(config.encoder.resnet)
        if network is not None and config.prior.starts_from:
            folder, prefix = _find(config.prior.starts_from), "base.prior.network."
            weights = _read_weights(folder).items()
            _load_whole(
                network, {name.removeprefix(prefix): t for name, t in weights if name.startswith(prefix)}, folder
            )
    return model


def load_model(
    name_or_folder: str | Path = "onboard",
    device: str | torch.device = "auto",
    overrides: Mapping[str, Any] | None = None,
) -> FocusGS:
    """A trained model, ready for use. `overrides` are laid over its config, e.g. {"ground_z_m": -0.33}."""
    target, folder = resolve_device(device), _find(name_or_folder)
    settings = merged(_read_config(folder)["model"], overrides or {})
    with torch.random.fork_rng(devices=[]):
        model = _assemble(parse_settings(ModelConfig, settings, f"the model {name_or_folder}"))
    weights = _read_weights(folder)
    turned_off = tuple(f"{part}." for part in ("completion", "fill") if overrides and getattr(model, part) is None)
    _load_whole(model, {name: tensor for name, tensor in weights.items() if not name.startswith(turned_off)}, folder)
    return model.to(target).eval()


def save_model(model: FocusGS, folder: str | Path) -> None:
    folder = Path(folder)
    others = {path.name for path in folder.glob("*")} - {"config.json", "model.safetensors"}
    if others:
        raise InputError(f"{folder} is not replaced by a checkpoint, because it holds {min(others)}")
    with atomic(folder) as partial:
        partial.mkdir()
        stored = {"format_version": FORMAT_VERSION, "model": model.config.model_dump(mode="json")}
        (partial / "config.json").write_text(json.dumps(stored, indent=2) + "\n")
        # save_file would leave the weights readable by their owner alone.
        weights = save({name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()})
        (partial / "model.safetensors").write_bytes(weights)


def _assemble(config: ModelConfig) -> FocusGS:
    model = FocusGS(config)
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            layer.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return model


def _find(name_or_folder: str | Path) -> Path:
    name, folder = str(name_or_folder), Path(name_or_folder).expanduser()
    if name in preset_names() and (SHIPPED / name).is_dir():
        return SHIPPED / name
    # The output folder of a training run holds its checkpoint in model/.
    for candidate in (folder, folder / "model"):
        if (candidate / "config.json").is_file() and (candidate / "model.safetensors").is_file():
            return candidate
    if name in preset_names():
        raise InputError(
            f"the preset {name} has no trained weights. Use onboard, or train it: "
            f"focusgs train SOURCE --preset {name} --out DIR, then pass DIR/model"
        )
    if not folder.exists():
        raise InputError(f"the model {name} is neither `onboard` nor a folder that exists")
    raise InputError(f"{folder} is no checkpoint: that is a folder with config.json and model.safetensors")


def _read_config(folder: Path) -> dict[str, Any]:
    path = folder / "config.json"
    try:
        stored = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(stored, dict) or not isinstance(stored.get("model"), dict) or "format_version" not in stored:
        raise InputError(f"{path} is not a FocusGS checkpoint's: it needs `format_version` and `model`")
    if stored["format_version"] not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path} has format version {stored['format_version']!r}; this release reads 1 to {FORMAT_VERSION}"
        )
    return stored


def _read_weights(folder: Path) -> dict[str, Tensor]:
    try:
        return load_file(folder / "model.safetensors")
    except SafetensorError as error:
        raise InputError(f"{folder / 'model.safetensors'} is damaged: {error}") from error


def _load_whole(module: nn.Module, weights: dict[str, Tensor], folder: Path) -> None:
    wanted = module.state_dict()
    if _read_config(folder)["format_version"] == 1:
        # It has no doubt head, and an untrained one changes nothing.
        weights = {name: tensor for name, tensor in wanted.items() if "doubt_head." in name} | weights
    problems = [f"{name} is missing" for name in wanted if name not in weights]
    for name, tensor in weights.items():
        if name not in wanted:
            problems.append(f"{name} has no place")
        elif tensor.shape != wanted[name].shape:
            problems.append(f"{name} is {list(tensor.shape)}, not {list(wanted[name].shape)}")
        elif not tensor.isfinite().all():
            problems.append(f"{name} is not finite")
    if problems:
        more = len(problems) - _MOST_ENTRIES_NAMED
        listed = "; ".join(problems[:_MOST_ENTRIES_NAMED]) + (f"; and {more} more" if more > 0 else "")
        raise InputError(f"the weights in {folder} do not fit the model: {listed}")
    module.load_state_dict(weights)
