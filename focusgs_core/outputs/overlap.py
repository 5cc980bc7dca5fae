"""Reading ahead and writing behind, so that the model never waits for a disk or a codec."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def map_ahead(work: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """map(work, items), with `threads` results in the making. An error comes after all results before it."""
    pending: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        # The items are drawn on this thread: a bag in SQLite can be read only where it was opened.
        for future in _submitted(pool, work, items):
            pending.append(future)
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@contextmanager
def background_jobs(threads: int) -> Iterator[Callable[[Callable[[], object]], None]]:
    """Yield a function that starts a job, after waiting for a free thread. It raises the errors of earlier jobs."""
    pending: deque[Future] = deque()
    with ThreadPoolExecutor(threads) as pool:

        def start(job: Callable[[], object]) -> None:
            if len(pending) >= threads:
                pending.popleft().result()
            pending.append(pool.submit(job))

        yield start
        for future in pending:
            future.result()


def _submitted(pool: ThreadPoolExecutor, work: Callable[[T], R], items: Iterable[T]) -> Iterator[Future[R]]:
    try:
        for item in items:
            yield pool.submit(work, item)
    except Exception as error:
        failed: Future[R] = Future()
        failed.set_exception(error)
        yield failed
