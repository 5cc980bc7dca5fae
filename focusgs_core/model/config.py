"""A model's settings, and the presets."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from focusgs_core.errors import InputError
from focusgs_core.model.ambiguity import AmbiguityConfig
from focusgs_core.model.base.encoder import EncoderConfig
from focusgs_core.model.base.pixel_aligned import HeadConfig
from focusgs_core.model.completion import CompletionConfig
from focusgs_core.model.fill import FillConfig
from focusgs_core.model.ground import GroundSetting
from focusgs_core.model.plane_sweep import PlaneSweepConfig
from focusgs_core.model.priors import PriorConfig
from focusgs_core.settings import Settings, merged, parse_settings, read_yaml

PRESETS = Path(__file__).parent / "presets"

Side = Annotated[int, Field(ge=16, le=2048, multiple_of=8)]


class ModelConfig(Settings):
    height: Side = 224
    """Every camera's picture is brought to this height."""
    width: Side = 400
    """And to this width."""
    ground_z_m: GroundSetting = "auto"
    """The ground's z in the vehicle frame. `auto` is 0 if the top camera is then 1.35 to 4.5 m up, else estimated."""
    base: Literal["pixel_aligned", "plane_sweep"] = "pixel_aligned"
    """The model that makes the base Gaussians."""
    fuse_kernels: bool = False
    """On a GPU, compile the model for the first number of cameras that it meets. The first start takes minutes."""
    prior: PriorConfig = PriorConfig()
    encoder: EncoderConfig = EncoderConfig()
    head: HeadConfig = HeadConfig()
    plane_sweep: PlaneSweepConfig = PlaneSweepConfig()
    ambiguity: AmbiguityConfig = AmbiguityConfig()
    completion: CompletionConfig = CompletionConfig()
    fill: FillConfig = FillConfig()

    @model_validator(mode="after")
    def _encoder_has_features(self) -> "ModelConfig":
        if self.base == "pixel_aligned" and self.encoder.resnet is None and self.prior.network is None:
            raise ValueError("the encoder needs encoder.resnet or prior.network for its image features")
        return self


def preset_names() -> list[str]:
    return sorted(path.relative_to(PRESETS).with_suffix("").as_posix() for path in PRESETS.rglob("*.yaml"))


def load_config(name_or_path: str | Path, overrides: Mapping[str, Any] | None = None) -> ModelConfig:
    """A preset, or a YAML file. Either may name the one that it changes under `extends`."""
    return parse_settings(ModelConfig, merged(_read(str(name_or_path), ()), overrides or {}), str(name_or_path))


def _read(name: str, extended_by: tuple[str, ...]) -> dict[str, Any]:
    path = PRESETS / f"{name}.yaml" if name in preset_names() else Path(name)
    if not path.is_file():
        raise InputError(f"{name} is neither a file nor a preset ({', '.join(preset_names())})")
    if name in extended_by:
        raise InputError(f"{name} extends itself")
    values = read_yaml(path)
    if not isinstance(values, dict):
        raise InputError(f"{name} must hold `key: value` settings")
    parent = values.pop("extends", None)
    return values if parent is None else merged(_read(str(parent), (*extended_by, name)), values)
