"""Answers a failed check with a new plan. mending.py decides which adjustments to try; this plans and checks each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from bundler.checks import Checks, Report, run_checks
from bundler.checks.failure import FailedCheckError, Failure
from bundler.checks.files import BundleFiles, PlannedFiles
from bundler.checks.modules import main_modules, module_at, site_path
from bundler.components.planned import SettledRequest
from bundler.components.wheels.adjustments import AnyAdjustment, PlanAdjustments
from bundler.errors import IntegrityError, MisfitError, NoSolutionError, UsageError
from bundler.events import Listener
from bundler.fetch import mending
from bundler.fetch.assemble import Plan
from bundler.fetch.downloads import Downloads
from bundler.fetch.history import ReleaseHistory
from bundler.fetch.mending import Adjustments, Outcome, Passed, Unchecked
from bundler.fetch.planning import Planner
from bundler.format.manifest import Package
from bundler.net.failures import AbsentError
from bundler.net.remote_zip import RangesNeededError

# What one bad release can raise. Another release may well be sound, so none of these ends a search.
_FAULTS_OF_A_RELEASE = (IntegrityError, MisfitError, NoSolutionError, UsageError, AbsentError)


@dataclass(frozen=True)
class _Trials:
    """What the attempts of one search have in common."""

    failure: Failure
    failed: PlannedFiles
    position: int  # of the failed environment, among those of a plan
    checks: Checks
    downloads: bool  # whether the check that failed needs whole files
    history: ReleaseHistory


class Mender:
    """Keeps the adjustments of one fetch. Each new plan has all that were made before."""

    def __init__(self, planner: Planner, downloads: Downloads, listener: Listener) -> None:
        self._planner = planner
        self._downloads = downloads
        self._listener = listener
        self._adjustments = PlanAdjustments()

    def next_plan(self, files: PlannedFiles, report: Report, checks: Checks) -> Plan:
        """The plan with adjustments that answer the report's failure. Raises FailedCheckError if none is found."""
        settled, failure = self._planner.settled, report.failure
        assert failure, "only a failure is mended"
        if settled.request.locked:
            raise FailedCheckError(failure)
        standing = self._adjustments.of(failure.environment)
        new = tuple(_new_fixes(failure, standing))
        if not new:
            if failure.suspects:
                self._listener.step(f"{failure.what}; looking for releases that pass")
            services, downloads = self._planner.quiet_services(), report.needed_downloads
            history = ReleaseHistory(failure.environment, files, settled, services, downloads=downloads)
            position = [each.name for each in files.manifest.environments].index(failure.environment.name)
            new = self._search(_Trials(failure, files, position, checks, downloads, history), standing)
        if set(new) <= set(standing):
            raise FailedCheckError(failure)  # it passed as a trial, and fails all the same
        environments = files.manifest.environments
        self._adjustments = self._adjustments.replacing(failure.environment, environments, (*standing, *new))
        return self._planner.plan_quietly(replace(settled, adjustments=self._adjustments))

    def fetch_quietly(self, settled: SettledRequest) -> BundleFiles:
        """Plan and download a variant of the request, with no output and no progress shown."""
        return self._downloads.for_trial(self._planner.plan_quietly(replace(settled, is_trial=True)))

    def _search(self, trials: _Trials, standing: tuple[AnyAdjustment, ...]) -> tuple[AnyAdjustment, ...]:
        try:
            return mending.mend(trials.failure, trials.history, partial(self._attempt, trials, standing), self._tell)
        except FailedCheckError:
            if not trials.failure.fallback:
                raise
            return (trials.failure.fallback,)

    def _tell(self, line: str) -> None:
        self._listener.step(line[0].upper() + line[1:])

    def _attempt(self, trials: _Trials, standing: tuple[AnyAdjustment, ...], tried: Adjustments) -> Outcome:
        self._listener.step(f"Trying {', '.join(adjustment.requirement for adjustment in tried)}")
        environments = trials.failed.manifest.environments
        adjustments = self._adjustments.replacing(environments[trials.position], environments, (*standing, *tried))
        plan = None
        try:
            plan = self._planner.plan_quietly(replace(self._planner.settled, adjustments=adjustments, is_trial=True))
            failure = self._check(plan, trials).failure
        except _FAULTS_OF_A_RELEASE as error:
            self._listener.detail(str(error))
            return Unchecked.NO_PLAN if not plan and isinstance(error, NoSolutionError) else Unchecked.UNUSABLE

        if not failure:
            adjusted = [adjustment.parsed.name for adjustment in tried]
            return Passed(trials.history.days_given_up(plan.draft.environments[trials.position], adjusted))
        fixes = _new_fixes(failure, standing)
        if failure.fallback and failure.fallback != trials.failure.fallback:
            fixes.append(failure.fallback)  # another package's lesser fault gets a search of its own afterwards
        if fixes:
            return self._attempt(trials, (*standing, *fixes), tried)
        self._listener.detail(f"{failure.what}: {failure.error}")
        return failure

    def _check(self, plan: Plan, trials: _Trials) -> Report:
        """Download the plan only if it passes what can be read by range, and the failure needs more than that."""
        name = plan.draft.environments[trials.position].name  # with another torch, `auto` may be another backend
        try:
            files = self._downloads.by_range(plan)
            _require_same_modules(trials.failed, files, trials.position)
            report = run_checks(trials.checks, files, only=name)
            if report.failure or not trials.downloads:
                return report
        except RangesNeededError:
            if not isinstance(trials.failed, BundleFiles):
                raise  # a dry run downloads nothing large
        return run_checks(trials.checks, self._downloads.for_trial(plan), only=name)


def _new_fixes(failure: Failure, standing: Sequence[AnyAdjustment]) -> list[AnyAdjustment]:
    made = set(standing)
    return [fix for fix in failure.fixes if fix not in made]


def _require_same_modules(failed: PlannedFiles, tried: PlannedFiles, position: int) -> None:
    """A project's first release often only reserves its name. It has nothing that could fail, and is no cure."""
    before = {wheel.name: wheel for wheel in failed.manifest.environments[position].having("wheel")}
    for wheel in tried.manifest.environments[position].having("wheel"):
        if wheel.requested and wheel.name in before and wheel.version != before[wheel.name].version:
            expected = _top_modules(before[wheel.name], failed)
            if expected and expected.isdisjoint(_top_modules(wheel, tried)):
                what = f"{wheel.name} {wheel.version} has no module {min(expected)}"
                raise NoSolutionError(what, hint="take another release")


def _top_modules(wheel: Package, files: PlannedFiles) -> set[str]:
    with files.zip_of(wheel) as archive:
        modules = set(filter(None, (module_at(site_path(name)) for name in archive.namelist())))
    return set(main_modules(wheel.name, modules))
