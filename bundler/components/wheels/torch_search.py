"""Solves a request for one backend, with each source of its torch in turn, and applies what the catalog measured."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from bundler.catalog import torch
from bundler.catalog.packages import packages
from bundler.components.wheels import measured
from bundler.components.wheels.adjustments import Adjustment
from bundler.components.wheels.lines import require_usable_lines
from bundler.components.wheels.problem import WheelRequest
from bundler.errors import BundleError, NetworkError
from bundler.solver import solve
from bundler.solver.dependency_graph import DependencyGraph
from bundler.solver.problem import Solution, versions_of
from bundler.solver.proof import Proof
from bundler.solver.search import attempt
from bundler.torch_rules import refusals, torch_source
from bundler.torch_rules.torch_source import IndexSource, TorchSource


@dataclass(frozen=True)
class Solved:
    request: WheelRequest
    graph: DependencyGraph
    solution: Solution
    source: TorchSource | None  # of its torch, if it has one
    unmet_changes: Sequence[Adjustment] = ()  # measured to be needed, but the rest of the request rules them out

    def version(self, name: str) -> Version:
        """Without its local label."""
        return Version(self.solution[name].candidate.version.public)

    @property
    def torch(self) -> Version:
        return self.version("torch")

    @property
    def named(self) -> list[str]:
        """The packages that the user asked for, in order."""
        return list(dict.fromkeys(root.name for root in self.graph.roots if root.origin and root.name in self.solution))


def with_measured_changes(solved: Solved) -> Solved:
    """Solve again, with torch held, for as long as the solution has a package that was measured to need a change."""
    while True:
        request, versions = solved.request, versions_of(solved.solution)
        changes = measured.adjustments(versions, request.adjustments, may_add=not request.is_closed)
        if not changes:
            return solved
        request = request.adjusted([Adjustment(f"torch=={versions['torch']}", reason="", binding=True), *changes])
        graph = request.graph(solved.source, solved.graph)
        outcome = attempt(graph)
        if isinstance(outcome, Proof):
            return replace(solved, unmet_changes=changes)
        solved = Solved(request, graph, outcome, solved.source if "torch" in outcome else None)


class TorchSearch:
    """Raises at once if the catalog knows that the backend has no torch for the request."""

    def __init__(self, request: WheelRequest) -> None:
        settled = request.settled
        self.request = request
        self.sources = torch_source.sources_to_try(
            request.services.client,
            settled.sources,
            request.backend,
            request.target,
            request.users_requirements,
            forced=settled.request.source,
            force=settled.request.force,
            base=request.base.environment if request.base else None,
        )
        self.graphs: dict[tuple[str, str], DependencyGraph] = {}  # by backend and source, the first that was read
        self._outcomes: dict[TorchSource, Solved | tuple[DependencyGraph, Proof]] = {}

    def estimate(self) -> Solved | None:
        """The solution with the first source, whose torch may be only a stand-in."""
        outcome = self._attempt(self.sources[0])
        return outcome if isinstance(outcome, Solved) else None

    def solve(self, *, quick: bool = False) -> Solved:
        """With *quick*, a refusal looks for no cure."""
        request, settled, sources = self.request, self.request.settled, self.sources
        quick = quick or settled.is_trial
        failure: tuple[DependencyGraph, Proof] | None = None
        for source in sources:
            try:
                outcome = self._attempt(source)
            except NetworkError as error:
                if failure:
                    raise self._refusal_without_index(*failure, error, quick) from error
                raise

            if isinstance(outcome, Solved):
                if not outcome.source or source.is_final(outcome.solution["torch"].candidate.version):
                    return outcome
                continue
            failure = outcome
            if not any(map(packages().in_family, failure[1].names)):
                break
            only_pypi = settled.request.source == "auto" and all(other.name == "pypi" for other in sources)
            if only_pypi and _pins_a_label(*failure):
                sources.append(IndexSource(request.services.client, settled.sources, request.backend, request.target))
        assert failure, "a stand-in is always followed by the index"
        raise self._refusal(*failure, quick)

    def _attempt(self, source: TorchSource) -> Solved | tuple[DependencyGraph, Proof]:
        if source not in self._outcomes:
            request = self.request
            graph = request.graph(source)
            self.graphs.setdefault((source.backend, source.name), graph)
            require_usable_lines(graph, request.settled.inputs, request.backend)
            outcome = attempt(graph)
            if isinstance(outcome, Proof):
                self._outcomes[source] = graph, outcome
            else:
                solved = Solved(request, graph, outcome, source if "torch" in outcome else None)
                self._outcomes[source] = with_measured_changes(solved)
        return self._outcomes[source]

    def _refusal(self, graph: DependencyGraph, proof: Proof, quick: bool) -> BundleError:
        if quick:
            return solve.refusal(graph, proof, cures=())
        backend = self.request.backend
        error = refusals.torch_refusal(graph, proof, backend, self._graph_with_stand_in)
        if self.request.settled.request.source == "pypi" and "torch" in proof.rejections:
            outcome = solve.trial(self._graph_with_stand_in(backend))
            if isinstance(outcome, dict) and "torch" in outcome:
                build = f"{outcome['torch'].candidate} for {backend}"
                error.hint = f"leave out `--source pypi`: the PyTorch index has {build}"
        return error

    def _graph_with_stand_in(self, backend: str) -> DependencyGraph:
        request = self.request.with_backend(backend)
        return request.graph(request.stand_in())

    def _refusal_without_index(
        self, graph: DependencyGraph, proof: Proof, error: NetworkError, quick: bool
    ) -> BundleError:
        if self.request.backend not in torch.backends():
            return NetworkError(error.what, *error.why, hint=refusals.advice_for_unknown(self.request.backend))
        refused = self._refusal(graph, proof, quick)
        refused.why = (*refused.why, f"the PyTorch index might have another: {error.what}")
        return refused


def _pins_a_label(graph: DependencyGraph, proof: Proof) -> bool:
    for name in filter(packages().in_family, sorted(proof.names)):
        if any("+" in (need.pin or "") for need in solve.requirements_on(name, graph, proof)):
            return True
    return False
