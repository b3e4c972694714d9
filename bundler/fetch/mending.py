"""Searches for the smallest change to a plan that makes its checks pass. It touches neither disk nor network.

One step takes a failure and one remedy for it: an older release of a suspect, found by bisection, or a dependency that
nobody declares. A step ends in a pass, in a dead end, or in another failure, which has remedies of its own. The steps
that have come furthest are continued first, and among those the ones that have changed the least.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from itertools import count, dropwhile
from typing import Protocol

from bundler.checks.failure import FailedCheckError, Failure
from bundler.components.wheels.adjustments import Adjustment
from bundler.system import text

MOST_ATTEMPTS = 60
_STRIDE = 4  # each leap back is this many times the last, so an innocent suspect costs few attempts
_MOST_LISTED = 6


class Verdict(Enum):
    PASSES = auto()
    NO_PLAN = auto()


Adjustments = tuple[Adjustment, ...]
Outcome = Failure | Verdict


class History(Protocol):
    def older_releases(self, failure: Failure, name: str) -> Sequence[str]:
        """Those before the one that the failed environment has, newest first."""

    def undeclared_requirement(self, failure: Failure) -> str | None:
        """What provides the failure's missing module, if the catalog or the suspect itself has ever said so."""


@dataclass(frozen=True)
class _Result:
    adjustments: Adjustments
    outcome: Outcome


@dataclass(frozen=True, order=True)
class _Step:
    setback: tuple[int, ...]  # the failure's progress, negated, so that the furthest sorts first
    cost: int
    serial: int
    trail: tuple[Failure, ...] = field(compare=False)  # those that led here; the last is the one to remedy
    take: Callable[[], _Result | None] = field(compare=False)


class _OutOfAttemptsError(Exception):
    pass


def mend(failure: Failure, history: History, attempt: Callable[[Adjustments], Outcome]) -> Adjustments:
    """*attempt* plans and checks again. If nothing passes, the failure is raised with what was tried."""
    return _Search(history, attempt).run(failure)


