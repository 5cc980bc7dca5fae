"""Examples from clip folders and bags: each frame, judged at the frames around it."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from focusgs_core.errors import InputError
from focusgs_core.geometry import RigFrame
from focusgs_core.progress import with_progress
from focusgs_core.sources import open_source
from focusgs_core.sources.cache import cached_folder
from focusgs_core.sources.clip import ClipSource
from focusgs_core.sources.clip_writer import write_clip
from focusgs_core.sources.lidar import with_lidar_depth
from focusgs_core.training.samples.examples import Example, Examples, novel_views
from focusgs_core.training.samples.settings import SampleSettings, Split

MAX_NOVEL_FRAMES = 8  # a car that waits at a light has hundreds within reach
_BAG_CACHE_FORMAT = 1

logger = logging.getLogger(__name__)


class DriveExamples(Examples):
    def __init__(self, clips: Path, split: Split, settings: SampleSettings, bag: Path | None = None) -> None:
        self.source = ClipSource(clips, with_depth=settings.depth != "none")
        self.settings, self.bag = settings, bag
        self.protocol = f"each frame, and the frames within {settings.reach_m:g} m of it"
        held_out = held_out_frames([frame.entry.place or frame.place for frame in self.source.frames])
        self.chosen = np.flatnonzero((held_out == (split == "val")) | (split == "all"))
        frames = [self.source.frames[index] for index in self.chosen]
        self.places = np.unique([frame.place or "" for frame in frames], return_inverse=True)[1]
        poses = [frame.entry.vehicle_to_world for frame in frames]
        self.positions = np.array([np.full(3, np.nan) if pose is None else pose[:3, 3] for pose in poses])

    def __len__(self) -> int:
        return len(self.chosen)

    def name(self, index: int) -> str:
        frame = self.source.frames[self.chosen[index]]
        return f"{self.bag or frame.file.parent}, frame {frame.number}"

    def read(self, index: int, random: np.random.Generator | None = None) -> Example:
        return self._example(index, 0, random)

    def read_with_history(self, index: int, count: int) -> Example:
        history = [self.source.read(frame) for frame in self.chosen[max(index - count, 0) : index]]
        return replace(self._example(index, index, None), history=history)

    def _example(self, index: int, first_novel: int, random: np.random.Generator | None) -> Example:
        distance_m = np.linalg.norm(self.positions - self.positions[index], axis=1)
        near = (distance_m <= self.settings.reach_m) & (self.places == self.places[index])
        near[index] = near[:first_novel] = False
        others = self.chosen[near]
        if len(others) > MAX_NOVEL_FRAMES:
            others = others[np.linspace(0, len(others) - 1, MAX_NOVEL_FRAMES).round().astype(int)]
        inputs = self.source.read(self.chosen[index])
        limit = self.settings.max_novel_views
        return Example(inputs, novel_views(inputs, others.tolist(), self.source.read, limit, random))


def held_out_frames(places: Sequence[str | None]) -> np.ndarray:
    """About the last tenth: whole places, unless that would be over a quarter."""
    numbers: dict[str | None, int] = {}
    place_of = np.array([numbers.setdefault(place, len(numbers)) for place in places])
    order, count = np.argsort(place_of, kind="stable"), len(places)
    starts = np.flatnonzero(np.diff(place_of[order])) + 1
    starts = starts[starts >= 0.75 * count]
    cut = starts[np.abs(starts - 0.9 * count).argmin()] if len(starts) else count - count // 10
    return np.isin(np.arange(count), order[cut:])


def bag_examples(bag: Path, height: int, width: int, split: Split, settings: SampleSettings) -> DriveExamples:
    """A bag can only be read in order, so it is unpacked into a clip at the working size."""

    def unpack(folder: Path) -> None:
        frames = with_progress(open_source(bag, settings.ingest), "Unpacking the bag")
        write_clip(_readable(frames, bag, height, width), folder, height, width)

    files = sorted(path for path in bag.iterdir() if path.is_file()) if bag.is_dir() else [bag]
    ingest = settings.ingest
    named = [ingest.calibration, *(name for each in ingest.camera.values() for name in (each.info_file, each.mask))]
    files += [Path(name).expanduser() for name in named if name]
    clip = cached_folder("bag", files, (_BAG_CACHE_FORMAT, height, width, ingest.model_dump_json()), unpack)
    return DriveExamples(clip, split, settings, bag)


def _readable(frames: Iterable[RigFrame], bag: Path, height: int, width: int) -> Iterator[RigFrame]:
    count = 0
    for number, frame in enumerate(frames):
        try:
            decoded = frame.decoded(height, width)
        except InputError as error:
            logger.warning("%s, frame %d is left out: %s", bag, number, error)
            continue
        count += 1
        yield with_lidar_depth(decoded)
    if not count:
        raise InputError(f"{bag} gave no frames; `focusgs check` tells why")
