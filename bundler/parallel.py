"""Runs one function over many items in threads, and stops them all at the first failure or Ctrl-C."""

from __future__ import annotations

import os
import threading
import time
from collections import deque
from typing import Callable, Sequence, TypeVar

from bundler.events import Advance

T = TypeVar("T")
R = TypeVar("R")


class StoppedError(Exception):
    """Raised in a worker whose result is no longer wanted."""


class Stop(threading.Event):
    def check(self) -> None:
        if self.is_set():
            raise StoppedError

    def guarding(self, advance: Advance) -> Advance:
        """Wrap a progress report, so that long work notices a stop each time it reports."""

        def guarded(count: int) -> None:
            self.check()
            advance(count)

        return guarded


def cores() -> int:
    """How many threads are worth giving to work that is bound by the CPU."""
    return max(2, min(8, os.cpu_count() or 2))


def run_all(
    work: Callable[[T], R], items: Sequence[T], workers: int, stop: Stop | None = None, patience: float | None = None
) -> list[R]:
    """Return ``work(item)`` for each item, started in order.

    After a failure *stop* is set and the other workers are awaited, for *patience* seconds if that is given. A
    thread pool would not do: it holds up Ctrl-C, and the exit, until a stalled socket times out.
    """
    stop = stop or Stop()
    waiting = deque(enumerate(items))
    results: dict[int, R] = {}
    failures: list[BaseException] = []

    def drain(finished: threading.Event) -> None:
        try:
            while not stop.is_set():
                try:
                    index, item = waiting.popleft()
                except IndexError:
                    return
                results[index] = work(item)
        except BaseException as error:
            failures.append(error)
            stop.set()
        finally:
            finished.set()

    started: list[threading.Event] = []
    try:
        for _ in range(min(workers, len(items))):
            finished = threading.Event()
            threading.Thread(target=drain, args=(finished,), daemon=True).start()
            started.append(finished)
        for finished in started:
            while not (finished.wait(0.1) or stop.is_set()):
                pass
    except BaseException:
        stop.set()
        raise
    finally:
        deadline = time.monotonic() + (patience or 0)
        for finished in started:
            finished.wait(None if patience is None else max(0, deadline - time.monotonic()))
    if failures:
        raise next((error for error in failures if not isinstance(error, StoppedError)), failures[0])
    if len(results) < len(items):
        raise StoppedError
    return [results[index] for index in range(len(items))]
