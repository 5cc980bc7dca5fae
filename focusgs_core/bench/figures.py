"""What a benchmark reports, and how it is timed."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from jaxtyping import Float64

_MOST_CALLS = 1000


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    ratios: dict[str, float] = field(default_factory=dict)  # to other figures of the same run, by what they are

    def with_ratio(self, name: str, ratio: float) -> "Figure":
        return replace(self, ratios=self.ratios | {name: ratio})

    def grown_from(self, smaller: "Figure") -> "Figure":
        return self.with_ratio("x the smaller", self.value / smaller.value)


@dataclass(frozen=True)
class Timer:
    """Wall-clock milliseconds, up to the moment that the device has finished."""

    device: torch.device
    seconds: float  # how long to keep repeating

    def once(self, work: Callable[[], object]) -> float:
        self._wait()
        started = time.perf_counter()
        work()
        self._wait()
        return 1000 * (time.perf_counter() - started)

    def calls(self, work: Callable[[], object], fewest: int = 3) -> Float64[np.ndarray, " call"]:
        """A first call, which may compile or load something, is left out."""
        work()
        times: list[float] = []
        while len(times) < fewest or (sum(times) < 1000 * self.seconds and len(times) < _MOST_CALLS):
            times.append(self.once(work))
        return np.array(times)

    def median(self, work: Callable[[], object]) -> float:
        return float(np.median(self.calls(work)))

    def _wait(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
