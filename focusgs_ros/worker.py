"""The one thread that computes, so that the executor never waits for the model."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


class Worker:
    """Jobs run in turn. All frames share one place in the queue, which the newest takes."""

    def __init__(self) -> None:
        # Not more: numba's fallback threading layer ends the process when two threads enter it.
        self._pool = ThreadPoolExecutor(1, "focusgs")
        self._lock = threading.Lock()
        self._newest: Callable[[], None] | None = None

    def submit(self, job: Callable[[], T]) -> Future[T]:
        return self._pool.submit(job)

    def offer_frame(self, job: Callable[[], None]) -> bool:
        """Returns whether a waiting frame was dropped for it."""
        dropped = self._swap(job) is not None
        if not dropped:
            self._pool.submit(self._run_newest)
        return dropped

    def drop_frame(self) -> bool:
        return self._swap(None) is not None

    def _swap(self, job: Callable[[], None] | None) -> Callable[[], None] | None:
        with self._lock:
            previous, self._newest = self._newest, job
        return previous

    def _run_newest(self) -> None:
        if (job := self._swap(None)) is not None:
            job()
