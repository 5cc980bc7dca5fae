"""The output folder. Each rank leaves its share in a hidden folder, and the last to finish puts them together."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import BaseModel

from focusgs_core.errors import InputError
from focusgs_core.files import atomic
from focusgs_core.ranks import Rank
from focusgs_core.training.evaluation.record import Record
from focusgs_core.training.evaluation.summary import summarise

METRICS_FILE, SAMPLES_FILE, PICTURES = "metrics.json", "samples.jsonl", "pictures"
_SHARE_FILE = "share.json"
_PICTURE_PATTERN = "sample-" + "[0-9]" * 6 + ".png"


class _Share(BaseModel):
    details: dict[str, Any]
    records: list[Record]


@dataclass(frozen=True)
class EvaluationFolder:
    path: Path
    rank: Rank

    @contextmanager
    def claimed(self, overwrite: bool) -> Iterator[None]:
        """Earlier results stay until the new ones are whole."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file; --out needs a folder")
        taken = [self.path / METRICS_FILE, self.path / SAMPLES_FILE, *(self.path / PICTURES).glob(_PICTURE_PATTERN)]
        if not overwrite and any(path.exists() for path in taken):
            raise InputError(f"{self.path} holds other results; choose another --out, or add --overwrite")
        own = self._share_folder(self.rank.index)
        own.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(f"{own}.lock").acquire(timeout=0)
        except Timeout as error:
            raise InputError(f"another evaluation is writing to {self.path}") from error
        with lock:
            shutil.rmtree(own, ignore_errors=True)
            own.mkdir()
            yield

    def picture(self, index: int) -> Path:
        return self._share_folder(self.rank.index) / f"sample-{index:06}.png"

    def finish(self, records: list[Record], details: dict[str, Any]) -> dict[str, Any] | None:
        """The contents of metrics.json, or None while other ranks are still at work."""
        folders = [self._share_folder(index) for index in range(self.rank.count)]
        with FileLock(folders[0].with_name("merge.lock")):
            with atomic(folders[self.rank.index] / _SHARE_FILE) as partial:
                partial.write_text(_Share(details=details, records=records).model_dump_json(), "utf-8")
            if not all((folder / _SHARE_FILE).exists() for folder in folders):
                return None
            shares = [_Share.model_validate_json((folder / _SHARE_FILE).read_bytes()) for folder in folders]
            if any(share.details != shares[0].details for share in shares):
                return None  # left by a job that was killed; that rank has yet to start
            return self._publish(shares, folders)

    def _publish(self, shares: list[_Share], folders: list[Path]) -> dict[str, Any]:
        records = sorted((record for share in shares for record in share.records), key=lambda record: record.index)
        summary = summarise(records) | shares[0].details
        if not summary["samples"]:
            name, reason = next(iter((summary["unreadable"] | summary["outside_protocol"]).items()))
            raise InputError(f"no sample could be scored; {name}: {reason}")
        for old in (self.path / PICTURES).glob(_PICTURE_PATTERN):
            old.unlink()
        for picture in [picture for folder in folders for picture in folder.glob(_PICTURE_PATTERN)]:
            (self.path / PICTURES).mkdir(exist_ok=True)
            picture.replace(self.path / PICTURES / picture.name)
        with atomic(self.path / SAMPLES_FILE) as partial, partial.open("w", encoding="utf-8") as file:
            file.writelines(record.model_dump_json(exclude_defaults=True) + "\n" for record in records)
        with atomic(self.path / METRICS_FILE) as partial:
            partial.write_text(json.dumps(summary, indent=2) + "\n")
        for folder in folders:
            shutil.rmtree(folder)
        return summary

    def _share_folder(self, rank: int) -> Path:
        return self.path / ".ranks" / str(rank)
