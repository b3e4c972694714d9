"""Answers a failed check with a new plan. mending.py decides which adjustments to try; this plans and checks each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from bundler.checks import Checks, run_checks
from bundler.checks.failure import FailedCheckError, Failure
from bundler.checks.files import BundleFiles
from bundler.components.planned import SettledRequest
from bundler.components.wheels.adjustments import Adjustment, Scope, holding_torch, scope_of
from bundler.errors import NoSolutionError
from bundler.events import Listener
from bundler.fetch import mending
from bundler.fetch.assemble import Plan
from bundler.fetch.downloads import Downloads
from bundler.fetch.history import ReleaseHistory
from bundler.fetch.planning import Planner


class Mender:
    def __init__(self, planner: Planner, downloads: Downloads, listener: Listener) -> None:
        self._planner = planner
        self._downloads = downloads
        self._listener = listener
        self._adjustments: dict[Scope, Sequence[Adjustment]] = {}
        self._searched: set[Scope] = set()

    def next_plan(self, failure: Failure, checks: Checks) -> Plan:
        """The plan with adjustments that answer *failure*. Raises FailedCheckError if none is found."""
        settled = self._planner.settled
        scope = scope_of(failure.environment)
        standing = tuple(self._adjustments.get(scope, ()))
        if settled.request.locked:
            raise FailedCheckError(failure)
        fixes = tuple(fix for fix in failure.fixes if fix not in standing)
        self._adjustments[scope] = (*standing, *(fixes or self._search(failure, checks, standing)))
        return self._planner.plan_quietly(replace(settled, adjustments=dict(self._adjustments)))

    def _search(self, failure: Failure, checks: Checks, standing: mending.Adjustments) -> mending.Adjustments:
        scope = scope_of(failure.environment)
        if scope in self._searched:
            raise FailedCheckError(failure)
        self._searched.add(scope)
        if failure.suspects:
            self._listener.step(f"{failure.what}; looking for releases that pass")
        history = ReleaseHistory(self._planner.settled, self._planner.quiet_services())
        wheels = failure.environment.having("wheel")
        same_torch = [holding_torch(wheel.version) for wheel in wheels if wheel.name == "torch"]
        found = mending.mend(failure, history, partial(self._try, checks, scope, (*standing, *same_torch)))
        return (*same_torch, *found)

    def fetch_quietly(self, settled: SettledRequest) -> BundleFiles:
        """Plan and download a variant of the request, with no output and no progress shown."""
        return self._downloads.for_trial(self._planner.plan_quietly(replace(settled, is_trial=True)))

    def _try(
        self, checks: Checks, scope: Scope, standing: Sequence[Adjustment], tried: mending.Adjustments
    ) -> mending.Outcome:
        self._listener.step(f"Trying {', '.join(adjustment.requirement for adjustment in tried)}")
        adjustments = {**self._adjustments, scope: (*standing, *tried)}
        try:
            files = self.fetch_quietly(replace(self._planner.settled, adjustments=adjustments))
            failure = run_checks(checks, files, only=scope).failure
        except NoSolutionError as error:
            self._listener.detail(str(error))
            return mending.Verdict.NO_PLAN
        if not failure:
            return mending.Verdict.PASSES
        fixes = [fix for fix in failure.fixes if fix not in standing]
        if fixes:
            return self._try(checks, scope, (*standing, *fixes), tried)
        self._listener.detail(f"{failure.what}: {failure.error}")
        return failure
