"""Asks again, on another connection, for a range that the server is holding. The first answer wins.

Mirrors and CDNs now and then sit on one request for seconds, while they answer its neighbours at once. That one range
would then set the time of the whole file.
"""

from __future__ import annotations

import statistics
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass

from bundler.net.response import Response
from bundler.system.threads import Stop

Ask = Callable[[], AbstractContextManager[Response]]

LEAST_WAIT = 0.3  # seconds; a shorter hold costs less than a new connection
_TIMES_THE_USUAL_WAIT = 4
_ANSWERS_TO_JUDGE_BY = 3
_MOST_REQUESTS_FOR_A_RANGE = 3
_POLL = 0.05


@dataclass(frozen=True)
class _Answer:
    """A response whose body has begun to arrive. Leaving the `with` block closes it."""

    response: Response
    closer: ExitStack
    seconds: float

    def __enter__(self) -> Response:
        return self.response

    def __exit__(self, *failure: object) -> None:
        self.closer.__exit__(*failure)  # type: ignore[arg-type]


class Hedger:
    """Serves the ranges of one file. It makes at most two extra requests, and one more for every ten ranges."""

    def __init__(self, ranges: int, may_ask_again: Callable[[], bool]) -> None:
        self._may_ask_again = may_ask_again
        self._extra_requests = threading.Semaphore(2 + ranges // 10)
        self._recent_waits: deque[float] = deque(maxlen=32)

    def first_answer(self, ask: Ask, stop: Stop) -> AbstractContextManager[Response]:
        """Call *ask*, and again if it is held. A failure is raised only if no other request is still under way."""
        pending, requests, last_asked = {_start(ask)}, 1, time.monotonic()
        try:
            while True:
                done, _ = wait(pending, _POLL, FIRST_COMPLETED)
                stop.check()
                for request in done:
                    pending.remove(request)
                    if not (request.exception() and pending):
                        answer = request.result()
                        self._recent_waits.append(answer.seconds)
                        return answer
                if requests < _MOST_REQUESTS_FOR_A_RANGE and self._should_ask_again(time.monotonic() - last_asked):
                    pending.add(_start(ask))
                    requests, last_asked = requests + 1, time.monotonic()
        finally:
            for request in pending:
                request.add_done_callback(_close)

    def _should_ask_again(self, waited: float) -> bool:
        waits = self._recent_waits.copy()
        if len(waits) < _ANSWERS_TO_JUDGE_BY:
            return False
        is_held = waited > max(LEAST_WAIT, _TIMES_THE_USUAL_WAIT * statistics.median(waits))
        return is_held and self._may_ask_again() and self._extra_requests.acquire(blocking=False)


def _start(ask: Ask) -> Future[_Answer]:
    """On a thread that nobody waits for, since a held request cannot be taken back."""
    request: Future[_Answer] = Future()

    def run() -> None:
        began = time.monotonic()
        try:
            with ExitStack() as closer:
                response = closer.enter_context(ask())
                response.wait_for_body()
                request.set_result(_Answer(response, closer.pop_all(), time.monotonic() - began))
        except Exception as error:
            request.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return request


def _close(request: Future[_Answer]) -> None:
    if not request.exception():
        request.result().closer.close()
