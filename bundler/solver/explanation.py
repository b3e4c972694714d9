"""Words a failure: why a package has no suitable release, and the chain from the user's requirements to the conflict.

A proof covers every release that was tried, often thousands. The chain follows only the best release of each package,
and counts the others.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import islice

from bundler.request.requirement import Requirement
from bundler.solver.candidates import Candidate, Cause, Rejection
from bundler.solver.dependency_graph import DependencyGraph
from bundler.solver.project_releases import UNLISTED, ProjectReleases
from bundler.solver.proof import Node, Proof
from bundler.solver.release_sets import ReleaseSet
from bundler.system import text

BUILD_HINT = "--build-sdists builds it here, which runs its code"
WHERE_HINT = "check the spelling, or say where it is with --extra-index-url or --find-links"

# Releases that were never meant for this request. They are named only when there is no better reason.
MINOR_CAUSES = (Cause.PYTHON, Cause.YANKED, Cause.DATE, Cause.PRE_RELEASE)
_OFFERED = 6


def why_unavailable(
    graph: DependencyGraph, requirements: Sequence[Requirement], known: Mapping[int, Rejection] | None = None
) -> Rejection:
    """The reason here is a whole sentence. *known* are rejections, by position, beyond those that a page tells."""
    name = requirements[0].name
    project = graph.project(name)
    if any(requirement.url for requirement in (*requirements, *graph.requested(name))) and not known:
        return Rejection(f"the {name} that a URL gives does not meet the other requirements", Cause.CONFLICT)
    if project.everything.is_empty:
        return Rejection(f"{name} is not on {graph.finder.indexes.describe(name)}", Cause.ABSENT)

    rejections = []
    for position in project.best_first(project.meeting_all(requirements)):
        rejection = (known or {}).get(position) or project.lookup(position)
        if isinstance(rejection, Rejection):
            rejections.append(Rejection(f"{name} {project.version(position)}: {rejection.reason}", rejection.cause))
            if rejection.cause not in MINOR_CAUSES:
                return rejections[-1]
    if rejections:
        return rejections[0]

    candidates = (candidate for _, candidate in project.candidates(project.everything))
    finals = (candidate for candidate in candidates if not graph.why_last_resort(candidate))
    offered = ", ".join(str(candidate.version) for candidate in islice(finals, _OFFERED))
    where = graph.finder.indexes.describe(name)
    if not offered:
        return Rejection(f"{where} has no such release of {name}, and no other that suits this target", Cause.ABSENT)
    return Rejection(f"the newest of {name} for this target on {where}: {offered}", Cause.CONFLICT)


def fault_of_line(graph: DependencyGraph, requirement: Requirement) -> Rejection | None:
    """What is wrong with one of the user's own requirements, whatever the others say."""
    project = graph.project(requirement.name)
    if project.is_partial or not project.with_index or project.has_candidate(project.meeting(requirement)):
        return None
    return why_unavailable(graph, [requirement])


_LONGEST = 16  # lines


