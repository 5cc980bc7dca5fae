"""What the ingest has seen, and what is wrong: for logs, diagnostics and `focusgs check`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from focusgs_core.ingest.messages import SECOND

_REPEAT_NS = 30 * SECOND
_MOST_PROBLEMS = 256

CameraState = Literal["ok", "waiting", "silent", "unusable"]


@dataclass(frozen=True)
class CameraStatus:
    name: str
    topic: str
    state: CameraState  # waiting: no image yet; silent: they stopped; unusable: they come, but cannot be used
    problem: str  # cause and remedy, or empty
    received: int
    used: int  # images that went into a frame
    rejected: int  # images that could not be read
    late: int  # images that came after their set had left, or came twice
    rate_hz: float  # by recent stamps
    offset_s: float  # from the first camera of a sweep


@dataclass(frozen=True)
class RigStatus:
    cameras: tuple[CameraStatus, ...]
    frames: int  # sets that came out
    partial_frames: int  # those of them that lacked a camera
    dropped: dict[str, int]  # sets that did not come out, by cause: incomplete, overtaken, unusable
    missed: int  # sets of which nothing came in time, judging by gaps in the stamps
    time_jumps: int
    world_frame: str  # empty while the vehicle's motion is unknown
    problems: tuple[str, ...]  # all that is wrong now, the cameras' problems included


class Problems:
    """Says each problem when it first appears. Faults are said again every half minute; notes are not."""

    def __init__(self, warn: Callable[[str], object]) -> None:
        self.now_ns = 0
        self.current: dict[tuple[str, str], str] = {}
        self._warn = warn
        self._said_ns: dict[tuple[str, str], int] = {}

    def report(self, subject: str, kind: str, text: str, repeat: bool = True) -> None:
        key = subject, kind
        said_ns = self._said_ns.get(key)
        if said_ns is None and len(self._said_ns) >= _MOST_PROBLEMS:
            return
        self.current[key] = text
        if said_ns is None or (repeat and abs(self.now_ns - said_ns) > _REPEAT_NS):
            self._said_ns[key] = self.now_ns
            self._warn(text)

    def clear(self, subject: str, kind: str) -> None:
        self.current.pop((subject, kind), None)

    def about(self, subject: str) -> dict[str, str]:
        return {kind: text for (name, kind), text in self.current.items() if name == subject}
