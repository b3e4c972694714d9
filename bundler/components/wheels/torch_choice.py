"""Chooses the release of torch, and with `auto` the backend, so that the packages that the user named are recent.

The request is first solved with the newest torch on offer. That is the answer unless a named package is then held back,
or was measured to fail. Only then are other releases of torch tried, and the plan that gives up the least time wins:

    time given up = the sum, over the named packages, of how much older each is than its newest release
                    + how much older torch is than the ceiling

The *ceiling* is the newest torch that the best release of every named package accepts. Going down to it is free: where
a package's best release rules a torch out, an older release that allows it has most likely never met it.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from packaging.version import Version

from bundler.catalog.torch import COMPANIONS, Build
from bundler.components.wheels import measured
from bundler.components.wheels.adjustments import Adjustment
from bundler.components.wheels.problem import WheelRequest
from bundler.components.wheels.releases import dated_releases
from bundler.components.wheels.torch_search import Solved, TorchSearch
from bundler.components.wheels.torch_trials import Trials
from bundler.errors import NoSolutionError
from bundler.net.failures import UnreachableError
from bundler.solver.candidates import Rejection
from bundler.system.graph import reachable
from bundler.torch_rules.torch_source import admits

_DAYS_PER_UNDATED_RELEASE = 30


def solve_with_best_torch(request: WheelRequest) -> Solved:
    builds = _allowed_builds(request)
    search = TorchSearch(request.with_backend(builds[0].backend) if builds else request)
    if not builds:
        return search.solve()

    trials = Trials(search)
    first = _first_solution(search, trials, builds)
    if not first:
        return _solve_or_refuse(search, builds)
    if not first.source or first.solution["torch"].candidate.kept:
        return search.solve()

    comparison = _Comparison(first, builds, trials)
    for better in comparison.better_solutions():
        solved = _confirmed(request, better, builds, comparison.why_not_first(better))
        if solved and comparison.days_lost(solved) < comparison.days_lost(first):
            return solved
    build = _build_of(first, builds)
    if build and build.backend != search.request.backend:
        reason = "no newer release agrees with the other requirements"
        return _confirmed(request, first, builds, reason) or search.solve()
    return search.solve()


def _allowed_builds(request: WheelRequest) -> list[Build]:
    builds = request.torch_builds()
    for adjustment in request.adjustments:
        if adjustment.binding and adjustment.parsed.name == "torch":
            builds = [build for build in builds if admits(adjustment.parsed, build)]
    return builds


def _by_backend(builds: Sequence[Build]) -> list[list[Build]]:
    """Consecutive releases with one backend, which one solve can choose among."""
    return [list(run) for _, run in groupby(builds, key=lambda build: build.backend)]


def _build_of(solved: Solved, builds: Sequence[Build]) -> Build | None:
    return next((build for build in builds if build.version == solved.torch.public), None)


def _first_solution(search: TorchSearch, trials: Trials, builds: Sequence[Build]) -> Solved | None:
    """With the best backend or, if that has none, with the first other that has one."""
    other_backends = _by_backend(builds)[1:]
    if not other_backends:
        return search.estimate() or search.solve()
    first = None
    # The way down to a package's oldest releases may lead to a host that the best plan does not need.
    with suppress(UnreachableError):
        first = search.estimate()
    for run in other_backends:
        first = first or trials.solve(run, with_last_resorts=True)
    return first


def _confirmed(request: WheelRequest, estimate: Solved, builds: Sequence[Build], reason: str) -> Solved | None:
    """Solve with an estimate's torch from its real source, which may lack what PyPI's stand-in had."""
    build = _build_of(estimate, builds)
    assert build, "a trial is held to the builds that it was given"
    held = request.with_backend(build.backend).adjusted([Adjustment(f"torch=={build.version}", reason, binding=True)])
    # Without limits the solver may settle for less than the trial found: it is not bound to find the newest.
    as_estimated = held.adjusted([_required(f"{name}>={estimate.version(name)}") for name in _free_to_move(estimate)])
    for variant in (as_estimated, held):
        with suppress(NoSolutionError):
            return TorchSearch(variant).solve(quick=True)
    return None


def _solve_or_refuse(search: TorchSearch, builds: Sequence[Build]) -> Solved:
    """No backend seems to have a solution. The one that suits the request best gives the refusal, and so its hint."""
    request = search.request
    if not request.settled.is_trial:
        loose = TorchSearch(request.without_version_limits())
        trials = Trials(loose)
        with suppress(NoSolutionError):
            if first := _first_solution(loose, trials, builds):
                better = _Comparison(first, builds, trials).better_solutions() if first.source else []
                search = TorchSearch(request.with_backend([*better, first][0].request.backend))
    try:
        return search.solve()
    except NoSolutionError as error:
        error.why = (*error.why, "no other backend that fits the target has a solution either")
        raise


@dataclass(frozen=True)
class _Best:
    """The newest release of a package that any torch allows, and the newest torch that allows it."""

    version: Version
    torch: Version


class _Comparison:
    """Compares the first solution with those for other releases of torch."""

    def __init__(self, first: Solved, builds: Sequence[Build], trials: Trials) -> None:
        self._first = first
        self._builds = builds
        self._trials = trials
        self._named = _free_to_move(first)
        self._held_back_by_torch: dict[str, _Best] = {}
        for name in self._named:
            best = self._best_alone(name) if self._may_depend_on_torch_release(name) else None
            if best and not self._is_possible_with_first_torch(name, best.version):
                self._held_back_by_torch[name] = best
        self._is_needed = bool(self._held_back_by_torch or _known_failure(first))
        self._ceiling = self._find_ceiling() if self._is_needed else first.torch

    def better_solutions(self) -> list[Solved]:
        """Estimates that give up less time than the first solution, the best first."""
        if not self._is_needed:
            return []
        at_best = {name: self._first.version(name) for name in self._named}
        at_best |= {name: best.version for name, best in self._held_back_by_torch.items()}
        least_by_packages = sum(self._days_behind(name, version) for name, version in at_best.items())

        better: list[Solved] = []
        least = self.days_lost(self._first)
        # The ceiling is the likeliest to win, and a good solution rules most of the others out unsolved.
        for build in sorted(self._builds, key=lambda build: build.version != self._ceiling.public):
            spare_days = least - least_by_packages - self._days_below_ceiling(Version(build.version))
            if spare_days <= 0:
                continue
            solved = self._trials.solve([build], self._limits(build, spare_days))
            if solved and self.days_lost(solved) < least:
                least = self.days_lost(solved)
                better.insert(0, solved)
        return better

    def days_lost(self, solved: Solved) -> float:
        if _known_failure(solved):
            return math.inf
        by_packages = sum(self._days_behind(name, solved.version(name)) for name in self._named)
        return by_packages + self._days_below_ceiling(solved.torch)

    def why_not_first(self, better: Solved) -> str:
        first = self._first
        if failure := _known_failure(first):
            return f"with torch {first.torch.public}, {failure}"
        gains = {}
        for name in self._named:
            gains[name] = self._days_behind(name, first.version(name)) - self._days_behind(name, better.version(name))
        name = max(gains, key=gains.__getitem__)
        return f"with torch {first.torch.public}, {name} would be {first.version(name)}, not {better.version(name)}"

    # Which packages another torch would help

    def _may_depend_on_torch_release(self, name: str) -> bool:
        """Whether the package is held back and needs torch. This asks the index for nothing new."""
        graph, solution = self._first.graph, self._first.solution
        project = graph.project(name)
        _, newest = graph.best(project, project.meeting_all(graph.requested(name))) or (None, None)
        if not newest or newest.version <= solution[name].candidate.version:
            return False
        if "torch" in reachable([name], lambda each: [need.name for need in solution[each].needs]):
            return True
        needs = () if newest.is_source else graph.needs(newest)
        return not isinstance(needs, Rejection) and any(need.name == "torch" for need in needs)

    def _best_alone(self, name: str) -> _Best | None:
        """Going by metadata, and without the other named packages. None if that is no better than it has now."""
        others = set(self._named) - {name}
        best = None
        for run in _by_backend(self._builds):
            while self._days_behind(name, best.version if best else self._first.version(name)):
                newer = f"{name}>{best.version if best else self._first.version(name)}"
                solved = self._trials.solve(run, [_required(newer)], without=others, with_measurements=False)
                if not solved:
                    break
                best = _Best(solved.version(name), solved.torch)
        return best

    def _is_possible_with_first_torch(self, name: str, version: Version) -> bool:
        """If so, it is the other named packages that hold this one back."""
        build = _build_of(self._first, self._builds)
        others = set(self._named) - {name}
        if not (build and others):
            return False
        solved = self._trials.solve([build], [_required(f"{name}>={version}")], without=others)
        return bool(solved and not solved.unmet_changes)

    def _find_ceiling(self) -> Version:
        ceiling = min([Version(self._builds[0].version), *(best.torch for best in self._held_back_by_torch.values())])
        # The other packages are as new as torch can make them, and may be what keeps the first torch down.
        others = set(self._named) - self._held_back_by_torch.keys()
        limits = [_required(f"{name}>={self._first.version(name)}") for name in sorted(others)]
        above_first = [build for build in self._builds if self._first.torch < Version(build.version) <= ceiling]
        for run in _by_backend(above_first):
            if solved := self._trials.solve(run, limits, without=self._held_back_by_torch, with_measurements=False):
                return solved.torch
        return min(ceiling, self._first.torch)

    def _limits(self, build: Build, spare_days: float) -> list[Adjustment]:
        """Rule out the releases that cannot be in a better solution, so that a hopeless trial ends early."""
        limits = []
        for name, best in self._held_back_by_torch.items():
            most_days = self._days_behind(name, best.version) + spare_days
            oldest = min(version for version, days in self._history(name) if days < most_days)
            limits.append(_required(f"{name}>={oldest}"))
            changes = measured.adjustments({"torch": Version(build.version), name: best.version}, (), may_add=False)
            limits += [change for change in changes if change.parsed.name == name]
        return limits

    # Time

    def _history(self, name: str) -> Iterator[tuple[Version, int]]:
        """Each release, newest first, with how many days it is behind the newest.

        A late patch to an old series counts as no newer than the series after it.
        """
        days, newest = 0, None
        for release in dated_releases(name, self._first.graph):
            if not newest:
                newest = release
            elif newest.date and release.date:
                days = max(days, (newest.date - release.date).days, 1)
            else:
                days += _DAYS_PER_UNDATED_RELEASE
            yield release.version, days

    def _days_behind(self, name: str, version: Version) -> int:
        days = 0
        for release, its_days in self._history(name):
            days = its_days
            if release <= version:
                break
        return days

    def _days_below_ceiling(self, torch: Version) -> int:
        return max(0, self._day_of(self._ceiling) - self._day_of(torch))

    def _day_of(self, torch: Version) -> int:
        """A release that the catalog lacks counts as the last one before it."""
        before = (build for build in self._builds if Version(build.version) <= torch)
        return next(before, self._builds[-1]).released.toordinal()


def _required(requirement: str) -> Adjustment:
    return Adjustment(requirement, reason="", binding=True)


def _free_to_move(solved: Solved) -> list[str]:
    """The packages that the user named and did not fix to one release, in order. torch's companions just follow it."""
    names = []
    for name in solved.named:
        candidate = solved.solution[name].candidate
        is_fixed = candidate.kept or candidate.url or any(line.pin for line in solved.graph.requested(name))
        if not is_fixed and name not in ("torch", *COMPANIONS):
            names.append(name)
    return names


def _known_failure(solved: Solved) -> str | None:
    """Why the catalog expects the solution not to work. With --force the user has asked to carry it regardless."""
    if solved.request.settled.request.force:
        return None
    if solved.unmet_changes:
        return solved.unmet_changes[0].reason
    return measured.failure({name: solved.version(name) for name in solved.named}, solved.torch)
