"""Targeted structure completion. It attaches to any base model that gives a BaseScene."""

from focusgs_core.model.completion.module import CompletionConfig, StructureCompletion

__all__ = ["CompletionConfig", "StructureCompletion"]
