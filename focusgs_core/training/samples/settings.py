"""How sources become samples."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from focusgs_core.ingest.settings import IngestSettings
from focusgs_core.settings import Settings

Split = Literal["train", "val", "all"]


class SampleSettings(Settings):
    reach_m: float = Field(default=2.2, ge=0)
    """In clips and bags, the frames within this distance give the novel views."""
    max_novel_views: int | None = Field(default=None, ge=0)
    """Draw at most this many of a training sample's novel views. By default all are used."""
    depth: Literal["teacher", "measured", "none"] = "teacher"
    """`measured` is LiDAR or a clip's depth files; `teacher` prefers Omni-Scene's Metric3D files where they exist."""
    mask_boot: bool = True
    """Ignore the car's boot in nuScenes' rear camera. The Omni-Scene protocol does not."""
    evaluation_index: Path | None = None
    """RealEstate10K's evaluation_index_re10k.json, if it is not in the data set's folder."""
    ingest: IngestSettings = IngestSettings()
    """Which messages of a bag make up the rig."""
