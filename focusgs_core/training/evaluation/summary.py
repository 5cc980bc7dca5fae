"""From the records of samples to the figures of a data set."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from focusgs_core.training.evaluation.record import Record
from focusgs_core.training.metrics import pearson

PCC_BATCH = 4  # the protocol takes one coefficient over each batch of this many samples
PICTURE_FIGURES = ("psnr", "ssim", "lpips", "pcc")
PICTURE_GROUPS = ("input", "novel", "inside_mask", "outside_mask")
_MASK_FIGURES = ("precision", "recall", "error_share")


def summarise(records: Iterable[Record]) -> dict[str, Any]:
    """Every key is always there; a figure that the data does not allow is None. Order and ranks do not matter."""
    records = sorted(records, key=lambda record: record.index)
    scored = [record for record in records if record.values]

    def values(key: str) -> list[float]:
        return [value for record in scored for value in record.values.get(key, ())]

    def figure(key: str) -> float | None:
        if key.endswith("pcc"):
            return _batched_pearson([record.moments[key] for record in scored if key in record.moments])
        if key.startswith("mask."):
            hits, count = np.sum([(0, 0), *(record.shares.get(key, (0, 0)) for record in scored)], axis=0)
            return float(hits / count) if count else None
        return _mean(values(key))

    def section(prefix: str, names: Iterable[str]) -> dict[str, Any]:
        return {name: figure(prefix + name) for name in names}

    def pictures(prefix: str) -> dict[str, Any]:
        return section(prefix, PICTURE_FIGURES) | {"views": len(values(f"{prefix}psnr"))}

    return {
        **pictures(""),
        **{group: pictures(f"{group}.") for group in PICTURE_GROUPS},
        "depth": section("depth.", ("abs_rel", "delta1", "pcc")) | {"views": len(values("depth.abs_rel"))},
        "mask": section("mask.", ("share", *_MASK_FIGURES, *(f"depth_{name}" for name in _MASK_FIGURES))),
        "gaussians": section("gaussians.", ("total", "base", "completion", "fill")),
        "latency_s": section("latency_s.", ("total", "reconstruct", "render")),
        "samples": len(scored),
        "unreadable": {record.name: record.unreadable for record in records if record.unreadable},
        "outside_protocol": {record.name: record.outside_protocol for record in records if record.outside_protocol},
    }


def _batched_pearson(moments: Sequence[Sequence[float]]) -> float | None:
    batches = (np.sum(moments[start : start + PCC_BATCH], axis=0) for start in range(0, len(moments), PCC_BATCH))
    return _mean([value for value in map(pearson, batches) if not math.isnan(value)])


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None
