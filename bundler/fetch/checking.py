"""Takes a plan through the checks, and plans again where other releases would pass them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bundler.checks import Check, static_checks
from bundler.checks.failure import FailedCheckError, Failure
from bundler.checks.files import BundleFiles
from bundler.components.planned import SettledRequest
from bundler.components.wheels.adjustments import Adjustment, Scope, holding_torch, scope_of
from bundler.errors import NoSolutionError
from bundler.events import SILENT, Listener, Note
from bundler.fetch import mending
from bundler.fetch.assemble import Plan
from bundler.fetch.confirm import arrivals_of, confirm
from bundler.fetch.history import ReleaseHistory
from bundler.fetch.planning import make_plan
from bundler.fetch.providers import Providers
from bundler.fetch.stock import Downloads
from bundler.format.manifest import RehearsalRecord
from bundler.net.link import Link
from bundler.net.verified import VerifiedFile
from bundler.rehearsal.check import Rehearsal
from bundler.request.services import Notes, Services

Bring = Callable[[Mapping[str, Link], Listener], Mapping[str, VerifiedFile]]


@dataclass(frozen=True)
class Attempt:
    """One plan, with the providers that made it and the notes that they took."""

    plan: Plan
    providers: Providers
    notes: Notes

    @classmethod
    def of(cls, settled: SettledRequest, services: Services) -> Attempt:
        providers = Providers(settled, services)
        return cls(make_plan(settled, providers, services), providers, services.notes)


class Checking:
    def __init__(
        self,
        settled: SettledRequest,
        services: Services,
        opening_notes: Sequence[Note],
        stock: Downloads,
        scratch: Path,
    ) -> None:
        """*opening_notes* were taken before any plan was made, so they hold for every plan."""
        self._settled = settled
        self._services = services
        self._listener = services.notes.listener
        self._opening_notes = opening_notes
        self._stock = stock
        self.adjustments: dict[Scope, Sequence[Adjustment]] = {}
        self._checks: list[Check] = static_checks(settled, services)
        self._rehearsal = None
        if settled.request.wants_rehearsal:
            self._rehearsal = Rehearsal(settled, services, scratch, self._fetch_quietly)
            self._checks.append(self._rehearsal)

    def run(self, attempt: Attempt) -> tuple[Attempt, BundleFiles]:
        """The attempt that passed, and its files. The manifest lacks only the names of the generated files."""
        while True:
            files = self._load(attempt, self._stock.for_bundle, self._listener)
            try:
                notes = [note for check in self._checks for note in check(files.manifest, files)]
            except FailedCheckError as error:
                scope = scope_of(error.failure.environment)
                if self._settled.request.locked or scope in self.adjustments:
                    raise
                self.adjustments[scope] = self._mend(error.failure)
                attempt = self._quiet_attempt(replace(self._settled, adjustments=self.adjustments))
            else:
                return attempt, self._finished(attempt, files, notes)

    def _finished(self, attempt: Attempt, files: BundleFiles, notes_of_checks: Sequence[Note]) -> BundleFiles:
        for note in notes_of_checks:
            attempt.notes.add(note)
        for note in attempt.notes.taken:
            self._services.notes.add(note)  # so that the user hears those of a quiet attempt
        # Sorted, since threads take notes in any order and the same request must give the same bytes.
        notes = sorted(attempt.notes.taken, key=lambda note: (not note.warning, note.subject, note.text))
        manifest = replace(files.manifest, notes=tuple(notes), rehearsals=tuple(self._records(files)))
        return replace(files, manifest=manifest)

    def _records(self, files: BundleFiles) -> Iterator[RehearsalRecord]:
        lock = self._settled.lock
        if self._rehearsal:
            for environment, record in zip(files.manifest.environments, self._rehearsal.records(files), strict=True):
                adjustments = [change for change in self.adjustments.get(scope_of(environment), ()) if change.reason]
                yield replace(record, changes=tuple(f"{change.requirement}: {change.reason}" for change in adjustments))
        elif lock and lock.manifest.id == files.manifest.id:
            yield from lock.manifest.rehearsals  # of these very files

    def _mend(self, failure: Failure) -> Sequence[Adjustment]:
        if failure.suspects:
            self._listener.step(f"{failure.what}; looking for releases that pass")
        history = ReleaseHistory(self._settled, self._quiet_services())
        wheels = failure.environment.having("wheel")
        same_torch = [holding_torch(wheel.version) for wheel in wheels if wheel.name == "torch"]

        def attempt(adjustments: mending.Adjustments) -> mending.Outcome:
            self._listener.step(f"Trying {', '.join(change.requirement for change in adjustments)}")
            return self._try(scope_of(failure.environment), (*same_torch, *adjustments))

        return (*same_torch, *mending.mend(failure, history, attempt))

    def _try(self, scope: Scope, adjustments: Sequence[Adjustment]) -> mending.Outcome:
        try:
            files = self._fetch_quietly(replace(self._settled, adjustments={**self.adjustments, scope: adjustments}))
            environments = [
                environment for environment in files.manifest.environments if scope_of(environment) == scope
            ]
            manifest = replace(files.manifest, environments=tuple(environments))
            for check in self._checks:
                list(check(manifest, files))
        except FailedCheckError as error:
            self._listener.detail(f"{error.failure.what}: {error.failure.error}")
            return error.failure
        except NoSolutionError as error:
            self._listener.detail(str(error))
            return mending.Verdict.NO_PLAN
        return mending.Verdict.PASSES

    def _quiet_services(self) -> Services:
        notes = Notes(SILENT, self._services.client.session.redact, force=self._services.notes.force)
        notes.taken.extend(self._opening_notes)
        return replace(self._services, notes=notes)

    def _quiet_attempt(self, settled: SettledRequest) -> Attempt:
        return Attempt.of(settled, self._quiet_services())

    def _fetch_quietly(self, settled: SettledRequest) -> BundleFiles:
        attempt = self._quiet_attempt(replace(settled, is_trial=True))
        return self._load(attempt, self._stock.for_trial, SILENT)

    def _load(self, attempt: Attempt, bring: Bring, listener: Listener) -> BundleFiles:
        plan = attempt.plan
        base = self._settled.base.manifest if self._settled.base and plan.draft.base else None
        gathered = bring({file.path: plan.links[file.path] for file in plan.draft.carried}, listener)
        downloads = arrivals_of(plan, gathered, base)
        listener.step("Confirming the set from the files themselves")
        manifest = confirm(plan, downloads, base, attempt.providers)
        return BundleFiles(manifest, downloads, lambda file: self._stock.from_base(file, plan.links[file.path]))
