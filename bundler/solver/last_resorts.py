"""Decides when the search may take a release that it would rather avoid.

A pre-release is tried after every final release that is allowed. Source that needs compiling, or a release below its
floor, is allowed only once a search has failed for the lack of it. A yanked release, or one at a URL, must be
"invited": another package of the solution must pin it, or give that URL.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bundler.errors import NoSolutionError
from bundler.request.requirement import Requirement
from bundler.solver.candidates import BuildError, Candidate, Cause, Rejection
from bundler.solver.dependency_graph import DependencyGraph
from bundler.solver.finder import is_source_url
from bundler.solver.problem import Solution
from bundler.solver.project_releases import ProjectReleases
from bundler.solver.proof import Proof
from bundler.solver.release_sets import ReleaseSet

_UNINVITED = Rejection("only a release that is not in the bundle asks for it", Cause.CONFLICT)


class StartAgain(Exception):
    """The dependency graph has changed, so what the search has learned may no longer hold."""


class LastResorts:
    def __init__(self, graph: DependencyGraph) -> None:
        self._graph = graph
        self._allowed: set[tuple[str, Cause]] = set()
        self._invited: set[str] = set()  # the keys of their links
        self._uninvited: set[str] = set()

    def allows(self, name: str, last_resort: Cause) -> bool:
        return last_resort is Cause.PRE_RELEASE or (name, last_resort) in self._allowed

    def in_order(
        self, project: ProjectReleases, releases: ReleaseSet, rejected: dict[int, Rejection]
    ) -> Iterator[tuple[int, Candidate]]:
        """The candidates among *releases*, with the last resorts last. The others are added to *rejected*."""
        last_resorts = []
        for position in project.best_first(releases):
            candidate = project.lookup(position)
            if isinstance(candidate, Rejection):
                rejected[position] = candidate
            elif candidate.link.key in self._uninvited:
                rejected[position] = _UNINVITED
            elif candidate.link.key in self._invited or self._graph.why_last_resort(candidate):
                last_resorts.append((position, candidate))
            else:
                yield position, candidate
        for position, candidate in last_resorts:
            drawback = self._graph.why_last_resort(candidate)
            if drawback and not self.allows(project.name, drawback.cause):
                rejected[position] = drawback
            else:
                yield position, candidate

    def widen(self, proof: Proof) -> bool:
        """Allow the mildest kind of last resort that a failure turns on. Return whether there was one."""
        lacking = {(floor.candidate.name, Cause.FLOOR) for floor in proof.floors}
        for name, rejections in proof.rejections.items():
            lacking.update((name, rejection.cause) for rejection in rejections.values())
        for mildest in (Cause.FLOOR, Cause.NEEDS_COMPILING):
            if more := {(name, cause) for name, cause in lacking if cause is mildest}:
                self._allowed |= more
                return True
        return False

    def invite(self, needs: Sequence[Requirement]) -> Rejection | None:
        """Make way for what a release names outright. If that cannot be had, the release is rejected."""
        changed = False
        for requirement in needs:
            if requirement.url:
                try:
                    changed |= self._invite_url(requirement)
                except BuildError:
                    raise
                except NoSolutionError as error:
                    cause = Cause.SOURCE_ONLY if is_source_url(requirement) else Cause.PLATFORM
                    return Rejection(f"it needs a URL, and {error.what}", cause)
            elif requirement.pin:
                changed |= self._invite_pin(requirement)
        if changed:
            raise StartAgain
        return None

    def _invite_url(self, requirement: Requirement) -> bool:
        candidate = self._graph.at_url(requirement)
        if candidate.link.key in self._invited or any(other.url for other in self._graph.requested(requirement.name)):
            return False
        self._invited.add(candidate.link.key)
        self._graph.add_url(candidate)
        return True

    def _invite_pin(self, requirement: Requirement) -> bool:
        project = self._graph.project(requirement.name)
        for position in project.meeting(requirement) & project.indexed:
            if isinstance(project.lookup(position), Rejection):
                candidate = project.lookup_pinned(position)
                if isinstance(candidate, Candidate):
                    self._invited.add(candidate.link.key)
                    self._graph.add_pin(requirement.name, candidate.version)
                    return True
        return False

    def withdraw_unused(self, solution: Solution) -> bool:
        """Rule out what a solution holds at the invitation of a release that it does not. Return whether it did."""
        named: set[str] = set()
        for choice in solution.values():
            named.update(need.name for need in choice.needs if need.url or need.pin)
        keys = {choice.candidate.link.key for name, choice in solution.items() if name not in named}
        unused = keys & self._invited
        self._uninvited |= unused
        return bool(unused)
