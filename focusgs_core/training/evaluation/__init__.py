"""Scoring a model on a data set. docs/evaluation.md defines each figure."""

from focusgs_core.training.evaluation.record import Record
from focusgs_core.training.evaluation.scorer import Scorer
from focusgs_core.training.evaluation.summary import summarise

__all__ = ["Record", "Scorer", "summarise"]
