"""Fails a plan in which something that the user asked for, or their own code, cannot be imported.

`bundler.imports` finds the faults. This module gives it the wheels, keeps what it learns of them in the cache, and puts
a fault in the words and the form that mending needs.
"""

from __future__ import annotations

import gc
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from bundler import __version__
from bundler.archive.members import refusing
from bundler.catalog.imports import is_often_forgotten
from bundler.catalog.modules import requirement_providing
from bundler.catalog.stdlib import standard_library
from bundler.checks.failure import FailedCheckError, Failure
from bundler.checks.files import PlannedFiles
from bundler.checks.modules import is_accidental, main_modules
from bundler.checks.own_code import SCRIPT, OwnCode
from bundler.components.planned import SettledRequest
from bundler.components.wheels.adjustments import Adjustment, ToleratedParts
from bundler.errors import BundleError
from bundler.events import Note
from bundler.format.manifest import AnyManifest, Environment, Package
from bundler.imports import summary
from bundler.imports.distribution import ParsedDistribution
from bundler.imports.linker import Fault, Linker
from bundler.imports.site import Site
from bundler.imports.verdict import BrokenImport, broken_imports, broken_parts, public_parts
from bundler.net.cache import Cache
from bundler.system import graph, limits, text

_OWN_CODE = "your code"  # in place of a package's name
_PLACES_SHOWN = 4
_MOST_SUSPECTS = 5


