"""Plans an environment's wheels: solves the request, checks the result against the target, and lists the packages."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from packaging.requirements import InvalidRequirement
from packaging.version import Version

from bundler.catalog import torch
from bundler.components.planned import PackagePart, PlannedEnvironment, SettledRequest
from bundler.components.wheels import kept, remarks
from bundler.components.wheels.lines import require_usable_lines
from bundler.components.wheels.problem import WheelRequest
from bundler.components.wheels.torch_choice import solve_with_best_torch
from bundler.components.wheels.torch_search import Solved
from bundler.errors import NoSolutionError, UsageError
from bundler.format.manifest import Package
from bundler.request.readers.lock import with_extras_decided
from bundler.request.requirement import Requirement
from bundler.request.services import Notes, Services
from bundler.solver.dependency_graph import DependencyGraph
from bundler.solver.notes import require_no_long_way_back
from bundler.solver.problem import Solution, versions_of
from bundler.solver.proof import Proof
from bundler.solver.search import attempt
from bundler.solver.solve import CURES, refusal
from bundler.system import text
from bundler.target import patch_levels, pep508, tags
from bundler.target.model import Needs, Target
from bundler.torch_rules import add_ons, fitting


def plan_wheels(
    planned: PlannedEnvironment, settled: SettledRequest, services: Services, *, with_torch: bool
) -> PlannedEnvironment:
    target, notes = planned.target, services.notes
    request = WheelRequest(planned, settled, services, with_torch=with_torch)
    solved = _solve_without_torch(request) if planned.backend == "none" else solve_with_best_torch(request)
    request, graph, solution, source = solved.request, solved.graph, solved.solution, solved.source
    backend = request.backend
    if backend_note := remarks.on_backend(request, solution):
        notes.add(backend_note)
    for change in solved.unmet_changes:
        words = f"could not take {change.requirement} with the rest of the request, although {change.reason}"
        notes.warn(change.parsed.name, words)

    is_lock_alone = settled.inputs.locked and all(line.is_locked for line in settled.inputs.requirements)
    may_grow = planned.requirements or request.adjustments or settled.request.build_tools or settled.request.from_env
    if is_lock_alone and not may_grow:
        _require_only_locked(graph, solution, backend)

    needs = Needs()
    if source:
        versions = versions_of(solution)
        needs = torch_needs(notes, versions["torch"], backend, target)
        add_ons.require_matching_add_ons(versions, backend, settled.sources.find_links)
    if not settled.is_trial:
        require_no_long_way_back(graph, solution)
        for note in remarks.on_plan(request, graph, solution, source):
            notes.add(note)
    _check_hashes(graph, solution, notes, required=settled.inputs.require_hashes)

    parts = _parts(graph, solution)
    needs = wheel_needs(needs, parts, target)
    planned = replace(planned, conditional_needs=tuple(_conditional_needs(graph, solution)))
    unnamed = [line for line in settled.inputs.requirements if not line.name and line.applies(target)]
    planned = replace(planned, names_at_urls={line.url or "": graph.finder.direct(line).name for line in unnamed})
    return planned.adding(
        parts, backend=backend, needs=needs, source=source.name if source else None, channel=settled.sources.channel
    )


def _solve_without_torch(request: WheelRequest) -> Solved:
    settled = request.settled
    graph = request.graph(None)
    require_usable_lines(graph, settled.inputs, request.backend)
    outcome = attempt(graph)
    if isinstance(outcome, Proof):
        raise refusal(graph, outcome, cures=() if settled.is_trial else CURES)
    if "torch" in outcome:
        askers = (name for name, choice in outcome.items() if choice.needs_any(["torch"]))
        raise UsageError(
            f"{next(askers, 'the request')} needs torch, and the backend is none",
            hint="name the backend that the target needs, like `bundle fetch cpu ...` or `bundle fetch cu126 ...`",
        )
    return Solved(request, graph, outcome, None)


def _require_only_locked(graph: DependencyGraph, solution: Solution, backend: str) -> None:
    """Poetry and pipenv leave out what a package needs only on other machines than the one that locked it."""
    locked = {requirement.name for requirement in graph.roots}
    lacking = sorted(solution.keys() - locked)
    if not lacking:
        return
    askers = [name for name in sorted(locked) if solution[name].needs_any(lacking)]
    raise NoSolutionError(
        f"the lock lacks {text.plural(len(lacking), 'package')} that {text.listing(askers)} needs on "
        f"{graph.finder.target.describe()}",
        hint=f"lock again for that target, or add them to the command: `fetch {backend} {' '.join(lacking)} ...`",
    )


def _check_hashes(graph: DependencyGraph, solution: Solution, notes: Notes, *, required: bool) -> None:
    unhashed = [name for name in solution if not _has_hashes(graph.requested(name))]
    if unhashed and required:
        why = f"{text.listing(unhashed)} would be bundled with no --hash"
        raise NoSolutionError("--require-hashes is not met", why, hint="export the file again for this target")
    if unhashed and _has_hashes(graph.roots):
        notes.warn("hashes", f"the requirements give no --hash for {text.listing(unhashed)}")


def _has_hashes(requirements: Sequence[Requirement]) -> bool:
    return any(requirement.hashes for requirement in requirements)


def torch_needs(notes: Notes, version: Version, backend: str, target: Target) -> Needs:
    """What this torch needs of a machine. Refuses a target that falls short."""
    build = torch.find(version, backend, target.platform)
    needs = build.needs if build else torch.backend_needs(backend, target.platform)
    what = f"torch {version.public}+{backend}"
    if not build:
        unchecked = "its GPU architectures, " if needs.gpu_vendor else ""
        unchecked += "its driver floor, " if needs.gpu_vendor == "nvidia" and not needs.driver else ""
        notes.tell(
            "torch",
            f"{what} is not in the catalog, so {unchecked}pairings known to fail and a glibc floor beyond its tags "
            "were not checked",
        )
    fitting.require_fit(notes, what, needs, target, "`bundle list` with the same flags shows what fits")
    return needs


def wheel_needs(needs: Needs, parts: Sequence[PackagePart], target: Target) -> Needs:
    """*needs*, with the oldest system that loads all of these wheels."""
    stated = needs.macos if target.os == "macos" else needs.glibc
    floors = [stated, tags.system_floor(link.filename for _, link in parts)]
    floor = max(filter(None, floors), key=text.numbers, default=None)
    return replace(needs, macos=floor) if target.os == "macos" else replace(needs, glibc=floor)


def _conditional_needs(graph: DependencyGraph, solution: Solution) -> Iterator[Requirement]:
    """The requirements of the chosen releases whose markers name a patch level, whether they hold here or not."""
    for choice in solution.values():
        metadata = graph.problem.metadata_edits.apply(graph.finder.metadata(choice.candidate, choice.extras))
        for line in filter(patch_levels.matter_to, metadata.requires):
            with suppress(InvalidRequirement):  # it belongs to an extra that was not asked for, or solving had failed
                need = Requirement.of(pep508.parse(line))
                yield replace(need, marker=with_extras_decided(need.marker, choice.extras))


def _parts(graph: DependencyGraph, solution: Solution) -> list[PackagePart]:
    parents: dict[str, set[str]] = {name: set() for name in solution}
    for name, choice in solution.items():
        for requirement in choice.needs:
            parents[requirement.name].add(name)
    roots = {requirement.name for requirement in graph.roots}

    parts = []
    for name, choice in solution.items():
        metadata = graph.finder.metadata(choice.candidate, choice.extras)
        package = Package(
            name,
            str(choice.candidate.version),
            file="",
            required_by=tuple(sorted(parents[name])),
            requested=name in roots,
            extras=tuple(sorted(choice.extras)),
            requires=tuple(sorted({str(replace(requirement, url=None)) for requirement in choice.needs})),
            stated_requires=kept.stated_requires(graph.problem, metadata, choice.extras, graph.finder.target),
            requires_python=metadata.requires_python,
            license=metadata.license,
        )
        parts.append(PackagePart(package, graph.finder.wheel(choice.candidate)))
    return parts
