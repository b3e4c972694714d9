"""Counts the releases that a search tries, to report on a long search and to end a trial that passes its limit."""

from __future__ import annotations

import time
from collections import Counter

from bundler.events import Listener
from bundler.solver.candidates import Candidate
from bundler.system import text

QUIET_SECONDS = 5.0  # before the first report, and twice that between reports
_NAMED = 3


class TooCostlyError(Exception):
    """A trial has passed over more releases than it was allowed."""


class SearchProgress:
    def __init__(self, listener: Listener, limit: int | None = None) -> None:
        self._listener = listener
        self._limit = limit
        self._seen: set[Candidate] = set()
        self._tried: Counter[str] = Counter()
        self._disputes: dict[str, Counter[str]] = {}
        self._next_report = time.monotonic() + QUIET_SECONDS

    def tried(self, name: str) -> int:
        return self._tried[name]

    def count(self, candidate: Candidate) -> int:
        """Return how many other releases of the package were tried before, or 0 if this one is not new."""
        if time.monotonic() >= self._next_report:
            self._next_report = time.monotonic() + 2 * QUIET_SECONDS
            self._listener.step(self._report())
        if candidate in self._seen:
            return 0
        self._seen.add(candidate)
        self._tried[candidate.name] += 1
        if self._limit is not None and len(self._seen) - len(self._tried) > self._limit:
            raise TooCostlyError
        return self._tried[candidate.name] - 1

    def record_dispute(self, loser: str, subject: str | None) -> None:
        if subject and subject != loser:
            self._disputes.setdefault(loser, Counter())[subject] += 1

    def _report(self) -> str:
        fights = []
        for name, count in self._tried.most_common(_NAMED):
            if count > 1:
                subjects = self._disputes.get(name, Counter()).most_common(1)
                over = f" (over {subjects[0][0]})" if subjects else ""
                fights.append(f"{count} releases of {name}{over}")
        if not fights:
            return f"Still resolving: read {text.plural(len(self._tried), 'package')} so far"
        return f"Still resolving: tried {text.listing(fights)}"
