"""The output folder of a run: whose it is, what is done, and what may be deleted."""

import json
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from focusgs_core import __version__
from focusgs_core.errors import InputError
from focusgs_core.files import atomic
from focusgs_core.outputs.frame_files import RECORD_NAME, FrameRecord, read_record
from focusgs_core.ranks import Rank

MANIFEST_NAME = "run.json"
SUMMARY_NAME = "summary.json"


class Manifest(BaseModel):
    """run.json, written before the first frame."""

    focusgs_version: str
    made_from: dict[str, Any]  # all that decides the frames' contents
    files: list[str] = []  # what was written outside the frames' folders


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def frame(self, index: int) -> Path:
        return self.path / f"{index:06}"

    def frame_indices(self) -> list[int]:
        names = (entry.name for entry in self.path.iterdir())
        return sorted(int(name) for name in names if re.fullmatch(r"[0-9]{6}|[1-9][0-9]{6,}", name))

    def records(self) -> dict[int, FrameRecord]:
        return {index: read_record(self.frame(index)) for index in self.frame_indices()}

    def manifest(self) -> Manifest | None:
        try:
            return Manifest.model_validate_json((self.path / MANIFEST_NAME).read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValidationError):
            return None

    def lock(self) -> FileLock:
        """Held by a rank while it changes what all ranks share."""
        return FileLock(self.path / ".locks" / "shared")

    @contextmanager
    def claimed(self, made_from: dict[str, Any], overwrite: bool, rank: Rank) -> Iterator[None]:
        """Start a run here, or go on with the same one. Other results go only if `overwrite` is set."""
        made_from = json.loads(json.dumps(made_from))
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file; --out needs a folder")
        (self.path / ".locks").mkdir(parents=True, exist_ok=True)
        try:
            own_lock = FileLock(self.path / ".locks" / f"rank-{rank.index}").acquire(timeout=0)
        except Timeout as error:
            raise InputError(f"another run is writing to {self.path}") from error
        with own_lock:
            with self.lock():
                self._claim(made_from, overwrite, rank)
            yield

    def reserve(self, names: Iterable[str]) -> None:
        """Note files as ours before writing them, and refuse if someone else's lie there."""
        manifest = self.manifest()
        assert manifest is not None
        new = sorted(set(names).difference(manifest.files))
        for name in new:
            self._refuse_if_present(self.path / name)
        self._write_manifest(manifest.model_copy(update={"files": manifest.files + new}))

    def write_summary(self, details: dict[str, Any], rejected_images: Counter[str]) -> None:
        records = self.records()
        done = [record for record in records.values() if record.cameras]
        undecodable = Counter(name for record in records.values() for name in record.dropped_cameras)
        summary = details | {
            "frames": len(done),
            "frames_without_pictures": [index for index, record in records.items() if not record.cameras],
            "cameras": list({camera.name: None for record in done for camera in record.cameras}),
            "dropped_images": rejected_images + undecodable,
            "mean_gaussians": sum(sum(record.gaussians.values()) for record in done) / len(done),
            "mean_ambiguous_share": sum(record.ambiguous_share for record in done) / len(done),
            "mean_reconstruct_s": sum(record.reconstruct_s for record in done) / len(done),
        }
        with atomic(self.path / SUMMARY_NAME) as partial:
            partial.write_text(json.dumps(summary, indent=2) + "\n")

    def _claim(self, made_from: dict[str, Any], overwrite: bool, rank: Rank) -> None:
        old, indices = self.manifest(), self.frame_indices()
        if old is None:
            for path in (self.path / MANIFEST_NAME, self.path / SUMMARY_NAME, *map(self.frame, indices)):
                self._refuse_if_present(path)
        else:
            changed = [key for key in made_from | old.made_from if made_from.get(key) != old.made_from.get(key)]
            if changed and indices and not overwrite:
                raise InputError(
                    f"{self.path} holds the results of another run (it differs in: {', '.join(changed)}); "
                    "choose another --out, or add --overwrite"
                )
            if not (changed or overwrite):
                return
            source = Path(made_from.get("source", ""))
            if any(source.is_relative_to(self.path.resolve() / Path(name).parts[0]) for name in old.files):
                raise InputError(f"{source} is among the results that this run would replace; choose another --out")
            # If nothing changed, another rank may have started already, so each clears only its own frames.
            self._clear([index for index in indices if changed or rank.owns(index)], old.files)
        self._write_manifest(Manifest(focusgs_version=__version__, made_from=made_from, files=[SUMMARY_NAME]))

    def _clear(self, indices: list[int], other_files: list[str]) -> None:
        """Lists of files are only compared with what lies in the folder, so they cannot lead outside it."""
        folders = [self.frame(index) for index in indices]
        for folder in folders:
            listed = {folder / name for name in (RECORD_NAME, *read_record(folder).files)}
            for path in (folder, *folder.rglob("*")):
                if path not in listed and (path.is_symlink() or not path.is_dir()):
                    self._refuse_if_present(path)
        for folder in folders:
            # Renamed first, so that a kill leaves no frame with files missing.
            doomed = self.path / f".partial-{folder.name}"
            shutil.rmtree(doomed, ignore_errors=True)
            shutil.rmtree(folder.rename(doomed))
        ours = {self.path / name for name in other_files}
        parents = {parent for path in ours for parent in path.parents}
        for path in sorted(self.path.rglob("*"), reverse=True):
            if path in ours:
                path.unlink()
            elif path in parents:
                with suppress(OSError):  # it holds someone else's files too
                    path.rmdir()

    def _refuse_if_present(self, path: Path) -> None:
        if path.exists() or path.is_symlink():
            raise InputError(
                f"{path} was not written by `focusgs run`, so it is never replaced; move it, or choose another --out"
            )

    def _write_manifest(self, manifest: Manifest) -> None:
        with atomic(self.path / MANIFEST_NAME) as partial:
            partial.write_text(json.dumps(manifest.model_dump(), indent=2) + "\n")
