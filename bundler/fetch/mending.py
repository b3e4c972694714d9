"""Searches for the adjustments that make a plan pass its checks. It touches neither disk nor network.

One step takes a failure and tries one remedy: adding a dependency that nobody declares, or an older release of a
suspect. It ends in a pass, a dead end, or another failure, which has remedies of its own. The steps that came furthest
are continued first. After a pass, the search goes on only where less time could be given up.

A fault mostly spans one unbroken run of releases, so its end is found by bisection. If that leads nowhere, the releases
that bisection skipped are tried too, the widest gap first. So among the releases of one package, the newest that
passes is found if each fault spans one run, and one that passes is found in any case, as long as the attempts last.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import partial
from itertools import count, dropwhile
from typing import Protocol

from bundler.checks.failure import FailedCheckError, Failure
from bundler.components.wheels.adjustments import Adjustment
from bundler.system import text

MOST_ATTEMPTS = 60
_STRIDE = 4  # each leap back is this many times the last, so an innocent suspect costs few attempts
_MOST_LISTED = 6


@dataclass(frozen=True)
class Passed:
    days_given_up: int  # by all the packages together, against the plan that first failed


class Unchecked(Enum):
    """Why an attempt could not be checked."""

    NO_PLAN = "that conflicts with the request, or with this torch"  # and so will any tighter limit
    UNUSABLE = "a file of that plan is unusable"  # which says nothing of the releases around it


Adjustments = tuple[Adjustment, ...]
Outcome = Passed | Failure | Unchecked


@dataclass(frozen=True)
class OlderRelease:
    version: str
    days_older: int  # than the release in the plan that first failed


class ReleaseFacts(Protocol):
    def older_releases(self, failure: Failure, name: str) -> Sequence[OlderRelease]:
        """Those before the one that the failed environment has, newest first."""

    def undeclared_requirement(self, failure: Failure) -> str | None:
        """What provides the failure's missing module, if the catalog or the suspect itself has ever said so."""


def mend(
    failure: Failure, history: ReleaseFacts, attempt: Callable[[Adjustments], Outcome], tell: Callable[[str], None]
) -> Adjustments:
    """*attempt* plans and checks again, and *tell* hears how each remedy ended.

    If nothing passes, the failure is raised with what was tried.
    """
    return _Search(history, attempt, tell).run(failure)


@dataclass(frozen=True)
class _Result:
    adjustments: Adjustments
    outcome: Outcome


@dataclass(frozen=True, order=True)
class _Step:
    order: tuple[object, ...]  # the least is taken first
    trail: tuple[Failure, ...] = field(compare=False)  # the failures that led here; the last is the one to remedy
    take: Callable[[], _Result | None] = field(compare=False)


@dataclass(frozen=True)
class _Suspect:
    """A package's older releases, to be tried beside the *others* adjustments."""

    name: str
    releases: Sequence[OlderRelease]
    others: Adjustments
    reason: str
    trail: tuple[Failure, ...]


class _OutOfAttemptsError(Exception):
    pass


