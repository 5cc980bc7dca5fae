"""Samples in a fixed order, read ahead by worker processes."""

import os
import signal
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import cv2
import torch
from torch.utils.data import DataLoader, Dataset

from focusgs_core.errors import InputError

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_MOST_DEFAULT_WORKERS = 12


class Draws(Protocol):
    def __getitem__(self, draw: int, /) -> Any:
        """A pure function of `draw`, which counts up from 0. The result has `.to(device)`."""


@dataclass(frozen=True)
class Unreadable:
    reason: str


def read_sample(samples: Draws, draw: int) -> Any:
    try:
        return samples[draw]
    except (InputError, OSError) as error:
        return Unreadable(str(error))


def load_draws(samples: Draws, draws: range, workers: int | None, device: torch.device) -> Iterator[tuple[int, Any]]:
    """Each draw with its sample, or with an Unreadable."""
    on_gpu = device.type == "cuda"
    if workers is None:
        # On a CPU the step itself needs every core.
        cores_per_gpu = len(os.sched_getaffinity(0)) // torch.cuda.device_count() if on_gpu else 0
        workers = max(0, min(cores_per_gpu - 1, _MOST_DEFAULT_WORKERS))
    yield from DataLoader(
        _Guarded(samples),
        batch_size=None,
        sampler=draws,
        num_workers=workers,
        collate_fn=tuple,
        pin_memory=on_gpu and workers > 0,  # for its thread, which takes samples from the workers during the step
        worker_init_fn=_start_worker,
    )


@dataclass(frozen=True)
class _Guarded(Dataset):
    samples: Draws

    def __getitem__(self, draw: int) -> tuple[int, Any]:
        return draw, read_sample(self.samples, draw)


def _start_worker(_: int) -> None:
    cv2.setNumThreads(0)
    # A stop signal reaches the whole process group; the workers must last until the checkpoint is written.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
