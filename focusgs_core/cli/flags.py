"""Flags, laid over a command's YAML config."""

import argparse
from pathlib import Path
from typing import Annotated, Any, TypeVar

import tyro
import yaml

from focusgs_core.errors import InputError
from focusgs_core.ingest.settings import IngestSettings
from focusgs_core.settings import Settings, merged, parse_settings, read_yaml

S = TypeVar("S", bound=Settings)
Source = Annotated[str, tyro.conf.Positional, tyro.conf.arg(metavar="SOURCE")]
_READ_THEIR_OWN_CONFIG = (".bag", ".check")  # for these commands, it holds ingest settings alone


class ModelFlags(Settings):
    model: str = "onboard"
    """A shipped model's name, or a checkpoint folder."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""


def parse_flags(kind: type[S], words: list[str], prog: str) -> S:
    """For a command with a `config` field, that file gives the defaults of all flags that have one."""
    finder = argparse.ArgumentParser(prog, add_help=False, allow_abbrev=False)
    finder.add_argument("--config", type=lambda name: Path(name).expanduser())
    path = finder.parse_known_args(words)[0].config
    if path is None or "config" not in kind.model_fields or kind.__module__.endswith(_READ_THEIR_OWN_CONFIG):
        return tyro.cli(kind, args=words, prog=prog)
    values = read_yaml(path)
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold settings by name, such as `max_frames: 10`")
    if (
        "ingest" in kind.model_fields
        and kind.model_fields.keys().isdisjoint(values)
        and _describes_only_the_rig(values)
    ):
        values = {"ingest": IngestSettings.from_file(path)}
    required = [name for name, field in kind.model_fields.items() if field.is_required() and name not in values]
    defaults = parse_settings(kind, dict.fromkeys(required, "") | values, str(path))
    return tyro.cli(
        kind, args=words, prog=prog, default=defaults.model_copy(update=dict.fromkeys(required, tyro.MISSING))
    )


def _describes_only_the_rig(values: dict) -> bool:
    """A file of ingest settings, or the node's parameter file."""
    names = {str(key).partition(".")[0] for key in values}
    return bool(names & IngestSettings.model_fields.keys()) or "ros__parameters" in str(values)


def parse_assignments(assignments: tuple[str, ...]) -> dict[str, Any]:
    """("a.b=1",) gives {"a": {"b": 1}}."""
    result: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"{assignment!r} is not of the form KEY=VALUE, as in ambiguity.threshold=0.1")
        try:
            value = yaml.safe_load(text)
        except yaml.YAMLError as error:
            raise InputError(f"the value in {assignment!r} is not valid YAML") from error
        for part in reversed(key.split(".")):
            value = {part: value}
        result = merged(result, value)
    return result
