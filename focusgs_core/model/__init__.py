"""FocusGS: pixel-aligned base Gaussians, completed where the geometry is ambiguous."""

from focusgs_core.model.ambiguity import AmbiguityConfig
from focusgs_core.model.base.scene import BaseScene
from focusgs_core.model.checkpoint import build_model, load_model, save_model
from focusgs_core.model.completion import CompletionConfig, StructureCompletion
from focusgs_core.model.config import ModelConfig, load_config
from focusgs_core.model.focusgs import FocusGS

__all__ = [
    "AmbiguityConfig",
    "BaseScene",
    "CompletionConfig",
    "FocusGS",
    "ModelConfig",
    "StructureCompletion",
    "build_model",
    "load_config",
    "load_model",
    "save_model",
]
