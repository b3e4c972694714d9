"""Lists the other releases of a planned package, and what each needs, from the pages that planning read."""

from __future__ import annotations

from packaging.version import Version

from bundler.components.planned import PlannedEnvironment, SettledRequest
from bundler.components.wheels.problem import WheelRequest
from bundler.format.manifest import Environment
from bundler.request.requirement import Requirement
from bundler.request.services import Services
from bundler.solver.candidates import Candidate, Rejection
from bundler.solver.dependency_graph import DependencyGraph
from bundler.torch_rules.torch_source import IndexSource, TorchSource


def releases_of(name: str, environment: Environment, settled: SettledRequest, services: Services) -> list[Version]:
    """The final releases that have a wheel for the target and that the user's own lines allow, newest first."""
    return [candidate.version for candidate in _wheels(name, _graph(environment, settled, services))]


def requirements_of(
    name: str, version: Version, environment: Environment, settled: SettledRequest, services: Services
) -> list[Requirement] | None:
    """What a release needs on the target, with no extra. ``None`` if it is not one that could be installed there."""
    graph = _graph(environment, settled, services)
    candidate = next((candidate for candidate in _wheels(name, graph) if candidate.version == version), None)
    if not candidate:
        return None
    needs = graph.needs(candidate)
    return None if isinstance(needs, Rejection) else list(needs)


def _graph(environment: Environment, settled: SettledRequest, services: Services) -> DependencyGraph:
    source = None
    if environment.source:
        kind = IndexSource if environment.source == IndexSource.name else TorchSource
        source = kind(services.client, settled.sources, environment.backend, environment.target)
    return WheelRequest(PlannedEnvironment(environment), settled, services, with_torch=False).graph(source)


def _wheels(name: str, graph: DependencyGraph) -> list[Candidate]:
    graph.add_index(name)
    project = graph.project(name)
    allowed = project.meeting_all(graph.requested(name)) & project.indexed
    candidates = (candidate for _, candidate in project.candidates(allowed))
    wheels = [candidate for candidate in candidates if not (candidate.is_source or graph.why_last_resort(candidate))]
    return sorted(wheels, key=lambda wheel: wheel.version, reverse=True)
