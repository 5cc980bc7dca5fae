"""What is used beyond the present pictures."""

from typing import Annotated

from pydantic import Field

from focusgs_core.settings import Settings

Margin = Annotated[float, Field(ge=0, le=30)]


class TemporalSettings(Settings):
    enabled: bool = True
    """Use the frames before. Off, every frame stands alone, as in the paper."""
    parallax: bool = True
    """Correct depth and its scale by the parallax against the frame before, and steady it."""
    memory: Annotated[int, Field(ge=0, le=1_000_000)] = 49_152
    """Gaussians kept of what is now out of sight. 0 keeps none."""
    soiling: bool = True
    """Find drops and dirt on the lenses, and paint over them with what lies behind."""
    lidar: bool = False
    """Anchor depth to a data set's LiDAR, in the frames that have it. Naming a `lidar_topic` does so for that topic."""
    vehicle_margin_m: tuple[Margin, Margin] = (2.5, 0.6)
    """The vehicle's reach beyond its outermost cameras, lengthwise and sideways. LiDAR returns in it are dropped."""

    @property
    def uses_the_past(self) -> bool:
        return self.enabled and bool(self.parallax or self.memory or self.soiling)
