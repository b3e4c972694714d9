"""Checks each of the user's requirements by itself, so that one error lists all that no release can meet."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from bundler.catalog.packages import packages
from bundler.errors import BundleError, IntegrityError, NoSolutionError, UsageError
from bundler.net.repacker import names_an_sdist
from bundler.net.session import CONNECTIONS
from bundler.request import stated
from bundler.request.bad_lines import BadLine, bad_lines_error
from bundler.request.inputs import Inputs
from bundler.request.requirement import Requirement
from bundler.solver.candidates import Cause, Rejection
from bundler.solver.dependency_graph import DependencyGraph
from bundler.solver.explanation import WHERE_HINT, fault_of_line
from bundler.solver.finder import is_source_url, with_newest_system
from bundler.solver.prefetch import MetadataPrefetcher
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


def require_usable_lines(graph: DependencyGraph, inputs: Inputs, backend: str) -> None:
    MetadataPrefetcher(graph).expect_requirements(graph.roots)
    lines = [root for root in graph.roots if root.origin and not (root.url or packages().in_family(root.name))]
    faults = _faults(graph, lines)
    if not graph.finder.may_build:
        sources = [root for root in graph.roots if is_source_url(root) and not root.is_own_project]
        sources = [root for root in sources if not names_an_sdist(root.url or "")]
        faults |= dict.fromkeys(sources, Rejection("this is source code", Cause.SOURCE_ONLY))
    if not (faults or inputs.problems):
        return

    misfits = [requirement for requirement, fault in faults.items() if fault.cause in _MISFITS]
    flag = _flag_that_suits(graph, lines, misfits, _pythons_to_try(graph, inputs, backend)) if misfits else None
    compilable = [] if flag else _usable(_for_target(graph, graph.finder.target, may_build=True), misfits)
    bad_lines = list(inputs.problems)
    for requirement, fault in faults.items():
        words = f"{requirement.origin}: {requirement}: {fault.reason}"
        needs_building = fault.cause is Cause.SOURCE_ONLY or requirement in compilable
        if flag and requirement in misfits:
            bad_lines.append(BadLine(words, requirement.name, cure=flag))
        elif needs_building and requirement.name not in packages().misnomers:
            bad_lines.append(BadLine(words, requirement.name, is_source=True))
        else:
            bad_lines.append(BadLine(f"{words}; {_advice(requirement, fault.cause)}", requirement.name))
    raise bad_lines_error(bad_lines, _kind_of_error(faults, inputs))


def _faults(graph: DependencyGraph, lines: Sequence[Requirement]) -> dict[Requirement, Rejection]:
    faults = threads.run_all(lambda requirement: fault_of_line(graph, requirement), lines, CONNECTIONS, patience=0)
    return {requirement: fault for requirement, fault in zip(lines, faults, strict=True) if fault}


def _for_target(graph: DependencyGraph, target: Target, *, may_build: bool) -> DependencyGraph:
    return DependencyGraph(graph.finder.for_target(target, may_build=may_build), graph.problem)


def _usable(graph: DependencyGraph, lines: Sequence[Requirement]) -> list[Requirement]:
    return [requirement for requirement in lines if not fault_of_line(graph, requirement)]


def _pythons_to_try(graph: DependencyGraph, inputs: Inputs, backend: str) -> Iterator[str]:
    """Those that the files allow, and that the torch was built for as far as the catalog knows."""
    target = graph.finder.target
    builds = [build for build in wanted_builds(graph.roots, target) if build.backend == backend]
    for python in stated.other_pythons(target, inputs):
        if not builds or any(not build.misfits(replace(target, python=python)) for build in builds):
            yield python


def _flag_that_suits(
    graph: DependencyGraph, lines: Sequence[Requirement], misfits: Sequence[Requirement], pythons: Iterable[str]
) -> str | None:
    """Advice on another system or Python, if there is one for which no line is a misfit."""
    target = graph.finder.target

    def suits(other: Target) -> bool:
        graph_there = _for_target(graph, other, may_build=False)
        if len(_usable(graph_there, misfits)) < len(misfits):
            return False
        faults = _faults(graph_there, [requirement for requirement in lines if requirement.applies(other)])
        return not any(fault.cause in _MISFITS for fault in faults.values())

    newest_system = with_newest_system(target)
    if suits(newest_system):
        floor = tags.system_floor(_best_wheels(_for_target(graph, newest_system, may_build=False), misfits))
        return f"give --{'glibc' if target.glibc else 'macos'} {floor}, if the target has that"
    for python in pythons:
        if suits(replace(target, python=python)):
            return stated.python_advice(python)
    return None


def _best_wheels(graph: DependencyGraph, lines: Sequence[Requirement]) -> Iterator[str]:
    for requirement in lines:
        project = graph.project(requirement.name)
        if best := graph.best(project, project.meeting(requirement)):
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
