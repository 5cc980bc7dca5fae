"""What a training run keeps on disk, and how it is picked up again."""

import fcntl
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from focusgs_core.errors import InputError
from focusgs_core.files import atomic

FORMAT = "focusgs-training-1"


@dataclass
class Progress:
    step: int = 0
    seconds: float = 0.0
    non_finite_steps: int = 0
    unreadable_samples: int = 0
    finished: bool = False


class RunFolder:
    """The state file alone decides where a run resumes, so a kill between writing it and the model does no harm."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.model = path / "model"
        self.curves = path / "tensorboard"
        self.recipe = path / "training.json"
        self._state = path / "training_state.safetensors"

    @contextmanager
    def claimed(self, recipe: Mapping[str, Any]) -> Iterator[None]:
        """Hold the folder for this recipe. Refuses one that is in use, or holds what another recipe made."""
        self.path.mkdir(parents=True, exist_ok=True)
        with (self.path / ".lock").open("a") as lock:
            try:
                fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise InputError(f"another run is training into {self.path}") from error
            except OSError:
                pass  # Some cluster file systems have no locks.
            text = json.dumps({"format": FORMAT, **recipe}, indent=2)
            self._refuse_other_results(json.loads(text))
            with atomic(self.recipe) as partial:
                partial.write_text(text + "\n")
            yield

    def save_state(self, progress: Progress, tensors: Mapping[str, Tensor]) -> None:
        plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
        with atomic(self._state) as partial:
            try:
                save_file(plain, partial, {"progress": json.dumps(asdict(progress))})
            except SafetensorError as error:
                raise InputError(f"cannot write {self._state}: {error}") from error

    def load_state(self) -> tuple[Progress, dict[str, Tensor]]:
        if not self._state.exists():
            return Progress(), {}
        try:
            with safe_open(self._state, "pt") as file:
                names = file.keys()
                progress = Progress(**json.loads(file.metadata()["progress"]))
                return progress, {name: file.get_tensor(name) for name in names}
        except SafetensorError as error:
            raise InputError(f"{self._state} is damaged ({error}); start a new run from {self.model}") from error

    def _refuse_other_results(self, recipe: dict[str, Any]) -> None:
        has_results = self.model.exists() or self._state.exists()
        if not has_results and not self.recipe.exists():
            return
        try:
            earlier = json.loads(self.recipe.read_bytes())
        except (FileNotFoundError, ValueError):
            earlier = None
        if not isinstance(earlier, dict) or earlier.get("format") != FORMAT:
            raise InputError(f"{self.path} holds results that this run would overwrite; choose another folder")
        if has_results and (changes := list(_changes(earlier, recipe))):
            raise InputError(
                f"{self.path} holds another run ({'; '.join(changes[:3])}); "
                "repeat its settings to resume it, or choose another folder"
            )


def _changes(old: Any, new: Any, place: str = "") -> Iterator[str]:
    """Settings that only one side knows are passed over, so a run outlives an upgrade that adds one."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() & new.keys()):
            yield from _changes(old[key], new[key], f"{place}.{key}")
    elif old != new:
        yield f"{place[1:]} was {old}, now {new}"
