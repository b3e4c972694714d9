"""A memo that threads share, and a pool of threads that fills it ahead of need."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, TypeVar, cast

from bundler.system.threads import Stop, StoppedError

T = TypeVar("T")

# A prefetch is one small request, which spends nearly all its time waiting. The session's pool has as many connections.
WORKERS = 48
_IDLE_SECONDS = 2.0


class _Result:
    """Lighter than a Future, of which a long search would make tens of thousands."""

    __slots__ = ("error", "pending", "value")

    def __init__(self) -> None:
        self.value: Any = None
        self.error: Exception | None = None
        self.pending = threading.Lock()  # held by the thread that computes it
        self.pending.acquire()


class Prefetcher:
    def __init__(self, stop: Stop) -> None:
        self._stop = stop
        self._results: dict[Hashable, _Result] = {}
        self._queue: deque[Callable[[], object]] = deque()
        self._changed = threading.Condition()
        self._workers = 0
        self._idle = 0

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The result for *key*, computed by whichever thread asks first. A failure is remembered too."""
        mine = _Result()
        result = self._results.setdefault(key, mine)
        if result is mine:
            try:
                mine.value = compute()
            except Exception as error:
                mine.error = error
            except BaseException:
                mine.error = StoppedError()  # Ctrl-C is for this thread alone
                raise
            finally:
                mine.pending.release()
        with result.pending:
            if result.error:
                raise result.error
            return cast(T, result.value)

    def soon(self, work: Callable[[], object]) -> None:
        """Run *work* in the background. If it fails, whoever really needs the result meets the failure."""
        with self._changed:
            self._queue.append(work)
            self._changed.notify()
            if len(self._queue) <= self._idle or self._workers == WORKERS:
                return
            self._workers += 1
        threading.Thread(target=self._drain, daemon=True).start()

    def drop_guesses(self) -> None:
        with self._changed:
            self._queue.clear()

    def _drain(self) -> None:
        while work := self._next_work():
            with suppress(Exception):
                work()

    def _next_work(self) -> Callable[[], object] | None:
        """With ``None``, the worker that asked has been counted out."""
        with self._changed:
            self._idle += 1
            self._changed.wait_for(lambda: self._queue, _IDLE_SECONDS)
            self._idle -= 1
            if self._queue and not self._stop.is_set():
                return self._queue.popleft()
            self._workers -= 1
            return None