class _Search:
    def __init__(
        self, history: ReleaseFacts, attempt: Callable[[Adjustments], Outcome], tell: Callable[[str], None]
    ) -> None:
        self._history = history
        self._plan_and_check = attempt
        self._tell = tell
        self._outcomes: dict[frozenset[str], Outcome] = {}
        self._continued: set[frozenset[str]] = set()  # the failed attempts whose remedies have become steps
        self._faults: list[Failure] = []  # and their failures
        self._days_older: dict[str, int] = {}  # by the requirement of each limit that was tried
        self._steps: list[_Step] = []
        self._gap_steps: list[_Step] = []  # taken only when there is no other step, and no pass
        self._serials = count()
        self._tried: list[str] = []
        self._hint_after_adding = ""  # to add a package is no advice once that has been tried
        self._best: tuple[int, Adjustments] | None = None  # the pass that gives up the fewest days

    def run(self, first_failure: Failure) -> Adjustments:
        self._add_steps((first_failure,), ())
        is_cut_short = True
        with suppress(_OutOfAttemptsError):
            while self._steps or (self._gap_steps and not self._best):
                self._take(heapq.heappop(self._steps or self._gap_steps))
            is_cut_short = False
        if self._best:
            return self._without_needless(self._best[1])

        tried = [*text.some_lines(self._tried, _MOST_LISTED, "change")]
        if is_cut_short:
            tried.append(f"stopped after {MOST_ATTEMPTS} attempts")
        failure = replace(first_failure, hint=self._hint_after_adding or first_failure.hint)
        raise FailedCheckError(failure, *tried, is_cut_short=is_cut_short)

    def _take(self, step: _Step) -> None:
        result = step.take()
        if not result:
            return
        outcome = result.outcome
        if isinstance(outcome, Passed) and (not self._best or outcome.days_given_up < self._best[0]):
            self._best = (outcome.days_given_up, result.adjustments)
        if isinstance(outcome, Failure) and _key(result.adjustments) not in self._continued:
            self._continued.add(_key(result.adjustments))
            self._abandon_detour(step.trail, outcome)
            self._add_steps((*step.trail, outcome), result.adjustments)

    def _abandon_detour(self, trail: Sequence[Failure], failure: Failure) -> None:
        """If an earlier fault is back, those since then only hid it, and other ways around them lead here too."""
        detour = list(dropwhile(lambda earlier: not earlier.is_same_fault(failure), trail))[1:]
        abandoned = set(map(id, detour))
        for steps in (self._steps, self._gap_steps):
            steps[:] = [step for step in steps if id(step.trail[-1]) not in abandoned]
            heapq.heapify(steps)

    def _add_steps(self, trail: tuple[Failure, ...], adjustments: Adjustments) -> None:
        """One for each remedy of the last failure."""
        failure = trail[-1]
        self._faults.append(failure)
        suspects = [name for name in failure.suspects if name != failure.too_old]
        remedies = [partial(self._hold_back, trail, adjustments, name) for name in suspects]
        if failure.missing_module:
            remedies.insert(0, partial(self._add_undeclared, failure, adjustments))
        # Padded, since a shorter tuple sorts first, and a failure with no progress has come the least far.
        setback = (*(-number for number in failure.progress), 1)
        for rank, remedy in enumerate(remedies):
            heapq.heappush(self._steps, _Step((setback, len(trail) + rank, next(self._serials)), trail, remedy))

    def _attempt(self, adjustments: Adjustments) -> _Result:
        key = _key(adjustments)
        if key not in self._outcomes:
            if len(self._outcomes) >= MOST_ATTEMPTS:
                raise _OutOfAttemptsError
            self._outcomes[key] = self._plan_and_check(adjustments)
        return _Result(adjustments, self._outcomes[key])

    def _days_left(self, adjustments: Adjustments) -> float:
        """How many more days a plan with these adjustments may give up, and still beat the best so far."""
        spent = sum(self._days_older.get(adjustment.requirement, 0) for adjustment in adjustments)
        return self._best[0] - spent if self._best else float("inf")

    def _add_undeclared(self, failure: Failure, adjustments: Adjustments) -> _Result | None:
        if self._days_left(adjustments) <= 0:
            return None
        requirement = self._history.undeclared_requirement(failure)
        if not requirement:
            self._record(f"no package is known to provide the module {failure.missing_module}, so none was added")
            return None
        importer = failure.suspects[0] if failure.suspects else "your code"
        reason = f"{importer} imports {failure.missing_module} and does not ask for it ({failure.error})"
        result = self._attempt((*adjustments, Adjustment(requirement, reason, add=True)))
        self._record(f"tried adding {requirement}: {_in_words(result.outcome, failure)}")
        if isinstance(result.outcome, Failure) and all(adjustment.add for adjustment in adjustments):
            self._hint_after_adding = result.outcome.hint
        return None if _persists(failure, result.outcome) else result

    def _hold_back(self, trail: tuple[Failure, ...], adjustments: Adjustments, name: str) -> _Result | None:
        """Bisect for the newest release of *name* with which the last failure's fault is gone."""
        failure = trail[-1]
        earlier_limits = [limit for limit in adjustments if not limit.add and limit.parsed.name == name]
        others = tuple(adjustment for adjustment in adjustments if adjustment not in earlier_limits)
        days_left = self._days_left(others)
        if days_left <= 0:
            return None
        releases = [each for each in self._history.older_releases(failure, name) if each.days_older < days_left]
        if not releases:
            if not self._best:
                self._record(f"no older {name} suits the target and the request")
            return None
        # The first reason stays, as it is the one that says why the newest release is not taken.
        reason = earlier_limits[0].reason if earlier_limits else f"{failure.what} ({failure.error})"
        suspect = _Suspect(name, releases, others, reason, trail)

        # With a pass in hand, most suspects are innocent, and the oldest release that could beat it shows that.
        if self._best and not self._is_gone(suspect, len(releases) - 1):
            return None
        position = first_true(len(releases), partial(self._is_gone, suspect))
        if not earlier_limits:  # or else the step that set the limit has queued these releases
            self._add_gap(suspect, -1, len(releases))
        if position is None:
            self._record(f"tried {name} back to {releases[-1].version}: the same error")
            return None
        return self._found(suspect, position)

    def _add_gap(self, suspect: _Suspect, newer: int, older: int) -> None:
        """Queue a look at the releases that lie strictly between two positions."""
        if older - newer > 1:
            width = (older - newer) / len(suspect.releases)
            take = partial(self._look_into_gap, suspect, newer, older)
            heapq.heappush(self._gap_steps, _Step((-width, next(self._serials)), suspect.trail, take))

    def _look_into_gap(self, suspect: _Suspect, newer: int, older: int) -> _Result | None:
        middle = (newer + older) // 2
        outcome = self._attempt_at(suspect, middle).outcome
        if isinstance(outcome, Passed):
            return self._found(suspect, bisect(newer, middle, partial(self._passes, suspect)))
        self._add_gap(suspect, newer, middle)
        if outcome is not Unchecked.NO_PLAN:
            self._add_gap(suspect, middle, older)
        is_new_fault = isinstance(outcome, Failure) and not any(map(outcome.is_same_fault, self._faults))
        return self._found(suspect, middle) if is_new_fault else None

    def _attempt_at(self, suspect: _Suspect, position: int) -> _Result:
        """The attempt with the release at this position or, if that is unusable, with the next usable one."""
        is_from_run = any(failure.is_from_run for failure in suspect.trail)
        for release in suspect.releases[position:]:
            requirement = f"{suspect.name}<={release.version}"
            limit = Adjustment(requirement, suspect.reason, binding=True, is_from_run=is_from_run)
            self._days_older[limit.requirement] = release.days_older
            result = self._attempt((*suspect.others, limit))
            if result.outcome is not Unchecked.UNUSABLE:
                break
        return result

    def _is_gone(self, suspect: _Suspect, position: int) -> bool:
        return not _persists(suspect.trail[-1], self._attempt_at(suspect, position).outcome)

    def _passes(self, suspect: _Suspect, position: int) -> bool:
        return isinstance(self._attempt_at(suspect, position).outcome, Passed)

    def _found(self, suspect: _Suspect, position: int) -> _Result:
        result = self._attempt_at(suspect, position)
        version = result.adjustments[-1].requirement.partition("<=")[2]
        self._record(f"tried {suspect.name} back to {version}: {_in_words(result.outcome, suspect.trail[-1])}")
        return result

    def _without_needless(self, adjustments: Adjustments) -> Adjustments:
        """A later change may have made an earlier one needless."""
        for adjustment in adjustments[:-1]:
            fewer = tuple(other for other in adjustments if other != adjustment)
            if isinstance(self._outcomes.get(_key(fewer)) or self._plan_and_check(fewer), Passed):
                adjustments = fewer
        return adjustments

    def _record(self, line: str) -> None:
        if line not in self._tried:
            self._tried.append(line)
            self._tell(line)


def first_true(length: int, holds: Callable[[int], bool]) -> int | None:
    """The first position at which *holds* is true, assuming that it stays true from there on. It looks near 0 first."""
    last_false, position = -1, 0
    while not holds(position):
        if position == length - 1:
            return None
        last_false, position = position, min((position + 1) * _STRIDE - 1, length - 1)
    return bisect(last_false, position, holds)


def bisect(false_at: int, true_at: int, holds: Callable[[int], bool]) -> int:
    """A position after *false_at*, and up to *true_at*, at which *holds* turns from false to true."""
    while true_at - false_at > 1:
        middle = (false_at + true_at) // 2
        if holds(middle):
            true_at = middle
        else:
            false_at = middle
    return true_at


def _key(adjustments: Adjustments) -> frozenset[str]:
    return frozenset(adjustment.requirement for adjustment in adjustments)


def _persists(failure: Failure, outcome: Outcome) -> bool:
    return isinstance(outcome, Failure) and outcome.is_same_fault(failure)


def _in_words(outcome: Outcome, failure: Failure) -> str:
    if _persists(failure, outcome):
        return "the same error"
    if isinstance(outcome, Failure):
        return outcome.error
    return "it passes" if isinstance(outcome, Passed) else outcome.value
