"""Omni-Scene's bins: stretches of 3.2 m, reconstructed from the middle and judged at both ends."""

import logging
import re
from pathlib import Path

import numpy as np
from jaxtyping import Float64, Int

from focusgs_core.errors import InputError
from focusgs_core.sources.nuscenes.reader import NuScenesReader
from focusgs_core.sources.nuscenes.splits import val_scene_names
from focusgs_core.sources.sequence import read_json

BIN_LENGTH_M = 3.2
MAX_KEY_FRAME_REACH_M = 10.0  # half a second at 72 km/h
NO_FRAME = -1

Bins = Int[np.ndarray, "bin 3"]  # frame numbers: centre, first, last

logger = logging.getLogger(__name__)


def make_bins(reader: NuScenesReader, split: str) -> tuple[Bins, str]:
    """The bins of `train`, `val` or `all`, and in words how they were made."""
    val_names = val_scene_names(reader.version)
    scenes = [
        scene
        for scene in reader.downloaded_scenes()
        if split == "all" or (reader.index.scenes[scene]["name"] in val_names) == (split == "val")
    ]
    is_key = reader.index.frames["is_key"]
    swept = {scene for scene in scenes if reader.has_pictures((frames := reader.frames(scene))[~is_key[frames]])}
    listed = _released_lists(reader.root, split)
    if listed and swept and reader.version == "v1.0-trainval":
        return _listed_bins(reader, swept, listed), "Omni-Scene's released bin lists"

    parts = [np.empty((0, 3), int)]
    for scene in scenes:
        frames = reader.frames(scene) if scene in swept else reader.key_frames(scene)
        driven_m = _driven_m(reader, frames)
        bins = cut_bins(driven_m)[: bin_count(driven_m)] if scene in swept else key_frame_bins(driven_m)
        parts.append(np.where(bins == NO_FRAME, NO_FRAME, frames[bins]))
    how = "3.2 m bins at 12 Hz"
    if len(swept) < len(scenes):
        how = f"key frames only, as {len(scenes) - len(swept)} of {len(scenes)} scenes have no sweeps"
    return np.concatenate(parts), how


def cut_bins(driven_m: Float64[np.ndarray, " frame"]) -> Bins:
    """A bin from every frame; those that open late end with the scene."""
    first, end = np.arange(len(driven_m)), len(driven_m) - 1
    last = np.searchsorted(driven_m, driven_m + BIN_LENGTH_M)
    centre = np.searchsorted(driven_m, driven_m + BIN_LENGTH_M / 2)
    return np.stack([np.where(last > end, (first + end) // 2, centre), first, last.clip(max=end)], axis=1)


def bin_count(driven_m: Float64[np.ndarray, " frame"]) -> int:
    """Bins open while a whole one fits. A scene that is too short for any is one bin."""
    return max(1, int((driven_m + BIN_LENGTH_M <= driven_m[-1]).sum()))


def key_frame_bins(driven_m: Float64[np.ndarray, " frame"]) -> Bins:
    """Key frames are metres apart, so each is a centre, between the nearest two that are half a bin away."""
    centre = np.arange(len(driven_m))
    before = np.searchsorted(driven_m, driven_m - BIN_LENGTH_M / 2, side="right") - 1
    after = np.searchsorted(driven_m, driven_m + BIN_LENGTH_M / 2)
    ends = np.stack([before, after], axis=1).clip(0, len(driven_m) - 1)
    usable = (ends != centre[:, None]) & (np.abs(driven_m[ends] - driven_m[:, None]) <= MAX_KEY_FRAME_REACH_M)
    return np.column_stack([centre, np.where(usable, ends, NO_FRAME)])


def _driven_m(reader: NuScenesReader, frames: Int[np.ndarray, " frame"]) -> Float64[np.ndarray, " frame"]:
    xy = reader.index.readings["translation"][reader.index.frames["latest"][frames], :2]
    return np.append(0, np.linalg.norm(np.diff(xy, axis=0), axis=1).cumsum())


def _released_lists(root: Path, split: str) -> list[Path]:
    names = ("train", "val") if split == "all" else (split,)
    paths = [root / "interp_12Hz_trainval" / f"bins_{name}_3.2m.json" for name in names]
    return paths if all(path.exists() for path in paths) else []


def _listed_bins(reader: NuScenesReader, scenes: set[int], lists: list[Path]) -> Bins:
    """The lists say which bins count, and in which order. Their frames are kept in pickles, so we cut them again."""
    by_token = {}
    for scene in scenes:
        frames = reader.frames(scene)
        by_token[str(reader.index.scenes[scene]["token"])] = frames[cut_bins(_driven_m(reader, frames))]
    names = [name for path in lists for name in _read_list(path)]
    bins = [by_token[token][number] for token, number in names if number < len(by_token.get(token, ()))]
    if len(bins) < len(names):
        logger.warning("%d of the %d listed bins are not in %s.", len(names) - len(bins), len(names), reader.root)
    return np.array(bins, int).reshape(-1, 3)


def _read_list(path: Path) -> list[tuple[str, int]]:
    content = read_json(path)
    names = content.get("bins") if isinstance(content, dict) else None
    if not isinstance(names, list):
        raise InputError(f"{path} is not a list of bins: it has no key `bins`")
    parsed = []
    for name in names:
        match = re.fullmatch(r"scene(\w+)_bin(\d{1,6})", str(name))
        if match is None:
            raise InputError(f"{path}: {name!r} is not of the form scene<token>_bin<number>")
        parsed.append((match[1], int(match[2])))
    return parsed
