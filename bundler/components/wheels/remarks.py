"""The notes on a plan of wheels: each choice that the user did not make, with its reason."""

from __future__ import annotations

from collections.abc import Iterator

from packaging.version import Version

from bundler.catalog import torch
from bundler.catalog.packages import packages
from bundler.components.wheels import build_tools
from bundler.components.wheels.problem import WheelRequest
from bundler.events import HELD_BACK, Note
from bundler.solver import notes
from bundler.solver.dependency_graph import DependencyGraph
from bundler.solver.problem import Solution, versions_of
from bundler.torch_rules import choose, fitting, torch_source
from bundler.torch_rules.torch_source import TorchSource


def on_plan(
    request: WheelRequest, graph: DependencyGraph, solution: Solution, source: TorchSource | None
) -> Iterator[Note]:
    if source:
        yield from _on_torch(request, graph, solution, source)
    yield from _on_choices(request, graph, solution)


def _on_torch(request: WheelRequest, graph: DependencyGraph, solution: Solution, source: TorchSource) -> Iterator[Note]:
    backend, target = source.backend, graph.finder.target
    chosen = solution["torch"].candidate
    if not (chosen.url or chosen.kept):
        origin = source.describe()
        if source.name == "pypi":
            origin += f", whose wheel for {target.platform} is the {backend} build"
        yield Note("torch", f"torch {chosen.version} comes from {origin}")

        newest = _newest_torch(request)
        if newest and newest > Version(chosen.version.public) and not graph.finder.cutoff:
            reason = source.misfit(newest) or _why_not_torch(newest, graph, solution)
            yield Note("torch", f"took torch {chosen.version.public}, not {newest}: {reason}", topic=HELD_BACK)

    for name in torch.COMPANIONS if request.with_companions else ():
        if name not in solution:
            text = f"left out {name}: {source.describe()} has none for {backend} on this target"
            yield Note(name, text, warning=True)
    for name, choice in solution.items():
        if not (choice.candidate.url or choice.candidate.kept):
            general = graph.finder.indexes.general_entries
            yield from source.notes_on(name, choice.candidate.version, choice.candidate.link, general)
        for floor in notes.unmet_floors(graph, choice.candidate, solution):
            lowest = notes.lowest(floor)
            text = f"kept {choice.candidate} to meet your pins, but it may switch off torch below {lowest}"
            yield Note(name, text, warning=True)


def on_backend(request: WheelRequest, solution: Solution) -> Note | None:
    """Why an automatic backend is the one that it is. Where none fits, `choose` has said so already."""
    target = request.target
    wanted = torch_source.wanted_builds(request.users_requirements, target)
    if not (request.has_automatic_backend and fitting.best_builds(wanted, target, fitting.vendor_of(target))):
        return None
    builds = request.torch_builds()
    if not builds or builds[0].backend == request.backend or "torch" not in solution:
        return choose.note_on_best(request.backend, target)
    torch_version = solution["torch"].candidate.version.public
    words = f"it is the best with torch {torch_version} that fits {target.describe()}"
    return Note("backend", f"chose {request.backend}, not {builds[0].backend}: {words}")


def _newest_torch(request: WheelRequest) -> Version | None:
    """The release that the user would expect: an automatic backend's if it fits, and a named backend's in any case."""
    builds = request.torch_builds() if request.has_automatic_backend else []
    if not builds or builds[0].backend == request.backend:
        wanted = torch_source.wanted_builds(request.users_requirements, request.target)
        builds = [build for build in wanted if build.backend == request.backend]
    return Version(builds[0].version) if builds else None


def _why_not_torch(newest: Version, graph: DependencyGraph, solution: Solution) -> str:
    for name, choice in solution.items():
        for requirement in choice.needs:
            if requirement.name == "torch" and not requirement.allows(newest) and name not in torch.COMPANIONS:
                return f"{choice.candidate} needs {requirement}"
    for cap in graph.caps("torch"):
        if cap.reason and not cap.requirement.allows(newest):
            return cap.reason
    return "the source has no such wheel, or none that agrees with the other requirements"


def _on_choices(request: WheelRequest, graph: DependencyGraph, solution: Solution) -> Iterator[Note]:
    versions = versions_of(solution)
    for name in solution:
        yield from notes.overruled_caps(graph.all_caps(name), versions)
    yield from notes.overrides_applied(graph, solution)
    yield from notes.unmet_by_lock(graph, solution)
    yield from (note for note in notes.holdbacks(graph, solution) if note.subject != "torch")

    for name, choice in solution.items():
        yield from notes.on_choice(choice, graph)
        for imported in packages().undeclared_needs(name, choice.candidate.version.base_version):
            if imported in solution:
                yield Note(imported, f"carried {imported}, which {choice.candidate} imports and does not ask for")
            else:
                text = f"{choice.candidate} imports {imported}, which the bundle lacks; name it too"
                yield Note(imported, text, warning=True)
    for adjustment in request.adjustments:
        if adjustment.add:
            name = adjustment.parsed.name
            yield Note(name, f"carried {name}: {adjustment.reason}")
    if request.adds_pip and "pip" in solution and not solution["pip"].candidate.kept:
        yield Note("pip", "carried pip, so that `pip` on the target means this environment")
    if request.build_tools:
        yield build_tools.note_on(request.build_tools)
