"""The CPU backend: project, list each tile's footprints, sort them by depth, blend."""

from focusgs_core.render.cpu.rasterizer import rasterize

__all__ = ["rasterize"]
