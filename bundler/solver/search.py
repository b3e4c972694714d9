"""Runs PubGrub. nab-resolver propagates, learns and backtracks; `Search` gives it the clauses and picks the releases.

Every clause given to it holds whatever else is chosen, so a failure is a proof. The exceptions are the last resorts,
which count as rejected until `attempt` allows them and searches again.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, cast

from nab_resolver.errors import ResolutionError, ResolutionTerminatedError
from nab_resolver.resolver import BaseProvider, Resolver, ResolverObserver
from nab_resolver.types import IncompatibilityCause, RangeProtocol, RootRequirement, Term

from bundler.request.requirement import Requirement
from bundler.solver.candidates import BuildError, Candidate, Cause, Rejection
from bundler.solver.dependency_graph import DependencyGraph, Needs
from bundler.solver.last_resorts import LastResorts, StartAgain
from bundler.solver.order import DecisionOrder
from bundler.solver.prefetch import MetadataPrefetcher
from bundler.solver.problem import Choice, Solution
from bundler.solver.progress import SearchProgress
from bundler.solver.project_releases import UNLISTED, ProjectReleases
from bundler.solver.proof import Clause, Floor, Node, Proof, Rejected
from bundler.solver.release_sets import ReleaseSet


def attempt(graph: DependencyGraph, limit: int | None = None, *, widen: bool = True) -> Solution | Proof:
    """With a *limit*, raises TooCostlyError on passing over that many releases. Without, it never gives up.

    Without *widen*, it fails rather than compile source or take a release below its floor.
    """
    prefetcher = MetadataPrefetcher(graph)
    prefetcher.expect_requirements(graph.roots)
    last_resorts = LastResorts(graph)
    progress = SearchProgress(graph.finder.listener, limit)
    try:
        roots = [root for root in graph.roots if root not in graph.problem.optional or graph.is_available(root.name)]
        # Each further round follows a change to the last resorts, which is never undone, so the rounds come to an end.
        while True:
            try:
                outcome = Search(graph, last_resorts, prefetcher, progress).run(roots)
            except StartAgain:
                continue
            if isinstance(outcome, Proof):
                if not (widen and last_resorts.widen(outcome)):
                    return outcome
            else:
                solution = _solution(graph, outcome)
                if not last_resorts.withdraw_unused(solution):
                    return solution
    finally:
        prefetcher.stop()


def _solution(graph: DependencyGraph, chosen: Mapping[Node, Candidate]) -> Solution:
    extras: dict[str, list[str]] = {}
    for node in sorted(chosen):
        extras.setdefault(node.name, []).append(node.extra)

    solution = {}
    for name, its_extras in extras.items():
        candidate = chosen[Node(name)]
        needs = {}
        for extra in its_extras:
            requirements = graph.needs(candidate, extra)
            assert not isinstance(requirements, Rejection), "a rejected release is never chosen"
            needs.update({str(requirement): requirement for requirement in requirements if requirement.name != name})
        solution[name] = Choice(candidate, frozenset(filter(None, its_extras)), tuple(needs.values()))
    return solution


_LONGEST_STRIDE = 96  # how many releases of one package are read ahead of need
_LONG_WALK = 8
_NO_SUCH_RELEASE = Rejection("there is no such release", Cause.ABSENT)


@dataclass
class _Walk:
    """What one pass down a node's releases has ruled out."""

    node: Node
    rejected: dict[int, Rejection] = field(default_factory=dict)
    # By package: the releases that need what it can no longer give, and all that they would accept of it.
    blocked: dict[str, tuple[ReleaseSet, ReleaseSet]] = field(default_factory=dict)

    def block(self, releases: ReleaseSet, needed: str, accepted: ReleaseSet) -> None:
        earlier, accepted_earlier = self.blocked.get(needed, (ReleaseSet.empty(), ReleaseSet.empty()))
        self.blocked[needed] = (earlier | releases, accepted_earlier | accepted)

    def clauses(self) -> Iterator[Clause]:
        """One for each reason, however many releases share it. A clause for each would make a long walk quadratic."""
        if self.rejected:
            yield _never(Rejected(self.node.name, self.rejected), (self.node, ReleaseSet.of(self.rejected)))
        for needed, (releases, accepted) in self.blocked.items():
            terms = [Term(self.node, releases), Term(Node(needed), accepted, positive=False)]
            yield Clause(terms, IncompatibilityCause.DEPENDENCY)


