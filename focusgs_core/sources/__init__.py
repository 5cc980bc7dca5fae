"""Everything that yields rig frames. Each reader is imported only when its kind of source is opened."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from focusgs_core.geometry import RigFrame
from focusgs_core.sources.kinds import SourceKind, find_clips, source_kind, street_seed

if TYPE_CHECKING:
    from focusgs_core.ingest.settings import IngestSettings

__all__ = ["SourceKind", "find_clips", "open_source", "source_kind", "street_seed"]


def open_source(
    source: str | Path, settings: "IngestSettings | None" = None, *, with_depth: bool = False
) -> Iterable[RigFrame]:
    """The frames of a bag, a nuScenes root, clip folders, RealEstate10K chunks, `street` or `street:SEED`.

    All but bags are sequences. `settings` picks and masks cameras, and steers how a bag's messages become frames. With
    `with_depth`, the views of clips and nuScenes carry their ground truth (depth files, projected LiDAR), which takes
    time to read.
    """
    kind, path = source_kind(source), Path(source).expanduser()
    if kind is SourceKind.BAG:
        from focusgs_core.sources.bag import BagSource

        return BagSource(path, settings)
    frames = _open_sequence(kind, source, with_depth)
    if settings is None:
        return frames
    from focusgs_core.sources.selection import selected

    return selected(frames, settings)


def _open_sequence(kind: SourceKind, source: str | Path, with_depth: bool) -> Sequence[RigFrame]:
    path = Path(source).expanduser()
    if kind is SourceKind.STREET:
        from focusgs_core.sources.street import StreetSource

        return StreetSource(seed=street_seed(source) or 0)
    if kind is SourceKind.CLIPS:
        from focusgs_core.sources.clip import ClipSource

        return ClipSource(path, with_depth)
    if kind is SourceKind.NUSCENES:
        from focusgs_core.sources.nuscenes import NuScenesSource

        return NuScenesSource(path, with_depth)
    from focusgs_core.sources.real_estate import RealEstateSource

    return RealEstateSource(path)
