"""Computes each thing once, in the background when it can be seen coming."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar, cast

from bundler.system.threads import Stop, StoppedError

T = TypeVar("T")

_WORKERS = 10


class Prefetcher:
    def __init__(self, stop: Stop) -> None:
        self._stop = stop
        self._results: dict[Hashable, Future[Any]] = {}
        self._waiting: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._workers = 0

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The result for *key*, computed by whichever thread asks first. A failure is remembered too."""
        mine: Future[T] = Future()
        future = self._results.setdefault(key, mine)
        if future is mine:
            try:
                mine.set_result(compute())
            except Exception as error:
                mine.set_exception(error)
            finally:
                if not mine.done():  # Ctrl-C is for this thread alone
                    mine.set_exception(StoppedError())
        return cast(T, future.result())

    def soon(self, work: Callable[[], object]) -> None:
        """Start on a guess. If it fails, whoever really needs the result meets the failure."""
        self._waiting.put(work)
        with self._lock:
            if self._workers < _WORKERS:
                self._workers += 1
                threading.Thread(target=self._drain, daemon=True).start()

    def drop_guesses(self) -> None:
        with suppress(queue.Empty):
            while True:
                self._waiting.get_nowait()

    def _drain(self) -> None:
        while not self._stop.is_set():
            with suppress(Exception):
                self._waiting.get(timeout=0.2)()
