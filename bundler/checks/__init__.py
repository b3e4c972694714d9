"""The checks that a plan must pass before fetch writes it, and that run none of the packages' code.

Read this module first, then failure.py, which is how a check tells mending what to try. To add a check, write a `Check`
and list it in `static_checks`. A check changes nothing: it gives notes, or it fails.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from bundler.checks.coexistence import check_wheels_coexist
from bundler.checks.failure import FailedCheckError, Failure
from bundler.checks.files import BundleFiles
from bundler.checks.measurements import MeasurementsCheck
from bundler.checks.system_libraries import SystemLibrariesCheck
from bundler.checks.torch_symbols import TorchSymbolsCheck
from bundler.components.planned import SettledRequest
from bundler.components.wheels.adjustments import Scope, scope_of
from bundler.events import Note
from bundler.format.manifest import Manifest, RehearsalRecord
from bundler.request.services import Services
from bundler.system import text

_MOST_NAMED = 3


class Check(Protocol):
    def __call__(self, manifest: Manifest, files: BundleFiles) -> Iterable[Note | RehearsalRecord]:
        """Examine the environments of *manifest*, and give what the bundle's manifest should record of them.

        Raise FailedCheckError if an adjustment to the plan may help; the check is then called again with other plans.
        Any other error refuses the bundle.
        """


@dataclass
class Report:
    """What the checks found, up to the first failure."""

    notes: list[Note] = field(default_factory=list)
    rehearsals: list[RehearsalRecord] = field(default_factory=list)
    failure: Failure | None = None


def static_checks(settled: SettledRequest, services: Services) -> list[Check]:
    """The checks of every fetch, the cheapest first."""
    request, cache = settled.request, services.client.cache
    checks: list[Check] = [
        check_published_hashes,
        check_wheels_coexist,
        TorchSymbolsCheck(cache, request.force),
        SystemLibrariesCheck(cache),
    ]
    if not (request.wants_rehearsal or request.locked):
        checks.append(MeasurementsCheck(request.force))
    return checks


def run_checks(checks: Sequence[Check], files: BundleFiles, only: Scope | None = None) -> Report:
    """Run the checks in order, on every environment or on *only* one, until one fails."""
    environments = [each for each in files.manifest.environments if only in (None, scope_of(each))]
    manifest = replace(files.manifest, environments=tuple(environments))
    report = Report()
    try:
        for check in checks:
            for finding in check(manifest, files):
                if isinstance(finding, Note):
                    report.notes.append(finding)
                else:
                    report.rehearsals.append(finding)
    except FailedCheckError as error:
        report.failure = error.failure
    return report


def check_published_hashes(manifest: Manifest, files: BundleFiles) -> Iterable[Note]:
    """Name the files for which nobody upstream publishes a hash."""
    names = [file.name for file in manifest.files if file.hash_origin == "first-download"]
    if names:
        which = text.listing(names) if len(names) <= _MOST_NAMED else text.plural(len(names), "file")
        yield Note("hashes", f"no SHA-256 is published for {which}: ours is first seen, not verified upstream")
