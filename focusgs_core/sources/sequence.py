"""What the readers share: lazy indexing, errors that say where, and JSON files."""

import json
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from focusgs_core.errors import InputError

T = TypeVar("T")


class LazySequence(Sequence[T]):
    """A sequence that reads each item when it is asked for."""

    @abstractmethod
    def read(self, index: int) -> T:
        """The item at an index from 0 to len - 1."""

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        return [self.read(one) for one in chosen] if isinstance(chosen, range) else self.read(chosen)

    def __iter__(self) -> Iterator[T]:
        # The inherited one would take an IndexError inside read() for the end.
        return map(self.read, range(len(self)))


@contextmanager
def located(where: str) -> Iterator[None]:
    """Put `where` in front of the message of any failure to read."""
    try:
        yield
    except (InputError, OSError) as error:
        raise InputError(f"{where}: {error}") from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