@dataclass(frozen=True)
class ImportsCheck:
    cache: Cache
    force: bool = False
    is_locked: bool = False  # then every package counts as requested, though the user imports only a few
    script: Path | None = None
    projects: Sequence[Path] = ()
    may_mend_parts: bool = False  # whether the plan may change for what only a part of a package needs
    limited: frozenset[str] = frozenset()  # the packages on which the user has put an upper limit

    @classmethod
    def of(cls, settled: SettledRequest, cache: Cache) -> ImportsCheck:
        request, inputs = settled.request, settled.inputs
        is_fixed = request.locked or request.force or request.no_index or inputs.locked or inputs.require_hashes
        limited = frozenset(line.name for line in inputs.requirements if line.has_upper_limit)
        return cls(cache, request.force, inputs.locked, request.rehearse_script, inputs.projects, not is_fixed, limited)

    def __call__(self, manifest: AnyManifest, files: PlannedFiles) -> Iterator[Note]:
        for environment in manifest.environments:
            carried = [manifest.by_path[wheel.file].carried for wheel in environment.having("wheel")]
            try:
                yield from self._check(environment, files) if any(carried) else ()
            except BundleError as error:
                if all(carried) or isinstance(error, FailedCheckError):
                    raise
                # An update has never needed the files of its base, which may be gone from the index by now.
                yield Note("imports", f"the imports were not checked, since {error.what}", warning=True)

    def _check(self, environment: Environment, files: PlannedFiles) -> list[Note]:
        notes = []
        with ExitStack() as stack:
            # Syntax trees are millions of objects with no cycles. Searching them for garbage is an eighth of the work.
            if gc.isenabled():
                gc.disable()
                stack.callback(gc.enable)
            wheels = {wheel.name: self._open(wheel, environment, files, stack) for wheel in environment.having("wheel")}
            for position, (subject, broken) in enumerate(self._findings(environment, wheels, files)):
                if not broken:
                    continue
                failure = _failure(broken[0], environment, position, self.script)
                if not broken[0].is_fatal:
                    if self.may_mend_parts:
                        self._fail_if_mendable(failure, subject, broken[0].fault, files)
                    parts = text.some([part.module for part in broken])
                    notes.append(Note(subject, f"{parts} will not import: {failure.error}", warning=True))
                elif self.force:
                    words = f"going on because of --force, although {failure.what}: {failure.error}"
                    notes.append(Note(subject, words, warning=True))
                else:
                    raise FailedCheckError(failure)
        return notes

    def _fail_if_mendable(self, failure: Failure, subject: str, fault: Fault, files: PlannedFiles) -> None:
        """For a few broken parts. They are worth a small package, or the dependencies of an old release's own day."""
        if fix := _forgotten_package(fault, failure.environment, files):
            raise FailedCheckError(replace(failure, fixes=(fix,)))
        fallback = ToleratedParts(subject)
        is_tolerated = fallback in files.adjustments.of(failure.environment)
        if subject in self.limited and fault.lacking and fault.lacking != "torch" and not is_tolerated:
            raise FailedCheckError(replace(failure, suspects=(fault.lacking,), too_old=None, fallback=fallback))

    def _open(
        self, wheel: Package, environment: Environment, files: PlannedFiles, stack: ExitStack
    ) -> ParsedDistribution:
        """What is learnt of the wheel is saved when *stack* closes."""
        target = environment.target
        reader = f"{__version__}/{summary.REVISION} for {target.os} {target.python_series}"
        sha256 = files.sha256_of(wheel)
        key = f"imports of {sha256}, read by {reader}"
        saved = self.cache.recall(key) if sha256 else None
        distribution = ParsedDistribution(wheel.name, _Wheel(wheel, files, stack), target, saved)

        def save() -> None:
            if sha256 and distribution.has_news:
                self.cache.remember(key, distribution.save())

        stack.callback(save)
        return distribution

    def _findings(
        self, environment: Environment, wheels: dict[str, ParsedDistribution], files: PlannedFiles
    ) -> Iterator[tuple[str, list[BrokenImport]]]:
        """What is broken of each requested package, and then of the user's own code."""
        target = environment.target
        linker = Linker(Site(wheels.values(), target))
        for wheel in _affected(environment, files):
            if wheel.requested and not (self.is_locked and wheel.required_by):
                tops = [top for top in main_modules(wheel.name, set(wheels[wheel.name].files)) if "._" not in top]
                with_parts = not wheel.required_by and wheel.name != "torch"
                yield wheel.name, broken_imports(linker, wheels[wheel.name], tops, with_parts=with_parts)

        archives = [OwnCode.of_project(folder) for folder in dict.fromkeys(self.projects) if folder.is_dir()]
        archives += [OwnCode.of_script(self.script)] if self.script else []
        own_code = [ParsedDistribution(_OWN_CODE, archive, target) for archive in archives]
        for archive, code in zip(archives, own_code, strict=True):
            linker = Linker(Site([*wheels.values(), *([code] if archive.script else own_code)], target), code)
            yield "imports", _broken_script(linker) if archive.script else _broken_project(linker, code)


def _affected(environment: Environment, files: PlannedFiles) -> list[Package]:
    """The wheels that travel and those that need them, by name. An update leaves the others as they were."""
    wheels = {wheel.name: wheel for wheel in environment.having("wheel")}
    carried = [name for name, wheel in wheels.items() if files.manifest.by_path[wheel.file].carried]
    names = graph.reachable(carried, lambda name: wheels.keys() & wheels[name].required_by)
    return [wheels[name] for name in sorted(names)]


def _forgotten_package(fault: Fault, environment: Environment, files: PlannedFiles) -> Adjustment | None:
    """None once it has been tried: an override may keep it out."""
    requirement = requirement_providing(fault.missing) if is_often_forgotten(fault.missing) else None
    reason = f"a part of {fault.trail[-1].distribution} imports {fault.missing}, and nothing asks for it"
    fix = Adjustment(requirement, reason, add=True) if requirement else None
    return None if fix in files.adjustments.of(environment) else fix


def _broken_script(linker: Linker) -> list[BrokenImport]:
    fault = linker.fault_in(SCRIPT)
    return [BrokenImport(SCRIPT, fault)] if fault else []


