"""Telling the kinds of source apart by what they hold."""

import re
from enum import Enum
from pathlib import Path

from focusgs_core.errors import InputError

CLIP_FILE = "clip.json"
NUSCENES_VERSIONS = ("v1.0-trainval", "v1.0-mini", "v1.0-test")  # the first that a root holds is read

# These two keep a home folder, given by mistake, from being searched for minutes.
_MAX_CLIP_DEPTH = 4
_MAX_FOLDERS_WITHOUT_CLIPS = 5000


class SourceKind(Enum):
    STREET = "street"
    CLIPS = "clips"
    NUSCENES = "nuscenes"
    REAL_ESTATE = "real_estate"
    BAG = "bag"


def source_kind(source: str | Path) -> SourceKind:
    """A real source whose path reads like a street's name wins."""
    path = Path(source).expanduser()
    exists = source != "" and path.exists()
    if exists and (kind := _kind_by_content(path)):
        return kind
    if street_seed(source) is not None:
        return SourceKind.STREET
    if not exists:
        raise InputError(f"{source or 'an empty path'} does not exist")
    raise InputError(
        f"{source} is not a source: it is no ROS bag, and holds no {CLIP_FILE}, no nuScenes tables (such as"
        " v1.0-mini/sample_data.json) and no RealEstate10K chunks (such as test/000000.torch)"
    )


def _kind_by_content(path: Path) -> SourceKind | None:
    if (path / CLIP_FILE).is_file() or (path.is_file() and path.suffix.lower() == ".json"):
        return SourceKind.CLIPS
    if find_nuscenes_tables(path):
        return SourceKind.NUSCENES
    if find_real_estate_stages(path):
        return SourceKind.REAL_ESTATE
    if path.is_dir() and not (path / "metadata.yaml").exists() and find_clips(path):
        return SourceKind.CLIPS

    from focusgs_core.sources.bag import is_bag

    return SourceKind.BAG if is_bag(path) else None


def street_seed(source: str | Path) -> int | None:
    """The seed that `street` or `street:SEED` names."""
    match = re.fullmatch(r"street(?::(\d{1,18}))?", str(source))
    return None if match is None else int(match[1] or 0)


def find_clips(folder: str | Path) -> list[Path]:
    """The clip folders at or below `folder`, sorted."""
    clips: dict[Path, Path] = {}  # by real path: a link to a clip is not a second clip
    level, searched = [Path(folder)], 0
    for _ in range(_MAX_CLIP_DEPTH + 1):
        below: list[Path] = []
        for path in level:
            if (path / CLIP_FILE).is_file():
                clips.setdefault(path.resolve(), path)
            elif path.is_dir():
                searched += 1
                if searched > _MAX_FOLDERS_WITHOUT_CLIPS and not clips:
                    return []
                below += sorted(child for child in path.glob("[!.]*/") if child.is_dir())
        level = below
    return sorted(clips.values())


def find_nuscenes_tables(path: Path) -> Path | None:
    """The folder of tables, given a root or that folder itself."""
    candidates = (path, *(path / version for version in NUSCENES_VERSIONS))
    return next((folder for folder in candidates if (folder / "sample_data.json").is_file()), None)


def find_real_estate_stages(path: Path) -> list[Path]:
    """The folders of chunks, given their root or one of them."""
    return [folder for folder in (path, path / "train", path / "test") if any(folder.glob("[!.]*.torch"))]
