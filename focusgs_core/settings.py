"""Typed settings, declared once and filled from flags, YAML, JSON or ROS parameters."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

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


def parse_settings(kind: type[S], values: Any, origin: str) -> S:
    """Validate plain data; `origin` tells the user where it came from."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise InputError(f"{origin}: {'; '.join(_describe(error))}") from error


def read_yaml(path: Path) -> Any:
    try:
        return yaml.safe_load(path.read_bytes()) or {}
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except yaml.YAMLError as error:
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
