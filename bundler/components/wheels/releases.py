"""Lists the other releases of a planned package, and what each needs, from the pages that planning read."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from packaging.version import Version

from bundler.catalog.packages import packages
from bundler.components.planned import PlannedEnvironment, SettledRequest
from bundler.components.wheels.problem import WheelRequest
from bundler.format.manifest import Environment
from bundler.request.requirement import Requirement
from bundler.request.services import Services
from bundler.solver.candidates import Candidate, Rejection
from bundler.solver.dependency_graph import DependencyGraph
from bundler.torch_rules.torch_index import first_uploads
from bundler.torch_rules.torch_source import IndexSource, TorchSource


class Release(NamedTuple):
    version: Version  # without a local label
    date: date | None  # None if the index does not say


def older_releases(name: str, environment: Environment, settled: SettledRequest, services: Services) -> list[Release]:
    """The releases below the environment's own that planning could take in its place, newest first.

    They are final, suit the target, and are allowed by the user's own requirements. For torch they are those of the
    environment's backend or, if that was chosen automatically, of any backend that fits the target.
    """
    planned = next((wheel.version for wheel in environment.having("wheel") if wheel.name == name), None)
    if not planned:
        return []
    if name == "torch":
        builds = WheelRequest(PlannedEnvironment(environment), settled, services, with_torch=False).torch_builds()
        releases = [Release(Version(build.version), build.released) for build in builds]
    else:
        releases = list(dated_releases(name, _graph(environment, settled, services)))
    return [release for release in releases if release.version < Version(Version(planned).public)]


def dated_releases(name: str, graph: DependencyGraph) -> Iterator[Release]:
    """The final releases that suit the target and the user's own requirements, newest first."""
    # The PyTorch index's dates are modification times, so a release of torch's family is dated by the general index.
    dates = first_uploads(graph.finder.indexes.general_entries(name)) if packages().in_family(name) else None
    last = None
    for candidate in _candidates(name, graph):
        version = Version(candidate.version.public)
        uploaded = candidate.link.uploaded if dates is None else dates.get(version)
        if version != last:
            yield Release(version, day_of(uploaded))
        last = version


def day_of(timestamp: str | None) -> date | None:
    try:
        return date.fromisoformat((timestamp or "")[:10])
    except ValueError:
        return None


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
    return [candidate for candidate in _candidates(name, graph) if not candidate.is_source]


def _candidates(name: str, graph: DependencyGraph) -> Iterator[Candidate]:
    """Newest first, without the last resorts."""
    if graph.project(name).is_partial:
        graph.add_index(name)
    project = graph.project(name)
    for position in project.meeting_all(graph.requested(name)) & project.indexed:
        candidate = project.lookup(position)
        if isinstance(candidate, Candidate) and not graph.why_last_resort(candidate):
            yield candidate
