"""Checks each of the user's own requirements by itself, so that one message tells of all that cannot work."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from bundler.catalog.packages import packages
from bundler.errors import BundleError, IntegrityError, NoSolutionError, UsageError
from bundler.net.session import CONNECTIONS
from bundler.request import stated
from bundler.request.bad_lines import BadLine, bad_lines_error
from bundler.request.inputs import Inputs
from bundler.request.requirement import Requirement
from bundler.solver.availability import WHERE_HINT, fault_of_line
from bundler.solver.candidates import Cause, Rejection
from bundler.solver.facts import Facts
from bundler.solver.finder import is_source_url
from bundler.solver.prefetch import MetadataPrefetcher
from bundler.solver.wheel_choice import with_newest_system
from bundler.system import threads
from bundler.target import tags
from bundler.target.model import Target
from bundler.torch_rules.torch_source import wanted_builds

_MISFITS = (Cause.PLATFORM, Cause.PYTHON)
_ADVICE = {
    Cause.ABSENT: WHERE_HINT,
    Cause.PLATFORM: "choose another release, add a marker for the platforms that it is meant for, or remove it",
    Cause.HASH: "make the hashes again for this target",
    Cause.YANKED: "pin it with == to take it all the same",
    Cause.DATE: "give --exclude-newer a later date",
}


def require_usable_lines(facts: Facts, inputs: Inputs, backend: str) -> None:
    MetadataPrefetcher(facts).expect_requirements(facts.roots)
    lines = [
        requirement
        for requirement in facts.roots
        if requirement.origin and not (requirement.url or packages().in_family(requirement.name))
    ]
    faults = _faults(facts, lines)
    if not facts.finder.may_build:
        faults |= dict.fromkeys(filter(is_source_url, facts.roots), Rejection("this is source code", Cause.SOURCE_ONLY))
    if not (faults or inputs.problems):
        return

    misfits = [requirement for requirement, fault in faults.items() if fault.cause in _MISFITS]
    flag = _flag_that_suits(facts, lines, misfits, _pythons_to_try(facts, inputs, backend)) if misfits else None
    compilable = [] if flag else _mended_by(_supposing(facts, facts.finder.target, may_build=True), misfits)
    bad_lines = list(inputs.problems)
    for requirement, fault in faults.items():
        words = f"{requirement.origin}: {requirement}: {fault.reason}"
        if flag and requirement in misfits:
            bad_lines.append(BadLine(words, requirement.name, cure=flag))
        elif requirement.name not in packages().misnomers and (
            fault.cause is Cause.SOURCE_ONLY or requirement in compilable
        ):
            bad_lines.append(BadLine(words, requirement.name, is_source=True))
        else:
            bad_lines.append(BadLine(f"{words}; {_advice(requirement, fault.cause)}", requirement.name))
    raise bad_lines_error(bad_lines, _kind_of_error(faults, inputs))


def _faults(facts: Facts, lines: Sequence[Requirement]) -> dict[Requirement, Rejection]:
    faults = threads.run_all(lambda requirement: fault_of_line(facts, requirement), lines, CONNECTIONS, patience=0)
    return {requirement: fault for requirement, fault in zip(lines, faults, strict=True) if fault}


def _supposing(facts: Facts, target: Target, *, may_build: bool) -> Facts:
    return Facts(facts.finder.supposing(target, may_build=may_build), facts.problem)


def _mended_by(facts: Facts, lines: Sequence[Requirement]) -> list[Requirement]:
    return [requirement for requirement in lines if not fault_of_line(facts, requirement)]


def _pythons_to_try(facts: Facts, inputs: Inputs, backend: str) -> Iterator[str]:
    """Those that the files allow, and that the torch was built for as far as the catalog knows."""
    target = facts.finder.target
    builds = [build for build in wanted_builds(facts.roots, target) if build.backend == backend]
    for python in stated.other_pythons(target, inputs):
        if not builds or any(not build.misfits(replace(target, python=python)) for build in builds):
            yield python


def _flag_that_suits(
    facts: Facts, lines: Sequence[Requirement], misfits: Sequence[Requirement], pythons: Iterable[str]
) -> str | None:
    """Advice on another system or Python, if there is one for which no line is a misfit."""
    target = facts.finder.target

    def suits(other: Target) -> bool:
        supposed = _supposing(facts, other, may_build=False)
        if len(_mended_by(supposed, misfits)) < len(misfits):
            return False
        faults = _faults(supposed, [requirement for requirement in lines if requirement.applies(other)])
        return not any(fault.cause in _MISFITS for fault in faults.values())

    newest_system = with_newest_system(target)
    if suits(newest_system):
        floor = tags.system_floor(_best_wheels(_supposing(facts, newest_system, may_build=False), misfits))
        return f"give --{'glibc' if target.glibc else 'macos'} {floor}, if the target has that"
    for python in pythons:
        if suits(replace(target, python=python)):
            return stated.python_advice(python)
    return None


def _best_wheels(facts: Facts, lines: Sequence[Requirement]) -> Iterator[str]:
    for requirement in lines:
        listing = facts.listing(requirement.name)
        if best := facts.best(listing, listing.meeting(requirement)):
            yield best[1].link.filename


def _advice(requirement: Requirement, cause: Cause) -> str:
    if meant := packages().misnomers.get(requirement.name):
        return f"the package is called {meant}"
    advice = _ADVICE.get(cause, "choose another release")
    return f"{advice}; or {requirement.advice}" if requirement.advice and cause is Cause.ABSENT else advice


def _kind_of_error(faults: Mapping[Requirement, Rejection], inputs: Inputs) -> type[BundleError]:
    if inputs.problems:
        return UsageError
    return IntegrityError if all(fault.cause is Cause.HASH for fault in faults.values()) else NoSolutionError
