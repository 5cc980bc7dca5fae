"""Stamps that loop or jump back, laid out on a line that only runs forward."""

from collections import deque
from dataclasses import dataclass, field

from focusgs_core.ingest.messages import SECOND

PASS_GAP_NS = 10 * SECOND  # left between two passes
_ECHO_NS = SECOND // 20  # a message that is sent twice arrives twice within this time


@dataclass
class _Trail:
    shift_ns: int
    arrived_ns: int = 0
    stamps: deque[int] = field(default_factory=lambda: deque(maxlen=128))


class Timeline:
    """Each camera crosses a jump on its own, so the last images of one pass never meet the first of the next."""

    def __init__(self, jump_ns: int) -> None:
        self.jumps = 0
        self._jump_ns = jump_ns  # a smaller step back is an image out of order
        self._trails: dict[str, _Trail] = {}
        self._shift_ns = self._end_ns = self._last_stamp_ns = 0

    def place(self, camera: str, stamp_ns: int, now_ns: int) -> int | None:
        """The image's time on the line, or None if it is one that came before."""
        trail = self._trails.setdefault(camera, _Trail(self._shift_ns))
        stamps, behind = trail.stamps, trail.shift_ns != self._shift_ns
        went_back = bool(stamps) and stamp_ns < stamps[-1] - self._jump_ns
        if stamp_ns in stamps and not went_back:
            if not self._is_loop(trail, stamp_ns, now_ns):
                return None
            went_back = True
        if went_back and (not behind or stamp_ns < self._last_stamp_ns - self._jump_ns):
            self._shift_ns = self._end_ns + PASS_GAP_NS - stamp_ns
            self.jumps += 1
        if went_back or (behind and abs(stamp_ns - self._last_stamp_ns) <= abs(stamp_ns - stamps[-1])):
            trail.shift_ns = self._shift_ns
            stamps.clear()
        stamps.append(stamp_ns)
        trail.arrived_ns = now_ns
        if trail.shift_ns == self._shift_ns:
            self._last_stamp_ns = stamp_ns
        self._end_ns = max(self._end_ns, stamp_ns + trail.shift_ns)
        return stamp_ns + trail.shift_ns

    def _is_loop(self, trail: _Trail, stamp_ns: int, now_ns: int) -> bool:
        """Tells a short bag that starts again from a repeated message or a frozen driver."""
        if stamp_ns == trail.stamps[-1]:
            single_frame = all(len(other.stamps) == 1 for other in self._trails.values())
            return single_frame and now_ns - trail.arrived_ns > _ECHO_NS
        return stamp_ns == min(trail.stamps) or trail.shift_ns != self._shift_ns
