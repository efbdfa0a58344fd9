"""Polling with a timeout, and running an action on several machines in parallel."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def polls(timeout_s: float, every_s: float = 0.25, due_s: float = 0) -> Iterator[float]:
    """Yield the seconds waited so far, immediately and then at intervals.

    Polls are more frequent around `due_s`, when the wait is expected to end. The `else` clause of
    the caller's loop runs on a timeout.
    """
    start = time.monotonic()
    yield 0.0
    while (waited := time.monotonic() - start) < timeout_s:
        time.sleep(min(every_s, max(due_s - waited, (waited - due_s) / 4, every_s / 8)))
        yield time.monotonic() - start


def in_parallel(action: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `action` to every item in threads. All finish before the first error is raised."""
    with ThreadPoolExecutor(32) as pool:
        futures = [pool.submit(action, item) for item in items]
    return [future.result() for future in futures]
