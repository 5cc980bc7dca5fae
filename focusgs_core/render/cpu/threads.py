"""Sharing jobs among as many threads as torch uses.

numba's own threads would change torch's thread count and, on some systems, abort when two callers meet.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch


@cache
def _pool(process_id: int, size: int) -> ThreadPoolExecutor:
    """Keyed by process, since a fork keeps the pool but not its threads."""
    return ThreadPoolExecutor(size, thread_name_prefix="focusgs-render")


class Team:
    """The calling thread and its helpers. A job may itself call `share`."""

    def __init__(self) -> None:
        self.size = torch.get_num_threads()
        self.job_count = 1 if self.size == 1 else 4 * self.size  # enough to even out unequal jobs

    def share(self, work: Callable[[int], object], job_count: int) -> None:
        jobs = iter(range(job_count))

        def take_jobs() -> None:
            for job in jobs:
                work(job)

        helper_count = min(self.size, job_count) - 1
        helpers = [_pool(os.getpid(), self.size - 1).submit(take_jobs) for _ in range(helper_count)]
        take_jobs()
        for helper in helpers:
            # Waiting for a helper that has not started could wait for this very thread.
            if not helper.cancel():
                helper.result()
