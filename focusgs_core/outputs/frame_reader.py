"""A source's frames, decoded for the model."""

import logging
import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from operator import length_hint

from focusgs_core.errors import InputError
from focusgs_core.geometry import RigFrame
from focusgs_core.outputs.frame_files import input_checksum
from focusgs_core.outputs.overlap import map_ahead
from focusgs_core.ranks import Rank
from focusgs_core.sources.bag import BagSource

_log = logging.getLogger(__name__)

# Enough to keep a GPU fed where there are cores to spare.
IO_THREADS = min(max((os.cpu_count() or 1) // 3, 1), 6)
_LONGEST_STRETCH = 100


@dataclass(frozen=True)
class DecodedFrame:
    index: int
    frame: RigFrame | None  # None if no picture could be decoded
    dropped_cameras: list[str]
    checksum: str


class FrameReader:
    """This rank's frames. A corrupt picture is an error in a data set; in a recording, its camera is left out."""

    def __init__(
        self, source: Iterable[RigFrame], size: tuple[int, int], max_frames: int | None, rank: Rank, lead_in: int = 0
    ) -> None:
        """`lead_in` frames before each of the rank's stretches are read too."""
        self._lead_in = lead_in
        self._source, self._size, self._max_frames = source, size, max_frames
        hint = length_hint(source)
        # Of all ranks together. For a bag it is a guess until the bag has been read through.
        self.frame_count = min(hint, max_frames or hint)
        # Frames that build on each other stay together.
        stretch = min(math.ceil(self.frame_count / rank.count) or _LONGEST_STRETCH, _LONGEST_STRETCH) if lead_in else 1
        self.rank = replace(rank, stretch=stretch)

    def started(self, name: str) -> Iterator[DecodedFrame]:
        """All frames, once the first usable one has been read."""
        frames, first = self._frames(), []
        for decoded in frames:
            first.append(decoded)
            if decoded.frame is not None:
                break
        else:
            # One of several ranks may have nothing to do, or only bad luck.
            if self.rank.count == 1 or not self.frame_count:
                raise InputError(f"{name} gave no usable frame; `focusgs check` tells why")
        return chain(first, frames)

    def rejected_images(self) -> Counter[str]:
        """By camera: those of a bag that were found corrupt before they became part of a frame."""
        cameras = self._source.status().cameras if isinstance(self._source, BagSource) else ()
        return Counter({camera.name: camera.rejected for camera in cameras})

    def _frames(self) -> Iterator[DecodedFrame]:
        if isinstance(source := self._source, Sequence):
            indices = filter(self._is_needed, range(self.frame_count))
            return map_ahead(self._decode, ((index, source[index]) for index in indices), IO_THREADS)
        return map_ahead(self._decode, self._streamed(), IO_THREADS)

    def _is_needed(self, index: int) -> bool:
        return any(map(self.rank.owns, range(index, index + self._lead_in + 1)))

    def _streamed(self) -> Iterator[tuple[int, RigFrame]]:
        index = -1
        for index, frame in enumerate(islice(self._source, self._max_frames)):
            if self._is_needed(index):
                yield index, frame
        self.frame_count = index + 1

    def _decode(self, numbered: tuple[int, RigFrame]) -> DecodedFrame:
        index, frame = numbered
        decoded, errors = frame.salvaged(*self._size)
        for name, error in errors.items():
            if isinstance(self._source, Sequence):
                raise error
            _log.warning("frame %d goes without camera %s: %s", index, name, error)
        return DecodedFrame(index, decoded, list(errors), input_checksum(decoded))
