"""Grouping images into sweeps. Waiting is measured in stamps, so the speed of playback does not change the result."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_high
from typing import Generic, Literal, TypeVar

from focusgs_core.ingest.messages import SECOND
from focusgs_core.ingest.settings import IngestSettings
from focusgs_core.ingest.stagger import Stagger
from focusgs_core.ingest.timeline import PASS_GAP_NS, Timeline

MAX_QUEUED_IMAGES = 32  # of each camera
SWEEPS_BEFORE_DEAD = 3

T = TypeVar("T")
# more: images keep coming. lull: none for a moment. silence: none for long. end: there will be no more.
Outlook = Literal["more", "lull", "silence", "end"]


@dataclass(frozen=True, eq=False)
class _Entry(Generic[T]):
    camera: str
    time_ns: int
    item: T
    companions: frozenset[str]


@dataclass(frozen=True, eq=False)
class Sweep(Generic[T]):
    items: dict[str, T]  # by camera
    time_ns: int  # comparable with Synchronizer.horizon_ns


@dataclass
class _Pulse:
    """When a camera was last heard of."""

    arrived_ns: int | None = None
    images_before: int = 0
    newest_ns: int | None = None
    dead: bool = False


class Synchronizer(Generic[T]):
    """With keep_order, a complete sweep waits for earlier ones. Without, it leaves at once and they are dropped."""

    def __init__(self, settings: IngestSettings, keep_order: bool) -> None:
        self._wait_ns = round(settings.max_wait_s * SECOND)
        self._timeout_ns = round(settings.camera_timeout_s * SECOND)
        self._keep_order = keep_order
        self.timeline = Timeline(jump_ns=max(SECOND, 2 * self._wait_ns))
        self.stagger = Stagger(hurry=not keep_order)
        self.dropped: Counter[str] = Counter()
        self.missed = 0  # sweeps of which no image came in time
        self._counted_ns: int | None = None
        self._scraps = 0  # sets of a few images since then
        self._pulses: dict[str, _Pulse] = {}
        self._pending: list[_Entry[T]] = []
        self._last_released: _Entry[T] | None = None
        self._last_cameras: set[str] | None = None
        self._images = 0
        self._arrived_ns: int | None = None

    def expect(self, cameras: Iterable[str]) -> None:
        self._pulses = {name: self._pulses.get(name) or _Pulse(None, self._images) for name in cameras}

    def start_afresh(self) -> list[Sweep[T]]:
        """Let out all that waits, and forget the timing: the images that follow are from another recording."""
        sweeps = self.pop("silence")
        self.stagger = Stagger(hurry=not self._keep_order)
        self._pulses = {name: _Pulse(None, self._images) for name in self._pulses}
        self._last_released = self._counted_ns = None
        return sweeps

    def is_dead(self, camera: str) -> bool:
        return self._pulses[camera].dead

    def lead_s(self, camera: str) -> float:
        """How far the camera's stamps are ahead of the rig's."""
        newest_ns = self._pulses[camera].newest_ns
        return 0.0 if newest_ns is None else (newest_ns - self.horizon_ns) / SECOND

    @property
    def horizon_ns(self) -> int:
        """How far the rig has come. One camera with a wrong clock does not move it."""
        newest = [pulse.newest_ns for pulse in self._pulses.values() if pulse.newest_ns is not None and not pulse.dead]
        return median_high(newest) if newest else 0

    def outlook(self, now_ns: int) -> Outlook:
        quiet_ns = 0 if self._arrived_ns is None else now_ns - self._arrived_ns
        return "silence" if quiet_ns > self._timeout_ns else "lull" if quiet_ns > self._wait_ns / 2 else "more"

    def add(self, camera: str, stamp_ns: int, item: T, now_ns: int, companions: frozenset[str] = frozenset()) -> bool:
        """False if the image is too late, or a repeat. `companions` are its sweep's cameras, where those are known."""
        time_ns = self.timeline.place(camera, stamp_ns, now_ns)
        if time_ns is None:
            return False
        self._note_arrival(camera, time_ns, now_ns)
        self.stagger.observe(camera, time_ns)
        entry, last = _Entry(camera, time_ns, item, companions), self._last_released
        if last is not None and self.stagger.sure and self._start_ns(entry) <= self._start_ns(last) + self._reach_ns:
            return False
        self._pending.append(entry)
        return True

    def pop(self, outlook: Outlook = "more") -> list[Sweep[T]]:
        queued = Counter(entry.camera for entry in self._pending)
        if not queued:
            return []
        if not self.stagger.sure:
            if outlook == "more" and max(queued.values()) <= MAX_QUEUED_IMAGES:
                return []
            self.stagger.review(self.horizon_ns)
        groups = list(self._groups())
        # Where waiting costs nothing, a dead camera is waited for too, so that its first image on return is used.
        complete = [self._expected(group, with_dead=self._keep_order) <= _cameras(group) for group in groups]
        overdue_ns = self.horizon_ns - self._wait_ns
        sweeps, self._pending = [], []
        for index, group in enumerate(groups):
            crowded = any(queued[entry.camera] > MAX_QUEUED_IMAGES for entry in group)
            due = complete[index] or crowded or outlook in ("silence", "end") or group[-1].time_ns < overdue_ns
            if not self._pending and due:
                following = _cameras(groups[index + 1]) if index + 1 < len(groups) else None
                if self._is_usable(group, following, outlook):
                    self._last_released = group[-1]
                    sweeps.append(Sweep({entry.camera: entry.item for entry in group}, group[-1].time_ns))
                else:
                    self.dropped["incomplete"] += 1
            elif crowded:
                self.dropped["incomplete"] += 1
            elif not self._keep_order and any(complete[index:]):
                self.dropped["overtaken"] += 1
            else:
                self._pending += group
                continue
            self._last_cameras = _cameras(group)
            queued.subtract(self._last_cameras)
            self._count_missed(group)
        return sweeps

    def _count_missed(self, group: list[_Entry[T]]) -> None:
        """Images carry no sequence number, so only a gap in the stamps shows that whole sweeps were lost."""
        if 2 * len(group) < len(self._expected(group)):
            self._scraps += 1  # it may be a camera with a wrong clock, so its time is not relied on
            return
        start_ns, period_s = self._start_ns(group[0]), self.stagger.period_s
        gap_ns = 0 if self._counted_ns is None else start_ns - self._counted_ns
        if period_s and 0 < gap_ns < PASS_GAP_NS - SECOND:
            self.missed += max(int(gap_ns / SECOND / period_s + 0.4) - 1 - self._scraps, 0)
        self._counted_ns, self._scraps = start_ns - min(gap_ns, 0), 0

    def _is_usable(self, group: list[_Entry[T]], following: set[str] | None, outlook: Outlook) -> bool:
        """Half the cameras will do, except for a sweep that the start or end of the recording cut through."""
        cameras, expected, last = _cameras(group), self._expected(group), self._last_released
        if last is not None and self._start_ns(group[-1]) <= self._start_ns(last):
            return False
        if expected <= cameras:
            return True
        is_last = following is None and outlook == "end"
        neighbour = following if self._last_cameras is None else self._last_cameras if is_last else None
        return 2 * len(cameras) >= len(expected) and not cameras < (neighbour or set())

    def _expected(self, group: list[_Entry[T]], with_dead: bool = False) -> set[str]:
        cameras = {name for name, pulse in self._pulses.items() if with_dead or not pulse.dead}
        return cameras & group[0].companions if group[0].companions else cameras

    def _groups(self) -> Iterator[list[_Entry[T]]]:
        """In order of time. The queue is cut at its widest gaps until each piece can be one sweep."""
        pieces = [sorted(((self._start_ns(entry), entry) for entry in self._pending), key=lambda pair: pair[0])]
        while pieces:
            piece = pieces.pop()
            group = [entry for _, entry in piece]
            if piece[-1][0] - piece[0][0] <= self._reach_ns and len(_cameras(group)) == len(group):
                yield group
            else:
                gaps = [after[0] - before[0] for before, after in pairwise(piece)]
                cut = gaps.index(max(gaps)) + 1
                pieces += piece[cut:], piece[:cut]

    def _start_ns(self, entry: _Entry[T]) -> int:
        return entry.time_ns - round(self.stagger.offsets[entry.camera] * SECOND)

    @property
    def _reach_ns(self) -> int:
        return round(self.stagger.tolerance_s * SECOND)

    def _note_arrival(self, camera: str, time_ns: int, now_ns: int) -> None:
        self._images += 1
        self._arrived_ns = now_ns
        self._pulses[camera] = _Pulse(now_ns, self._images, time_ns)
        others = max(1, sum(not pulse.dead for pulse in self._pulses.values()) - 1)
        for pulse in self._pulses.values():
            if pulse.arrived_ns is None:
                pulse.arrived_ns = now_ns
            missed = (self._images - pulse.images_before) / others
            pulse.dead |= missed > SWEEPS_BEFORE_DEAD and now_ns - pulse.arrived_ns > self._timeout_ns


def _cameras(group: list[_Entry[T]]) -> set[str]:
    return {entry.camera for entry in group}
