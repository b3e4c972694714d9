"""Work in threads, which all stop at the first failure or Ctrl-C."""

from __future__ import annotations

import os
import threading
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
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


class Lane:
    """Makes calls in order on a thread of its own, a few behind the caller; or, unless *threaded*, at once.

    A call that fails is raised in the caller, later. Once the lane is left, none is running and none will.
    """

    _BACKLOG = 8

    def __init__(self, threaded: bool) -> None:
        self._thread = ThreadPoolExecutor(1) if threaded else None
        self._calls: deque[Future[object]] = deque()

    def __enter__(self) -> Lane:
        return self

    def do(self, function: Callable[..., object], *arguments: object) -> None:
        if self._thread:
            self.wait(self._BACKLOG)
            self._calls.append(self._thread.submit(function, *arguments))
        else:
            function(*arguments)

    def wait(self, backlog: int = 0) -> None:
        while len(self._calls) > backlog:
            self._calls.popleft().result()

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if not failure:
                self.wait()
        finally:
            for call in self._calls:
                call.cancel()
            if self._thread:
                self._thread.shutdown()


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
