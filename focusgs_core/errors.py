"""The one exception that users are meant to see."""

from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause and, where there is one, the remedy."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{error.name} is not installed; in the FocusGS checkout, run: pip install '.[{extra}]'"
        ) from error
