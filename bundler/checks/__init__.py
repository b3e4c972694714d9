"""The checks that a plan must pass before fetch writes it, and that run none of the packages' code.

Read this module first, then failure.py, which is how a check tells mending what to try. To add a check, write a
callable and list it in `static_checks`. A check changes nothing: it gives notes, or it fails.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from bundler.checks.coexistence import CoexistenceCheck, check_wheels_install
from bundler.checks.compiler import check_compiler
from bundler.checks.failure import FailedCheckError, Failure
from bundler.checks.files import BundleFiles, PlannedFiles
from bundler.checks.forced_changes import ForcedChangesCheck
from bundler.checks.free_space import check_free_space
from bundler.checks.imports import ImportsCheck
from bundler.checks.measurements import MeasurementsCheck
from bundler.checks.numpy_abi import NumpyAbiCheck
from bundler.checks.reliance import Reliance
from bundler.checks.system_libraries import SystemLibrariesCheck
from bundler.checks.torch_symbols import TorchSymbolsCheck
from bundler.components.planned import SettledRequest
from bundler.events import Note
from bundler.format.manifest import AnyManifest, Manifest, RehearsalRecord
from bundler.request.services import Services
from bundler.system import text

_MOST_NAMED = 3


# A check examines the environments of the manifest that it is given, and yields what the bundle should record of them.
# It raises FailedCheckError if an adjustment to the plan may help, and is then called again with other plans. Any other
# error refuses the bundle.
RangedCheck = Callable[[AnyManifest, PlannedFiles], Iterable[Note]]
DownloadCheck = Callable[[Manifest, BundleFiles], Iterable[Note | RehearsalRecord | Reliance]]


@dataclass(frozen=True)
class Checks:
    """Each is listed under the words for what it examines, the cheapest first."""

    ranged: Mapping[str, RangedCheck]  # these read only parts of files, so a dry run makes them too
    of_downloads: Mapping[str, DownloadCheck]


@dataclass
class Report:
    """What the checks found, up to the first failure."""

    notes: list[Note] = field(default_factory=list)
    rehearsals: list[RehearsalRecord] = field(default_factory=list)
    reliances: list[Reliance] = field(default_factory=list)
    failure: Failure | None = None
    needed_downloads: bool = False  # whether it was one of `Checks.of_downloads` that failed


def static_checks(settled: SettledRequest, services: Services) -> Checks:
    """The checks of every fetch."""
    request, cache = settled.request, services.client.cache
    may_adjust = not request.locked
    ranged: dict[str, RangedCheck] = {
        "which files have a published hash": check_published_hashes,
        "whether the wheels can lie side by side": CoexistenceCheck(settled.inputs.requirements, may_adjust),
        "whether the target has a compiler": check_compiler,
        "which NumPy they were compiled for": NumpyAbiCheck(cache, request.force, may_adjust),
        "what the Python code imports": ImportsCheck.of(settled, cache),
    }
    if settled.base:
        ranged["what the update changes unasked"] = ForcedChangesCheck(settled)
    if not (request.wants_rehearsal or request.locked):
        ranged["what was measured"] = MeasurementsCheck(request.force)
    of_downloads: dict[str, DownloadCheck] = {
        "the wheels' own layout": check_wheels_install,
        "the symbols that compiled files need of torch": TorchSymbolsCheck(cache, request.force),
        "the room that they need on the target": check_free_space,
        "the system libraries that they link to": SystemLibrariesCheck(cache, may_adjust),
    }
    return Checks(ranged, of_downloads)


def run_checks(checks: Checks, files: PlannedFiles, only: str | None = None) -> Report:
    """Run the checks that these files allow, on every environment or on the one named *only*, until one fails."""
    environments = tuple(each for each in files.manifest.environments if only in (None, each.name))
    report = Report()
    try:
        for ranged_check in checks.ranged.values():
            report.notes += ranged_check(replace(files.manifest, environments=environments), files)
        if isinstance(files, BundleFiles):
            report.needed_downloads = True
            for check in checks.of_downloads.values():
                findings = list(check(replace(files.manifest, environments=environments), files))
                report.notes += [finding for finding in findings if isinstance(finding, Note)]
                report.rehearsals += [finding for finding in findings if isinstance(finding, RehearsalRecord)]
                report.reliances += [finding for finding in findings if isinstance(finding, Reliance)]
    except FailedCheckError as error:
        report.failure = error.failure
    return report


def check_published_hashes(manifest: AnyManifest, files: PlannedFiles) -> Iterable[Note]:
    """Name the files for which nobody upstream publishes a hash."""
    names = [file.name for file in manifest.files if file.hash_origin == "first-download"]
    if names:
        which = text.listing(names) if len(names) <= _MOST_NAMED else text.plural(len(names), "file")
        yield Note("hashes", f"no SHA-256 is published for {which}: ours is first seen, not verified upstream")
