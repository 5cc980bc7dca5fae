"""Sharing jobs among as many threads as torch uses.

numba's own threads would change torch's thread count and, on some systems, abort when two callers meet.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache

# Starting a job takes the GIL, so beyond this many, threads would mostly wait for it.
_MOST_JOBS = 32


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """Keyed by process, since a fork keeps the pool but not its threads. Threads start only as they are needed."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="focusgs-kernels")


@dataclass(frozen=True)
class Team:
    """The calling thread and its helpers. A job may itself call `share`."""

    size: int

    @property
    def job_count(self) -> int:
        """Enough to even out unequal jobs."""
        return 1 if self.size == 1 else min(4 * self.size, _MOST_JOBS)

    def share(self, work: Callable[[int], object], jobs: range) -> None:
        left = iter(jobs)

        def take_jobs() -> None:
            for job in left:
                work(job)

        helpers = [_pool(os.getpid()).submit(take_jobs) for _ in range(min(self.size, len(jobs)) - 1)]
        take_jobs()
        for helper in helpers:
            # Waiting for a helper that has not started could wait for this very thread.
            if not helper.cancel():
                helper.result()
