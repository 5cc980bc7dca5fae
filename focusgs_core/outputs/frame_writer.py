"""Storing the frames of a run as they come."""

import logging
import shutil
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rich.filesize import decimal

from focusgs_core.errors import InputError
from focusgs_core.outputs.frame_files import FrameRecord, FrameResult, Output, read_record, write_frame
from focusgs_core.outputs.frame_reader import DecodedFrame
from focusgs_core.outputs.run_folder import RunFolder
from focusgs_core.outputs.splat_files import Axes

_log = logging.getLogger(__name__)


@dataclass
class FrameWriter:
    folder: RunFolder
    outputs: Collection[Output]
    axes: Axes
    frame_count: int
    start_job: Callable[[Callable[[], object]], None]
    _cost_known: bool = False

    def is_written(self, decoded: DecodedFrame) -> bool:
        """Whether an earlier start of this run finished the frame."""
        path = self.folder.frame(decoded.index)
        if path.exists() and read_record(path).input_checksum != decoded.checksum:
            raise InputError(f"the source has changed since {path} was written; add --overwrite to start anew")
        return path.exists()

    def write(self, decoded: DecodedFrame, result: FrameResult | None) -> None:
        path = self.folder.frame(decoded.index)
        record = FrameRecord(input_checksum=decoded.checksum, dropped_cameras=decoded.dropped_cameras, axes=self.axes)
        job = partial(write_frame, path, record, result, self.outputs)
        if self._cost_known or result is None:
            return self.start_job(job)
        job()
        self._cost_known = True
        if (frames_left := self.frame_count - len(self.folder.frame_indices())) > 0:
            _announce_disk_cost(path, frames_left)


def _announce_disk_cost(written_frame: Path, frames_left: int) -> None:
    """Refuse a run that cannot fit, before it fills the disk."""
    each = sum(path.stat().st_size for path in written_frame.rglob("*") if path.is_file())
    needed, free = each * frames_left, shutil.disk_usage(written_frame).free
    cost = f"{decimal(each)} a frame: about {decimal(needed)} for the {frames_left} to come, with {decimal(free)} free"
    if needed > free:
        raise InputError(f"the results take {cost}; use --max-frames, fewer --outputs (spz is small), or another disk")
    _log.info("The results take %s", cost)
