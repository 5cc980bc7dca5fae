"""FocusGS: surround cameras to a 3D Gaussian scene."""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from focusgs_core.errors import InputError as InputError
    from focusgs_core.geometry import Cameras as Cameras
    from focusgs_core.geometry import CameraView as CameraView
    from focusgs_core.geometry import Gaussians as Gaussians
    from focusgs_core.geometry import GaussianSource as GaussianSource
    from focusgs_core.geometry import Reconstruction as Reconstruction
    from focusgs_core.geometry import RigFrame as RigFrame
    from focusgs_core.model import load_model as load_model
    from focusgs_core.model.temporal import SceneTracker as SceneTracker
    from focusgs_core.model.temporal import TemporalSettings as TemporalSettings
    from focusgs_core.outputs.exposure import match_exposure as match_exposure
    from focusgs_core.outputs.splat_files import load_gaussians as load_gaussians
    from focusgs_core.outputs.splat_files import save_gaussians as save_gaussians
    from focusgs_core.render import Rendering as Rendering
    from focusgs_core.render import render as render
    from focusgs_core.sources import open_source as open_source

__version__ = "0.2.0"

# Resolved on first use, so that `focusgs --help` does not wait for torch.
_HOMES = {
    "CameraView": "geometry",
    "Cameras": "geometry",
    "GaussianSource": "geometry",
    "Gaussians": "geometry",
    "InputError": "errors",
    "Reconstruction": "geometry",
    "Rendering": "render",
    "RigFrame": "geometry",
    "SceneTracker": "model.temporal",
    "TemporalSettings": "model.temporal",
    "load_gaussians": "outputs.splat_files",
    "load_model": "model",
    "match_exposure": "outputs.exposure",
    "open_source": "sources",
    "render": "render",
    "save_gaussians": "outputs.splat_files",
}
__all__ = list(_HOMES)


class _Package(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        # Importing the subpackage `render` would otherwise hide the function of that name.
        if not (name in _HOMES and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