class _Search:
    def __init__(self, history: History, attempt: Callable[[Adjustments], Outcome]) -> None:
        self._history = history
        self._plan_and_check = attempt
        self._outcomes: dict[frozenset[str], Outcome] = {}
        self._steps: list[_Step] = []
        self._serials = count()
        self._tried: list[str] = []

    def run(self, first_failure: Failure) -> Adjustments:
        self._offer_remedies((first_failure,), (), cost=0)
        try:
            while self._steps:
                step = heapq.heappop(self._steps)
                result = step.take()
                if result and result.outcome is Verdict.PASSES:
                    return self._without_needless(result.adjustments)
                if result and isinstance(result.outcome, Failure):
                    self._abandon_detour(step.trail, result.outcome)
                    self._offer_remedies((*step.trail, result.outcome), result.adjustments, step.cost + 1)
        except _OutOfAttemptsError as error:
            self._tried.append(f"stopped after {MOST_ATTEMPTS} attempts")
            raise FailedCheckError(first_failure, *self._account(), is_cut_short=True) from error
        raise FailedCheckError(first_failure, *self._account())

    def _abandon_detour(self, trail: Sequence[Failure], failure: Failure) -> None:
        """If an earlier fault is back, those since then only hid it, and other ways around them lead here too."""
        detour = list(dropwhile(lambda earlier: not earlier.is_same_fault(failure), trail))[1:]
        self._steps = [step for step in self._steps if not any(step.trail[-1] is passed for passed in detour)]
        heapq.heapify(self._steps)

    def _offer_remedies(self, trail: tuple[Failure, ...], adjustments: Adjustments, cost: int) -> None:
        failure = trail[-1]
        # Padded, since a shorter tuple sorts first, and a failure with no progress has come the least far.
        setback = (*(-number for number in failure.progress), 1)
        for rank, remedy in enumerate(self._remedies(failure, adjustments)):
            heapq.heappush(self._steps, _Step(setback, cost + rank, next(self._serials), trail, remedy))

    def _remedies(self, failure: Failure, adjustments: Adjustments) -> Iterator[Callable[[], _Result | None]]:
        if failure.missing_module:
            yield partial(self._add_undeclared, failure, adjustments)
        for name in failure.suspects:
            yield partial(self._hold_back, failure, adjustments, name)

    def _attempt(self, adjustments: Adjustments) -> _Result:
        key = frozenset(adjustment.requirement for adjustment in adjustments)
        if key not in self._outcomes:
            if len(self._outcomes) >= MOST_ATTEMPTS:
                raise _OutOfAttemptsError
            self._outcomes[key] = self._plan_and_check(adjustments)
        return _Result(adjustments, self._outcomes[key])

    def _add_undeclared(self, failure: Failure, adjustments: Adjustments) -> _Result | None:
        requirement = self._history.undeclared_requirement(failure)
        if not requirement:
            self._tried.append(f"no package is known to provide the module {failure.missing_module}, so none was added")
            return None
        reason = f"{failure.suspects[0]} imports {failure.missing_module} and does not ask for it ({failure.error})"
        result = self._attempt((*adjustments, Adjustment(requirement, reason, add=True)))
        self._tried.append(f"tried adding {requirement}: {_in_words(result.outcome, failure)}")
        return None if _persists(failure, result.outcome) else result

    def _hold_back(self, failure: Failure, adjustments: Adjustments, name: str) -> _Result | None:
        """Find the newest release of *name* with which this fault is gone."""
        releases = self._history.older_releases(failure, name)
        if not releases:
            self._tried.append(f"no older {name} has a wheel for the target that the request allows")
            return None
        earlier_caps = [cap for cap in adjustments if not cap.add and cap.parsed.name == name]
        others = tuple(adjustment for adjustment in adjustments if adjustment not in earlier_caps)
        # The first reason stays, as it is the one that says why the newest release is not taken.
        reason = earlier_caps[0].reason if earlier_caps else f"{failure.what} ({failure.error})"

        def attempt(position: int) -> _Result:
            return self._attempt((*others, Adjustment(f"{name}<={releases[position]}", reason, binding=True)))

        position = first_true(len(releases), lambda position: not _persists(failure, attempt(position).outcome))
        if position is None:
            self._tried.append(f"tried {name} back to {releases[-1]}: the same error")
            return None
        result = attempt(position)
        self._tried.append(f"tried {name} back to {releases[position]}: {_in_words(result.outcome, failure)}")
        return result

    def _without_needless(self, adjustments: Adjustments) -> Adjustments:
        """A later change may have made an earlier one needless."""
        for adjustment in adjustments[:-1]:
            fewer = tuple(other for other in adjustments if other != adjustment)
            if self._plan_and_check(fewer) is Verdict.PASSES:
                adjustments = fewer
        return adjustments

    def _account(self) -> list[str]:
        *earlier, last = dict.fromkeys(self._tried) or [""]
        return [*text.some_lines(earlier, _MOST_LISTED, "change"), last] if last else []


def first_true(length: int, holds: Callable[[int], bool]) -> int | None:
    """The first position at which *holds* is true, assuming that it stays true from there on. It looks near 0 first."""
    last_false, position = -1, 0
    while not holds(position):
        if position == length - 1:
            return None
        last_false, position = position, min((position + 1) * _STRIDE - 1, length - 1)
    while position - last_false > 1:
        middle = (last_false + position) // 2
        if holds(middle):
            position = middle
        else:
            last_false = middle
    return position


def _persists(failure: Failure, outcome: Outcome) -> bool:
    return isinstance(outcome, Failure) and outcome.is_same_fault(failure)


def _in_words(outcome: Outcome, failure: Failure) -> str:
    if _persists(failure, outcome):
        return "the same error"
    if isinstance(outcome, Failure):
        return outcome.error
    return "it passes" if outcome is Verdict.PASSES else "that conflicts with the request, or with this torch"
