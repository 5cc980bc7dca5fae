"""Sources as examples for training and scoring.

`open_samples(sources, height, width, "train").draws(seed)` is what the training loop takes.
"""

import logging
from collections.abc import Sequence
from pathlib import Path

from focusgs_core.errors import InputError
from focusgs_core.sources import SourceKind, source_kind, street_seed
from focusgs_core.training.samples.examples import Example, Examples
from focusgs_core.training.samples.mixture import SampleDraws, Samples, split_weight
from focusgs_core.training.samples.settings import SampleSettings, Split

__all__ = ["Example", "Examples", "SampleDraws", "SampleSettings", "Samples", "Split", "open_examples", "open_samples"]

logger = logging.getLogger(__name__)


def open_samples(
    sources: Sequence[str], height: int, width: int, split: Split = "train", settings: SampleSettings | None = None
) -> Samples:
    """Each source may end in @WEIGHT. Only `val` may come out empty: a short clip holds nothing out."""
    settings = settings or SampleSettings()
    parts, weights = [], []
    for source, weight in map(split_weight, map(str, sources)):
        examples = open_examples(source, height, width, split, settings)
        if len(examples):
            logger.debug("%s, %s: %d samples (%s)", source, split, len(examples), examples.protocol)
            parts.append(examples)
            weights.append(weight)
        elif split != "val":
            raise InputError(f"{source} has no samples in the split `{split}`")
    if not parts and split != "val":
        raise InputError("no source was given")
    return Samples(parts, weights, (height, width), with_depth=settings.depth != "none")


def open_examples(source: str, height: int, width: int, split: Split, settings: SampleSettings) -> Examples:
    kind, path = source_kind(source), Path(source).expanduser()
    if kind is SourceKind.STREET:
        from focusgs_core.training.samples.streets import StreetExamples

        return StreetExamples(street_seed(source) if ":" in source else None, height, width, split, settings)
    if kind is SourceKind.NUSCENES:
        from focusgs_core.training.samples.nuscenes import NuScenesExamples

        return NuScenesExamples(path, split, settings)
    if kind is SourceKind.REAL_ESTATE:
        from focusgs_core.training.samples.real_estate import RealEstateExamples

        return RealEstateExamples(path, height, width, split, settings)

    from focusgs_core.training.samples.drives import DriveExamples, bag_examples

    if kind is SourceKind.CLIPS:
        return DriveExamples(path, split, settings)
    return bag_examples(path, height, width, split, settings)
