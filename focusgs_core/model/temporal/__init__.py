"""What a drive has that one frame lacks: the frame before, and perhaps a LiDAR."""

from focusgs_core.model.temporal.settings import TemporalSettings
from focusgs_core.model.temporal.soiling import BADLY_SOILED
from focusgs_core.model.temporal.tracker import LEAD_IN_FRAMES, SceneTracker

__all__ = ["BADLY_SOILED", "LEAD_IN_FRAMES", "SceneTracker", "TemporalSettings"]
