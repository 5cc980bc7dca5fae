"""nuScenes, as its makers ship it."""

from focusgs_core.sources.nuscenes.reader import NuScenesReader, NuScenesSource

__all__ = ["NuScenesReader", "NuScenesSource"]
