"""Learning how long after the start of a sweep each camera fires.

Closeness in time does not tell sweeps apart: in nuScenes, the last camera of one sweep is nearer to the first of the
next than to its own neighbour. So each camera is tried as the first, which gives one set of offsets each. The right
one leaves the fewest holes in the sweeps; where that ties, as at an even rate, it is the one with the shortest sweep.
"""

from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean, median_low

import numpy as np

from focusgs_core.ingest.messages import SECOND

MAX_STAGGER_S = 0.4
_SIMULTANEOUS_S = 0.002
_REMEMBERED_SWEEPS = 32
_ENOUGH_SWEEPS, _ENOUGH_S = 16, 3  # after either, the best offsets are taken even if others are as good
_REVIEW_SWEEPS = 4
_SHARE_OF_GAP = 0.45  # of the shortest gap between sweeps, that jitter may take
_CLEAR_LEAD = 2.5  # in missing images

Offsets = dict[str, float]
Times = dict[str, np.ndarray]


class Stagger:
    def __init__(self, hurry: bool) -> None:
        self.offsets: Offsets = {}
        self.tolerance_s = MAX_STAGGER_S  # how far apart one sweep's images may be, offsets aside
        self.period_s = 0.0  # the usual time between sweeps, once there have been two
        self.sure = False
        self._hurry = hurry  # be sure on a clear lead, without waiting for more sweeps
        self._history: dict[str, deque[int]] = {}
        self._doubt_since_ns = self._images_in_doubt = self._unreviewed = 0

    def observe(self, camera: str, time_ns: int) -> None:
        own = self._history.setdefault(camera, deque(maxlen=_REMEMBERED_SWEEPS))
        gap_s = abs(time_ns - own[-1]) / SECOND if own else np.inf
        own.append(time_ns)
        self._unreviewed += 1
        self._images_in_doubt += 1
        is_new = camera not in self.offsets
        if is_new:
            self.sure, self._doubt_since_ns, self._images_in_doubt = False, time_ns, 0
        if is_new or self._unreviewed >= len(self._history) * (_REVIEW_SWEEPS if self.sure else 1):
            self.review(time_ns)
        if gap_s < 1.5 * self.tolerance_s:  # faster than it has been so far
            self.tolerance_s = _SHARE_OF_GAP * gap_s

    def rate_hz(self, camera: str) -> float:
        return rate_hz(sorted(self._history.get(camera, ())))

    def review(self, time_ns: int) -> None:
        self._unreviewed = 0
        times = self._comparable_times()
        gaps = np.sort(np.concatenate([np.diff(own) for own in times.values()]))
        if len(gaps):
            self.period_s = gaps[len(gaps) // 2]
            self.tolerance_s = min(_SHARE_OF_GAP * gaps[len(gaps) // 20], MAX_STAGGER_S)

        candidates = [offsets for first in times if (offsets := _offsets_after(first, times))]
        scored = sorted(((self._cost(c, times), c) for c in candidates), key=lambda pair: pair[0])
        # Where stamps cannot decide, the recording is taken to start and end with a whole sweep.
        close = [pair for pair in scored if pair[0] - scored[0][0] < _CLEAR_LEAD]
        cost, best = min(close, key=lambda pair: len(self._sweep_starts(pair[1], times)))
        if self.sure:
            images = sum(map(len, times.values()))
            if self._cost(self.offsets, times) - cost < _CLEAR_LEAD + images / 20:
                self._follow_drift(candidates)
                return
        self.offsets = {name: offset if offset <= MAX_STAGGER_S else 0.0 for name, offset in best.items()}
        self.offsets |= {name: 0.0 for name in self._history if name not in best}

        rivals = [other_cost for other_cost, other in scored if not self._agree(other, best)]
        proven = len(candidates) == len(times) and min(map(len, times.values())) > 1
        proven &= min(rivals, default=np.inf) - cost >= _CLEAR_LEAD and self._holes(best, times) == 0
        seen_enough = self._images_in_doubt >= _ENOUGH_SWEEPS * len(times)
        seen_enough |= time_ns - self._doubt_since_ns > _ENOUGH_S * SECOND and min(map(len, times.values())) > 2
        self.sure |= max(best.values()) <= _SIMULTANEOUS_S or (proven and self._hurry) or seen_enough

    def _comparable_times(self) -> Times:
        """In seconds. Leaves out cameras that are long dead, or whose clock is far from the others'."""
        end_ns = median_low(own[-1] for own in self._history.values())
        start_ns = min(own[0] for own in self._history.values() if own[-1] == end_ns)
        return {
            name: np.sort([(time_ns - end_ns) / SECOND for time_ns in own])
            for name, own in self._history.items()
            if max(own) >= start_ns - SECOND and min(own) <= end_ns + SECOND
        }

    def _cost(self, offsets: Offsets, times: Times) -> float:
        length_s = np.ptp([offsets[name] for name in times])
        evidence = len(times) * min(map(len, times.values()))
        return self._holes(offsets, times) + evidence * length_s / (self.period_s or 1.0) / 2

    def _holes(self, offsets: Offsets, times: Times) -> int:
        """How many images must have been lost, if these offsets are right."""
        starts = self._sweep_starts(offsets, times)
        sweeps = [np.searchsorted(starts, own - offsets[name], side="right") for name, own in times.items()]
        return int(sum(np.abs(np.diff(own) - 1).sum() for own in sweeps))

    def _sweep_starts(self, offsets: Offsets, times: Times) -> np.ndarray:
        merged = np.sort(np.concatenate([own - offsets[name] for name, own in times.items()]))
        return merged[np.diff(merged, prepend=-np.inf) > self.tolerance_s]

    def _agree(self, a: Offsets, b: Offsets) -> bool:
        return bool(np.ptp([a[name] - b[name] for name in a]) <= self.tolerance_s)

    def _follow_drift(self, candidates: list[Offsets]) -> None:
        for offsets in candidates:
            if self._agree(offsets, self.offsets):
                shift = float(np.median([self.offsets[name] - offsets[name] for name in offsets]))
                self.offsets |= {name: offset + shift for name, offset in offsets.items()}
                return


def rate_hz(stamps_ns: Sequence[int]) -> float:
    """Leaves out pauses and jumps; 0 if there is no telling."""
    gaps = [after - before for before, after in pairwise(stamps_ns) if after > before]
    longest = 2.2 * median_low(gaps) if gaps else 0
    return SECOND / fmean(gap for gap in gaps if gap <= longest) if gaps else 0.0


def _offsets_after(first: str, times: Times) -> Offsets | None:
    """Each camera's usual delay after `first`, or None if one has never been seen to follow it."""
    offsets = {}
    for name, own in times.items():
        before = np.searchsorted(times[first], own, side="right") - 1
        follows = np.diff(before, prepend=-1) > 0
        delays = np.sort(own[follows] - times[first][before[follows]])
        if not len(delays):
            return None
        offsets[name] = float(delays[len(delays) // 5])  # a lost image only ever makes a delay longer
    return offsets
