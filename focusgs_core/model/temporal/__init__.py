"""What a drive has that one frame lacks: the frame before, and perhaps a LiDAR."""

from focusgs_core.model.temporal.settings import TemporalSettings
from focusgs_core.model.temporal.tracker import SceneTracker

__all__ = ["SceneTracker", "TemporalSettings"]
