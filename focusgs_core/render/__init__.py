"""One differentiable `render()`: gsplat on CUDA, numba kernels on the CPU."""

from focusgs_core.render.rendering import Rendering, render, warm_up

__all__ = ["Rendering", "render", "warm_up"]
