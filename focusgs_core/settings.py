"""Typed settings, declared once and filled from flags, YAML, JSON or ROS parameters."""

import math
import os
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, field_validator, model_validator

from focusgs_core.errors import InputError

S = TypeVar("S", bound=BaseModel)
_MOST_PROBLEMS_SHOWN = 5


class Settings(BaseModel):
    """Base of every config. The string under a field is its help text."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, protected_namespaces=(), allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _suggest_nearest_key(cls, values: Any) -> Any:
        if isinstance(values, Mapping):
            for key in values:
                if key not in cls.model_fields:
                    nearest = get_close_matches(str(key), list(cls.model_fields), n=1, cutoff=0)
                    raise ValueError(f"unknown key {key!r}" + "".join(f"; did you mean {name!r}?" for name in nearest))
        return values

    @field_validator("*")
    @classmethod
    def _expand_home(cls, value: Any) -> Any:
        """No shell expands the ~ of a config file, or of --out=~/x."""
        return Path(os.path.expanduser(value)) if isinstance(value, Path) else value  # noqa: PTH111


def _in_radians(angles: tuple[float, ...]) -> tuple[float, ...]:
    if max(map(abs, angles)) > math.tau + 0.02:
        raise ValueError(f"{list(angles)} is over a full turn; angles are in radians, not degrees")
    return angles


Rpy = Annotated[tuple[float, float, float], AfterValidator(_in_radians)]


def parse_settings(kind: type[S], values: Any, origin: str) -> S:
    """Validate plain data; `origin` tells the user where it came from."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise InputError(f"{origin}: {'; '.join(_describe(error))}") from error


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """Of two equal keys, as a copied camera leaves them, PyYAML would silently keep the last."""
        node, seen = super().compose_mapping_node(anchor), set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats the key {key.value!r}")
            seen.add(key.value)
        return node


def read_yaml(path: Path) -> Any:
    try:
        return yaml.load(path.read_bytes(), _Loader) or {}
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it, section by section."""
    result = dict(base)
    for key, value in changes.items():
        both_sections = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both_sections else value
    return result


def _describe(error: ValidationError) -> Iterator[str]:
    for problem in error.errors()[:_MOST_PROBLEMS_SHOWN]:
        place = ".".join(map(str, problem["loc"]))
        message = problem["msg"].removeprefix("Value error, ")
        yield f"{place}: {message}" if place else message