class Explanation:
    def __init__(self, graph: DependencyGraph, proof: Proof) -> None:
        self._graph = graph
        self._proof = proof
        self._lines: dict[str, None] = {}
        self._followed: set[tuple[Candidate, frozenset[str]]] = set()
        self.dead_ends: dict[str, Rejection | None] = {}  # with None, its releases are only disagreed about

        for requirement in graph.roots:
            if requirement in proof.requirements:
                if requirement.origin:
                    self._add_line(f"{requirement.origin} asks for {requirement}")
                self._follow(requirement)

    @property
    def lines(self) -> list[str]:
        return text.some_lines(list(self._lines), _LONGEST, "step")

    @property
    def causes(self) -> set[Cause]:
        return {rejection.cause for rejection in self.dead_ends.values() if rejection}

    def _add_line(self, line: str) -> None:
        self._lines.setdefault(line)

    def _follow(self, requirement: Requirement) -> None:
        project = self._graph.project(requirement.name)
        requested = [other for other in self._proof.requirements if other.name == requirement.name]
        allowed = project.meeting_all([requirement, *requested])
        uncapped = allowed - self._capped(project)
        failing = uncapped & self._failing_later(requirement)

        best = self._graph.best(project, failing)
        if best:
            self._explain_newer_rejected(project, uncapped, best)
            self._follow_release(best, requirement.extras)
            if others := len(list(failing)) - 1:
                self._add_line(f"{text.plural(others, 'older release')} of {requirement.name} did no better")
        else:
            self._explain_dead_end(requirement, project, uncapped)
        self._explain_limits(project, requested, allowed)

    def _capped(self, project: ProjectReleases) -> ReleaseSet:
        caps = [cap.requirement for cap in self._proof.caps if cap.requirement.name == project.name]
        return project.everything - project.meeting_all(caps)

    def _needs_in_proof(self, name: str, extras: frozenset[str]) -> list[tuple[str, str, ReleaseSet]]:
        """Each is an extra, a package that it needs, and the releases that need it."""
        # One extra can stand for others, so with any extra they all count.
        nodes = [node for node in self._proof.needs if node.name == name and (extras or node == Node(name))]
        needs = []
        for node in sorted(nodes):
            needs += [(node.extra, *need) for need in self._proof.needs[node].items() if need[0] != name]
        return needs

    def _failing_later(self, requirement: Requirement) -> ReleaseSet:
        """The releases that are ruled out by what they need."""
        failing = ReleaseSet.empty()
        for _, _, releases in self._needs_in_proof(requirement.name, requirement.extras):
            failing |= releases
        return failing

    def _follow_release(self, release: tuple[int, Candidate], extras: frozenset[str]) -> None:
        position, candidate = release
        if (candidate, extras) in self._followed:
            return
        self._followed.add((candidate, extras))
        for extra, needed, releases in self._needs_in_proof(candidate.name, extras):
            needs = self._graph.needs(candidate, extra) if position in releases else ()
            for requirement in () if isinstance(needs, Rejection) else needs:
                if requirement.name == needed:
                    with_extra = f"{candidate.name}[{extra}] {candidate.version}"
                    self._add_line(f"{with_extra if extra else candidate} needs {requirement}")
                    self._follow(requirement)

    def _explain_newer_rejected(
        self, project: ProjectReleases, allowed: ReleaseSet, best: tuple[int, Candidate]
    ) -> None:
        rejections = self._proof.rejections.get(project.name, {})
        for position in project.best_first(allowed):
            if position == best[0]:
                return
            rejection = rejections.get(position)
            if rejection and rejection.cause not in (*MINOR_CAUSES, Cause.RULES):
                self._add_line(f"{project.name} {project.version(position)}: {rejection.reason}")
                return

    def _explain_dead_end(self, requirement: Requirement, project: ProjectReleases, allowed: ReleaseSet) -> None:
        rejections = self._proof.rejections.get(requirement.name, {})
        nothing_meets = project.meeting_all([requirement]).is_empty
        all_rejected = all(position in rejections for position in allowed)
        if nothing_meets or (all_rejected and not allowed.is_empty):
            known = {position: rejection for position, rejection in rejections.items() if position != UNLISTED}
            requirements = [requirement] if nothing_meets else [requirement, *self._graph.requested(requirement.name)]
            rejection = why_unavailable(self._graph, requirements, known)
            self.dead_ends[requirement.name] = rejection
            self._add_line(rejection.reason)
        else:
            self.dead_ends.setdefault(requirement.name, None)

    def _explain_limits(self, project: ProjectReleases, requested: list[Requirement], allowed: ReleaseSet) -> None:
        for requirement in requested:
            if requirement not in self._graph.roots:
                self._add_line(f"{requirement.origin} allows only {requirement}")
        for cap in self._proof.caps:
            if cap.requirement.name == project.name and not allowed.is_subset(project.meeting(cap.requirement)):
                self._add_line(f"{cap.requirement} is needed, because {cap.reason}")
                return
