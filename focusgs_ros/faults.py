"""What has gone wrong lately: logged at a bounded rate, and kept for diagnostics."""

import logging
import time

from focusgs_core.errors import InputError

_log = logging.getLogger(__name__)
_REMEMBERED_S = 5.0
_REPEAT_S = 10.0


class Faults:
    """Any thread may report."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[float, str]] = {}
        self._said_s: dict[str, float] = {}

    def report(self, subject: str, text: str, error: Exception | None = None) -> None:
        now_s, text = time.monotonic(), text if error is None else f"{text}: {error}"
        self._latest[subject] = now_s, text
        if now_s - self._said_s.get(subject, -_REPEAT_S) >= _REPEAT_S:
            self._said_s[subject] = now_s
            _log.warning(text, exc_info=None if isinstance(error, InputError) else error)

    def recent(self) -> dict[str, str]:
        since_s = time.monotonic() - _REMEMBERED_S
        return {subject: text for subject, (when_s, text) in self._latest.copy().items() if when_s > since_s}
