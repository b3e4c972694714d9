"""Plans an environment's wheels: solves the request, checks the result against the target, and lists the packages."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from bundler.catalog import torch
from bundler.catalog.packages import packages
from bundler.components.planned import PackagePart, PlannedEnvironment, SettledRequest
from bundler.components.wheels import remarks
from bundler.components.wheels.adjustments import holding_torch
from bundler.components.wheels.lines import require_usable_lines
from bundler.components.wheels.measured import measured_adjustments
from bundler.components.wheels.problem import WheelRequest
from bundler.errors import BundleError, NetworkError, NoSolutionError, UsageError
from bundler.format.manifest import Package
from bundler.request.requirement import Requirement
from bundler.request.services import Notes, Services
from bundler.solver import solve
from bundler.solver.dependency_graph import DependencyGraph
from bundler.solver.notes import require_no_long_way_back
from bundler.solver.problem import Solution, versions_of
from bundler.solver.proof import Proof
from bundler.solver.search import attempt
from bundler.solver.solve import CURES, refusal
from bundler.system import text
from bundler.target import tags
from bundler.target.model import Needs, Target
from bundler.torch_rules import add_ons, fitting, refusals, torch_source
from bundler.torch_rules.torch_source import IndexSource, TorchSource


@dataclass(frozen=True)
class _Solved:
    graph: DependencyGraph
    solution: Solution
    source: TorchSource | None  # of its torch, if it has one


def plan_wheels(
    planned: PlannedEnvironment, settled: SettledRequest, services: Services, *, with_torch: bool
) -> PlannedEnvironment:
    backend, target, notes = planned.backend, planned.target, services.notes
    request = WheelRequest(planned, settled, services, with_torch=with_torch)
    if backend == "none":
        solved = _solve_without_torch(request, settled)
    else:
        solved = _TorchSearch(request, target, settled, services).solve()
        request, solved = _with_measured_changes(request, solved, settled, services)
    graph, solution, source = solved.graph, solved.solution, solved.source

    if settled.inputs.locked and not (planned.requirements or request.adjustments or settled.request.build_tools):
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
    return planned.adding(parts, needs=needs, source=source.name if source else None, channel=settled.sources.channel)


def _with_measured_changes(
    request: WheelRequest, solved: _Solved, settled: SettledRequest, services: Services
) -> tuple[WheelRequest, _Solved]:
    """Solve again for as long as the solution brings in a package that was measured to need a change."""
    as_trial = replace(settled, is_trial=True)
    while True:
        versions = versions_of(solved.solution)
        changes = measured_adjustments(versions, request.adjustments, may_add=not request.is_closed)
        if not changes:
            return request, solved
        adjusted = request.adjusted([holding_torch(str(versions["torch"])), *changes])
        try:
            solved = _TorchSearch(adjusted, solved.graph.finder.target, as_trial, services).solve()
        except NoSolutionError:
            for change in changes:
                words = f"could not take {change.requirement} with the rest of the request, although {change.reason}"
                services.notes.warn(change.parsed.name, words)
            return request, solved
        request = adjusted


def _solve_without_torch(request: WheelRequest, settled: SettledRequest) -> _Solved:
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
    return _Solved(graph, outcome, None)


class _TorchSearch:
    """Solves with each place that the backend's torch may come from, until one serves."""

    def __init__(self, request: WheelRequest, target: Target, settled: SettledRequest, services: Services) -> None:
        self._request = request
        self._backend = request.backend
        self._target = target
        self._settled = settled
        self._client = services.client

    def solve(self) -> _Solved:
        request, settled = self._request, self._settled
        sources = torch_source.sources_to_try(
            self._client,
            settled.sources,
            self._backend,
            self._target,
            request.users_requirements,
            forced=settled.request.source,
            force=settled.request.force,
            base=request.base.environment if request.base else None,
        )
        failure: tuple[DependencyGraph, Proof] | None = None
        for source in sources:
            try:
                graph = request.graph(source)
                require_usable_lines(graph, settled.inputs, self._backend)
                outcome = attempt(graph)
            except NetworkError as error:
                if failure:
                    raise self._refusal_without_index(*failure, error) from error
                raise

            if isinstance(outcome, Proof):
                failure = (graph, outcome)
                if not any(map(packages().in_family, outcome.names)):
                    break
                only_pypi = settled.request.source == "auto" and all(other.name == "pypi" for other in sources)
                if only_pypi and _pins_a_label(graph, outcome):
                    sources.append(IndexSource(self._client, settled.sources, self._backend, self._target))
            elif "torch" not in outcome:
                return _Solved(graph, outcome, None)
            elif source.is_final(outcome["torch"].candidate.version):
                return _Solved(graph, outcome, source)
        assert failure, "a stand-in is always followed by the index"
        raise self._refusal(*failure)

    def _refusal(self, graph: DependencyGraph, proof: Proof) -> BundleError:
        def graph_for(backend: str) -> DependencyGraph:
            # PyPI's wheel of a release speaks for any backend's, so a trial needs no further host.
            source = TorchSource(self._client, self._settled.sources, backend, self._target, stand_in=True)
            return self._request.graph(source)

        if self._settled.is_trial:
            return refusal(graph, proof, cures=())
        error = refusals.torch_refusal(graph, proof, self._backend, graph_for)
        if self._settled.request.source == "pypi" and "torch" in proof.rejections:
            outcome = solve.trial(graph_for(self._backend))
            if isinstance(outcome, dict) and "torch" in outcome:
                build = f"{outcome['torch'].candidate} for {self._backend}"
                error.hint = f"leave out `--source pypi`: the PyTorch index has {build}"
        return error

    def _refusal_without_index(self, graph: DependencyGraph, proof: Proof, error: NetworkError) -> BundleError:
        if self._backend not in torch.backends():
            return NetworkError(error.what, *error.why, hint=refusals.advice_for_unknown(self._backend))
        refused = self._refusal(graph, proof)
        refused.why = (*refused.why, f"the PyTorch index might have another: {error.what}")
        return refused


def _pins_a_label(graph: DependencyGraph, proof: Proof) -> bool:
    for name in filter(packages().in_family, sorted(proof.names)):
        if any("+" in (need.pin or "") for need in solve.requirements_on(name, graph, proof)):
            return True
    return False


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
            requires_python=metadata.requires_python,
            license=metadata.license,
        )
        parts.append(PackagePart(package, graph.finder.wheel(choice.candidate)))
    return parts
