"""Several data sets as one, in order or drawn by weight."""

import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from focusgs_core.errors import InputError
from focusgs_core.geometry import Sample
from focusgs_core.sources.sequence import LazySequence, located
from focusgs_core.training.samples.examples import Examples

_ROUND = 1000  # in each round of about this many draws, every data set gets exactly its share
_MOST_SHUFFLED = 10**7  # of more examples than this, a run never sees one twice anyway
_ROUNDS, _EPOCHS, _VIEWS = range(3)  # independent random streams


def split_weight(source: str) -> tuple[str, float]:
    """SOURCE@WEIGHT. A path that exists is never taken apart."""
    name, _, text = source.rpartition("@")
    if not name or Path(source).expanduser().exists():
        return source, 1.0
    try:
        weight = float(text)
    except ValueError:
        return source, 1.0
    if not 0 < weight < math.inf:
        raise InputError(f"the weight in {source} must be a number above zero")
    return name, weight


class Samples(LazySequence[Sample]):
    """Every example of every data set, with all its novel views."""

    def __init__(self, parts: Sequence[Examples], weights: Sequence[float], size: tuple[int, int], with_depth: bool):
        self.parts, self.weights, self.size, self.with_depth = parts, weights, size, with_depth

    def __len__(self) -> int:
        return sum(map(len, self.parts))

    def read(self, index: int) -> Sample:
        for part in self.parts:
            if index < len(part):
                return self.load(part, index)
            index -= len(part)
        raise IndexError(index)

    def load(self, part: Examples, index: int, random: np.random.Generator | None = None) -> Sample:
        name = part.name(index)
        with located(name):
            return part.read(index, random).sample(*self.size, self.with_depth, name)

    def draws(self, seed: int) -> "SampleDraws":
        return SampleDraws(self, seed)


class SampleDraws:
    """The endless order of training. A sample depends only on the seed and its draw, so runs resume and split freely.

    Each data set is gone through in epochs of its own, shuffled anew each time.
    """

    def __init__(self, samples: Samples, seed: int) -> None:
        self.samples, self.seed = samples, seed
        shares = np.array(samples.weights) / max(samples.weights)
        self.quotas = np.rint(_ROUND * shares / shares.sum()).astype(int).clip(min=1)
        self.part_of_slot = np.repeat(np.arange(len(self.quotas)), self.quotas)

    def __getitem__(self, draw: int) -> Sample:
        part, index = self.choose(draw)
        return self.samples.load(self.samples.parts[part], index, np.random.default_rng((self.seed, _VIEWS, draw)))

    def choose(self, draw: int) -> tuple[int, int]:
        """Which data set, and which of its examples."""
        round_number, slot = divmod(draw, len(self.part_of_slot))
        parts = self.part_of_slot[_shuffled(len(self.part_of_slot), self.seed, _ROUNDS, round_number)]
        part = int(parts[slot])
        turn = round_number * int(self.quotas[part]) + int((parts[:slot] == part).sum())
        count = len(self.samples.parts[part])
        if count > _MOST_SHUFFLED:
            return part, int(np.random.default_rng((self.seed, _EPOCHS, part, turn)).integers(count))
        epoch, position = divmod(turn, count)
        return part, int(_shuffled(count, self.seed, _EPOCHS, part, epoch)[position])


@lru_cache(maxsize=32)
def _shuffled(count: int, *seeds: int) -> np.ndarray:
    return np.random.default_rng(seeds).permutation(count)