def _never(origin: object, *choices: tuple[Node, ReleaseSet]) -> Clause:
    """Because of *origin*, these choices cannot all be made."""
    terms = [Term(node, releases) for node, releases in choices]
    return Clause(terms, IncompatibilityCause.NO_VERSIONS, origin=origin)


def _nodes(requirement: Requirement) -> list[Node]:
    return [Node(requirement.name), *(Node(requirement.name, extra) for extra in sorted(requirement.extras))]


class Search(BaseProvider[Node, int], ResolverObserver[Node, int]):
    def __init__(
        self,
        graph: DependencyGraph,
        last_resorts: LastResorts,
        prefetcher: MetadataPrefetcher,
        progress: SearchProgress,
    ) -> None:
        self._graph = graph
        self._last_resorts = last_resorts
        self._prefetcher = prefetcher
        self._progress = progress
        self._order = DecisionOrder()
        self._resolver: Resolver[Node, int] = Resolver(self, self, max_iterations=sys.maxsize, range_type=ReleaseSet)
        self._clauses: list[Clause] = []
        self._met: set[str] = set()
        self._floors_stated: set[Candidate] = set()
        self._expected: dict[Node, ReleaseSet] = {}
        self._swept: dict[Node, ReleaseSet] = {}
        self._dependencies: dict[tuple[Node, int], dict[Node, ReleaseSet]] = {}
        self._decided_at: dict[int, str] = {}
        self._askers: dict[str, str] = {}

    def run(self, roots: Sequence[Requirement]) -> dict[Node, Candidate] | Proof:
        """Raises StartAgain if it learns something that its clauses so far contradict."""
        self._order.notice(roots)
        self._order.notice_pins(roots)
        requirements: list[RootRequirement[Node, int]] = []
        for root in roots:
            self._askers.setdefault(root.name, f"{root.origin or 'the request'} asks for {root}")
            requirements += [RootRequirement(node, self._graph.meeting(root), root) for node in _nodes(root)]
        try:
            positions = self._resolver.resolve(requirements)
        except ResolutionTerminatedError:
            raise
        except ResolutionError as error:
            assert error.incompatibility, "only a search that was cut short lacks a proof"
            return Proof.of(error.incompatibility)
        return {node: self._candidate(node, position) for node, position in positions.items()}

    def _candidate(self, node: Node, position: int) -> Candidate:
        candidate = self._graph.project(node.name).lookup(position)
        assert isinstance(candidate, Candidate), "only candidates are chosen"
        return candidate

    def _remaining(self, name: str) -> ReleaseSet | None:
        """What the choices so far leave of a package, if they touch it at all."""
        return cast("ReleaseSet | None", self._resolver.solution.get(Node(name)))

    # Choosing a release

    def choose_version(self, package: Node, version_range: RangeProtocol[int]) -> int | None:
        """With ``None``, the clauses that were queued say why, and nab-resolver asks again once it has applied them."""
        allowed = cast(ReleaseSet, version_range)
        project = self._graph.project(package.name)
        if package.name not in self._met:
            self._met.add(package.name)
            self._clauses += self._limits(project)
            if self._clauses:
                return None

        walk = _Walk(package)
        remaining = self._remaining(package.name)
        if package.extra and remaining is not None and not allowed.is_subset(remaining):
            walk.block(allowed - remaining, package.name, allowed - remaining)
            position = None
        else:
            position = self._walk_down(walk, project, allowed)
        if position is None and walk.blocked and not self._order.culprits:
            self._sweep(walk, project, allowed)
        self._clauses += walk.clauses()
        return position

    def _limits(self, project: ProjectReleases) -> Iterator[Clause]:
        node = Node(project.name)
        for requirement in self._graph.requested(project.name):
            beyond = project.everything - project.meeting(requirement)
            if requirement in self._graph.problem.constraints and not beyond.is_empty:
                yield _never(requirement, (node, beyond))
        for cap in self._graph.caps(project.name):
            beyond = project.everything - project.meeting(cap.requirement)
            if beyond.is_empty:
                continue
            beside = [(Node(other.name), self._graph.project(other.name).covered_by(other)) for other in cap.beside]
            if not any(releases.is_empty for _, releases in beside):
                yield _never(cap, (node, beyond), *beside)

    def _walk_down(self, walk: _Walk, project: ProjectReleases, allowed: ReleaseSet) -> int | None:
        """The best release that agrees with the choices so far."""
        for position, candidate in self._last_resorts.in_order(project, allowed, walk.rejected):
            if tried := self._progress.count(candidate):
                later = project.meeting_all(self._graph.requested(project.name)) if tried >= _LONG_WALK else allowed
                self._read_ahead(project, later, position, tried)
            needs = self._needs(walk.node, candidate)
            if isinstance(needs, Rejection):
                walk.rejected[position] = needs
            elif blocker := self._block(walk, position, needs):
                self._record_loss(project.name, self._culprit(blocker), blocker.name)
                if self._order.culprits:
                    return None
            elif rejection := self._accept(needs):
                walk.rejected[position] = rejection
            elif floors := self._new_floors(walk.node, position, candidate):
                self._clauses += floors
                return None
            else:
                return position

        if UNLISTED in allowed:
            if project.is_partial:
                self._graph.add_index(project.name)
                raise StartAgain
            walk.rejected[UNLISTED] = _NO_SUCH_RELEASE
        return None

    def _read_ahead(self, project: ProjectReleases, releases: ReleaseSet, position: int, tried: int) -> None:
        if tried < _LONG_WALK or tried % _LONG_WALK == 0:
            older = releases - ReleaseSet((2 << position) - 1)
            self._prefetcher.expect_walk(project, older, min(2 * tried, _LONGEST_STRIDE))

    def _needs(self, node: Node, candidate: Candidate) -> Needs | Rejection:
        try:
            return self._graph.needs(candidate, node.extra)
        except BuildError as error:
            raise BuildError(error.what, *error.why, self._askers[node.name], hint=error.hint) from error

    def _accept(self, needs: Needs) -> Rejection | None:
        self._prefetcher.expect_requirements(needs)
        return self._last_resorts.invite(needs)

    def _block(self, walk: _Walk, position: int, needs: Needs) -> Requirement | None:
        """Rule a release out if one of its needs can no longer be met, and return that need."""
        blockers = []
        for requirement in needs:
            remaining = self._remaining(requirement.name)
            if remaining is not None and requirement.name != walk.node.name and not requirement.url:
                accepted = self._graph.meeting(requirement)
                if accepted.is_disjoint(remaining):
                    blockers.append((self._ruled_out_at(requirement).decision_level, requirement, accepted))
        if not blockers:
            return None
        # The reason that arose first stays true for longest.
        _, requirement, accepted = min(blockers, key=lambda blocker: blocker[0])
        # The clause outlives the choices that it is about, and may then bring the package in by itself.
        self._notice(self._candidate(walk.node, position), [requirement])
        walk.block(ReleaseSet.singleton(position), requirement.name, accepted)
        return requirement

    def _ruled_out_at(self, requirement: Requirement) -> Any:
        """The step of the search since which a requirement cannot be met."""
        accepted = self._graph.meeting(requirement)
        return self._resolver.solution.satisfier(Term(Node(requirement.name), accepted, positive=False))

    def _culprit(self, blocker: Requirement) -> str | None:
        """The package whose choice stands in a requirement's way. There is none if the request itself does."""
        step = self._ruled_out_at(blocker)
        if step.is_decision:
            return blocker.name
        return self._decided_at.get(step.decision_level) if len(step.cause.terms) > 1 else None

    def _sweep(self, walk: _Walk, project: ProjectReleases, allowed: ReleaseSet) -> None:
        """Rule out older releases for the same reasons, before they are asked for.

        Where each release of a parent wants the matching release of this package, as boto3 does of botocore, the parent
        can then skip many at once, in place of one conflict for each.
        """
        tried = self._progress.tried(project.name)
        if tried < _LONG_WALK:
            return
        swept = self._swept.get(walk.node, ReleaseSet.empty()) | allowed
        older = project.indexed - ReleaseSet((1 << allowed.bits.bit_length()) - 1) - swept
        stride = min(tried, _LONGEST_STRIDE)
        self._prefetcher.expect_walk(project, older, 2 * stride)
        for position, candidate in islice(project.candidates(older), stride):
            if candidate.is_source:
                break
            if self._graph.why_last_resort(candidate):
                continue
            self._progress.count(candidate)
            needs = self._graph.needs(candidate, walk.node.extra)
            if isinstance(needs, Rejection) or not self._block(walk, position, needs):
                break
            swept |= ReleaseSet.singleton(position)
        self._swept[walk.node] = swept

    def _new_floors(self, node: Node, position: int, candidate: Candidate) -> list[Clause]:
        if candidate in self._floors_stated or self._last_resorts.allows(node.name, Cause.FLOOR):
            return []
        self._floors_stated.add(candidate)
        clauses = []
        for requirement in self._graph.floors(candidate):
            project = self._graph.project(requirement.name)
            below = project.everything - project.covered_by(requirement)
            release = (Node(node.name), ReleaseSet.singleton(position))
            if not below.is_empty:
                clauses.append(_never(Floor(candidate, requirement), release, (Node(requirement.name), below)))
        return clauses

    def _record_loss(self, loser: str, culprit: str | None, subject: str | None) -> None:
        self._order.record_loss(loser, culprit)
        self._progress.record_dispute(loser, subject)

    # What else nab-resolver asks

    def get_dependencies(self, package: Node, version: int) -> Mapping[Node, ReleaseSet]:
        if (package, version) not in self._dependencies:
            candidate = self._candidate(package, version)
            needs = self._graph.needs(candidate, package.extra)
            assert not isinstance(needs, Rejection), "a rejected release is never chosen"
            self._notice(candidate, needs)
            self._dependencies[package, version] = self._as_dependencies(package, version, needs)
        return self._dependencies[package, version]

    def _notice(self, asker: Candidate, needs: Sequence[Requirement]) -> None:
        self._order.notice(needs)
        for requirement in needs:
            if requirement.name not in self._askers:
                self._askers[requirement.name] = f"{asker} needs {requirement}"

    def _as_dependencies(self, node: Node, position: int, needs: Iterable[Requirement]) -> dict[Node, ReleaseSet]:
        same_release = ReleaseSet.singleton(position)
        dependencies = {Node(node.name): same_release}
        for requirement in needs:
            accepted = same_release if requirement.name == node.name else self._graph.meeting(requirement)
            for needed in _nodes(requirement):
                shared = dependencies.get(needed, accepted) & accepted
                dependencies[needed] = ReleaseSet.singleton(UNLISTED) if shared.is_empty else shared
        dependencies.pop(node, None)
        return dependencies

    def prioritize(
        self,
        package: Node,
        version_range: RangeProtocol[int],
        conflict_counts: Mapping[Node, int],
        culprit_counts: Mapping[Node, int] | None = None,
    ) -> tuple[object, ...]:
        allowed = cast(ReleaseSet, version_range)
        if self._expected.get(package) != allowed:
            self._expected[package] = allowed
            self._prefetcher.expect_choice(self._graph.project(package.name), package.extra, allowed)
        rank = self._order.rank(package.name, has_one_release=allowed.bits.bit_count() == 1)
        # An extra goes before its package, as it has all the same needs and more.
        return (*rank, not package.extra, package.extra)

    def consume_pending_clauses(self) -> list[Clause]:
        clauses, self._clauses = self._clauses, []
        return clauses

    def consume_force_backtrack_targets(self) -> list[Node]:
        culprits, self._order.culprits = self._order.culprits, []
        return [node for node in self._expected if node.name in culprits]

    def has_satisfying_version(self, package: Node, version_range: RangeProtocol[int]) -> bool:
        return self._graph.project(package.name).has_candidate(cast(ReleaseSet, version_range))

    def widen_decision(self, package: Node, version: int) -> None:
        return None

    # What nab-resolver tells

    def on_decision(self, package: Node, version: int, level: int) -> None:
        self._decided_at[level] = package.name

    def on_conflict_step(
        self,
        incompatibility: Clause,
        *,
        satisfier_package: Node,
        satisfier_is_decision: bool,
        satisfier_level: int,
        previous_level: int,
        can_backjump: bool,
    ) -> None:
        loser = self._decided_at.get(satisfier_level)
        if can_backjump and loser:
            culprit = self._decided_at.get(previous_level)
            self._record_loss(loser, culprit, culprit)
