"""Fetches, in the background, the pages and metadata that the search will probably ask for."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice

from bundler.request.requirement import Requirement
from bundler.solver.candidates import Candidate, Rejection
from bundler.solver.dependency_graph import DependencyGraph
from bundler.solver.finder import is_source_url
from bundler.solver.project_releases import ProjectReleases
from bundler.solver.release_sets import ReleaseSet


class MetadataPrefetcher:
    """A prefetch builds nothing and downloads nothing large. An error is raised only when the answer is needed."""

    def __init__(self, graph: DependencyGraph) -> None:
        self._graph = graph
        self._stopped = False
        self._requirements: set[tuple[str, str, frozenset[str]]] = set()
        self._explored: set[tuple[Candidate, str]] = set()
        self._read: set[Candidate] = set()

    def stop(self) -> None:
        self._stopped = True
        self._graph.finder.prefetcher.drop_guesses()

    def _soon(self, guess: Callable[[], object]) -> None:
        if not self._stopped:
            self._graph.finder.prefetcher.soon(guess)

    def expect_requirements(self, requirements: Iterable[Requirement]) -> None:
        """The best release for each, and all that it needs in turn."""
        for requirement in requirements:
            key = (requirement.name, str(requirement.specifier), requirement.extras)
            if key not in self._requirements:
                self._requirements.add(key)
                self._soon(partial(self._explore_requirement, requirement))

    def expect_choice(self, project: ProjectReleases, extra: str, allowed: ReleaseSet) -> None:
        """The search has narrowed a package down, and will soon choose among these."""
        self._soon(partial(self._explore_best, project, allowed, [extra]))

    def expect_walk(self, project: ProjectReleases, releases: ReleaseSet, count: int) -> None:
        """The search is going down these releases, and may well try this many more."""
        for candidate in islice(self._likely(project, releases), count):
            if candidate not in self._read:
                self._read.add(candidate)
                self._soon(partial(self._graph.needs, candidate, prefetching=True))

    def _explore_requirement(self, requirement: Requirement) -> None:
        requested = self._graph.requested(requirement.name)
        if requirement.url and requirement not in requested:
            return
        if any(map(is_source_url, requested)):
            return
        project = self._graph.project(requirement.name)
        self._explore_best(project, project.meeting_all([requirement, *requested]), requirement.extras or [""])

    def _explore_best(self, project: ProjectReleases, allowed: ReleaseSet, extras: Iterable[str]) -> None:
        candidate = next(iter(self._likely(project, allowed)), None)
        if not candidate:
            return
        for extra in extras:
            if (candidate, extra) not in self._explored:
                self._explored.add((candidate, extra))
                needs = self._graph.needs(candidate, extra, prefetching=True)
                if not isinstance(needs, Rejection):
                    self.expect_requirements(needs)

    def _likely(self, project: ProjectReleases, releases: ReleaseSet) -> Iterable[Candidate]:
        last_resort = []
        for _, candidate in project.candidates(releases):
            if candidate.is_source:
                return
            if self._graph.why_last_resort(candidate):
                last_resort.append(candidate)
            else:
                yield candidate
        yield from last_resort
