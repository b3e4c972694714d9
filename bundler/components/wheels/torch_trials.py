"""Solves variants of one request, each with some releases of torch, to compare them. Nothing here refuses."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from bundler.catalog.torch import Build
from bundler.components.wheels.adjustments import Adjustment
from bundler.components.wheels.problem import WheelRequest
from bundler.components.wheels.torch_search import Solved, TorchSearch, with_measured_changes
from bundler.net.failures import UnreachableError
from bundler.solver.candidates import BuildError
from bundler.solver.dependency_graph import DependencyGraph
from bundler.solver.problem import Solution
from bundler.solver.progress import TooCostlyError
from bundler.solver.proof import Proof
from bundler.solver.search import attempt
from bundler.torch_rules.torch_source import IndexSource, TorchSource

_LIMIT = 2000  # releases that one trial may pass over


class Trials:
    """PyPI's wheel of a torch stands in for other backends' where it can, so that comparing needs no further host."""

    def __init__(self, search: TorchSearch) -> None:
        self._request = search.request
        self._prefers_index = isinstance(search.sources[0], IndexSource)
        self._index_is_unreachable = False
        # What has been read for one backend and source serves all later trials with them.
        self._graphs = search.graphs

    def solve(
        self,
        builds: Sequence[Build],
        limits: Sequence[Adjustment] = (),
        *,
        without: Collection[str] = (),
        with_measurements: bool = True,
        with_last_resorts: bool = False,
    ) -> Solved | None:
        """A solution with one of *builds*, which are one backend's and newest first. None if none is cheap to find.

        The requirements on the packages in *without* count only as constraints.
        """
        versions = Adjustment(f"torch>={builds[-1].version},<={builds[0].version}", reason="", binding=True)
        request = self._request.with_backend(builds[0].backend).adjusted([versions, *limits]).without(without)
        try:
            source, graph, outcome = self._attempt(request, versions, with_last_resorts)
            if isinstance(outcome, Proof) or "torch" not in outcome:
                return None
            solved = Solved(request, graph, outcome, source)
            if with_measurements:
                solved = with_measured_changes(solved)
        except (TooCostlyError, BuildError):
            return None

        if not any(build.version == solved.torch.public for build in builds):
            return None
        # A limit must not be met by taking a pre-release.
        limited = {limit.parsed.name for limit in limits} & solved.solution.keys()
        return None if any(graph.why_last_resort(solved.solution[name].candidate) for name in limited) else solved

    def _attempt(
        self, request: WheelRequest, versions: Adjustment, widen: bool
    ) -> tuple[TorchSource, DependencyGraph, Solution | Proof]:
        """A release that needs the PyTorch index must not stop a fetch whose best plan may do without it."""
        try:
            source, graph = self._graph(request, versions)
            return source, graph, attempt(graph, _LIMIT, widen=widen)
        except UnreachableError as error:
            if self._prefers_index or self._index_is_unreachable:
                raise
            self._index_is_unreachable = True
            self._graphs = {}
            result = self._attempt(request, versions, widen)
            words = f"{error.what}, so torch was chosen without regard to what only the PyTorch index has"
            request.services.notes.warn("network", words)
            return result

    def _graph(self, request: WheelRequest, versions: Adjustment) -> tuple[TorchSource, DependencyGraph]:
        if self._index_is_unreachable:
            source = request.stand_in(alone=True)
            return source, self._graph_from(source, request)
        sources = TorchSearch(request).sources
        source = sources[0]
        if isinstance(source, IndexSource) and not self._prefers_index:
            source = request.stand_in()
        graph = self._graph_from(source, request)
        index = next((other for other in sources if isinstance(other, IndexSource)), None)
        if index and not graph.project("torch").has_candidate(graph.meeting(versions.parsed)):
            return index, self._graph_from(index, request)
        return source, graph

    def _graph_from(self, source: TorchSource, request: WheelRequest) -> DependencyGraph:
        key = (source.backend, source.name)
        self._graphs[key] = request.graph(source, self._graphs.get(key))
        return self._graphs[key]