def _broken_project(linker: Linker, code: ParsedDistribution) -> list[BrokenImport]:
    """A project does not travel, so on the target it may lie beside other code of the user's that we cannot see."""
    packages = [name for name in sorted(code.files) if "." not in name and code.is_package(name)]
    for top in filter(lambda name: not is_accidental(name), packages):
        fault = linker.fault_in(top)
        broken = [BrokenImport(top, fault)] if fault else broken_parts(linker, public_parts(code, top))
        for first in broken[:1]:
            is_ours_to_mend = bool(first.fault.lacking or requirement_providing(first.fault.wanted))
            return [BrokenImport(part.module, part.fault, part.is_fatal and is_ours_to_mend) for part in broken]
    return []


class _Wheel:
    """A wheel as an `Archive`. It is opened only if the cache lacks something."""

    def __init__(self, package: Package, files: PlannedFiles, stack: ExitStack) -> None:
        self._package = package
        self._files = files
        self._stack = stack

    @cached_property
    def _zip(self) -> zipfile.ZipFile:
        return self._stack.enter_context(self._files.zip_of(self._package))

    def names(self) -> list[str]:
        return self._zip.namelist()

    def read(self, name: str) -> bytes | None:
        member = self._zip.NameToInfo.get(name)
        if not member or member.file_size > limits.PYTHON_SOURCE_BYTES:
            return None
        with refusing(self._package.file), self._zip.open(member) as stream:
            return stream.read(member.file_size)


def _failure(broken: BrokenImport, environment: Environment, position: int, script: Path | None) -> Failure:
    fault = broken.fault
    versions = {wheel.name: wheel.version for wheel in environment.having("wheel")}
    script_name = script.name if script else ""
    places = [f"{place.file.replace(f'{SCRIPT}.py', script_name)}, line {place.line}" for place in fault.trail]
    importer = fault.trail[-1].distribution
    is_too_old = importer in versions and fault.missing in standard_library(environment.target).removed
    cure = f"take a newer {importer}, or an older Python" if is_too_old else _cure(fault)
    return Failure(
        environment,
        what=f"{script_name} would fail" if broken.module == SCRIPT else f"`import {broken.module}` would fail",
        error=f"{places[-1]}, needs {fault.missing}, which {_who_lacks(fault, environment, versions)}",
        hint=f"{cure}; --force carries the plan as it is",
        marks=frozenset([f"{importer} needs {fault.missing}"]),
        progress=(0, position),
        suspects=_suspects(fault, versions),
        too_old=importer if is_too_old else None,
        missing_module=fault.wanted if fault.is_module and not fault.lacking and importer in versions else None,
        details=tuple(f"in {place}" for place in places[:-1][-_PLACES_SHOWN:]),
    )


def _who_lacks(fault: Fault, environment: Environment, versions: dict[str, str]) -> str:
    if fault.lacking in versions:
        return f"{fault.lacking} {versions[fault.lacking]} does not have"
    if fault.is_standard:
        return f"Python {environment.target.python_series} on {environment.target.os} does not have"
    return "nothing in the bundle provides"


def _suspects(fault: Fault, versions: dict[str, str]) -> tuple[str, ...]:
    """A library that lacks a name has most likely dropped it. torch is more often too old, and costs more to change."""
    importer, *callers = (place.distribution for place in reversed(fault.trail))
    pair = [importer, fault.lacking] if fault.lacking == "torch" else [fault.lacking, importer]
    ordered = [*pair, *(caller for caller in callers if caller != "torch")]
    return tuple(name for name in dict.fromkeys(ordered) if name and name in versions)[:_MOST_SUSPECTS]


def _cure(fault: Fault) -> str:
    importer = fault.trail[-1].distribution
    if fault.lacking == "torch":
        return f"choose a backend or a pin that gives the torch which {importer} was written for: see `bundle list`"
    if fault.lacking:
        return f"choose releases of {fault.lacking} and {importer} that suit each other, in your pins or your lock"
    if fault.is_standard:
        return f"choose a Python that {importer} runs on"
    provider = requirement_providing(fault.wanted)
    return f"add {provider or f'the package that provides {fault.missing}'} to the request or the lock"
