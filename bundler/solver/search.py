"""One run of PubGrub. nab-resolver propagates, learns and backtracks; this tells it the facts and picks the releases.

Every clause given to it holds whatever else is chosen, so a failure is a proof. The exceptions are the last resorts,
which count as rejected until the caller allows them.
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

from bundler.request.want import Want
from bundler.solver.candidates import BuildError, Candidate, Cause, Rejection
from bundler.solver.effort import Effort
from bundler.solver.facts import Facts, Needs
from bundler.solver.foresight import Foresight
from bundler.solver.leeway import Leeway, StartAgain
from bundler.solver.listing import UNLISTED, Listing
from bundler.solver.order import Order
from bundler.solver.proof import Clause, Floor, Node, Proof, Rejected
from bundler.solver.release_sets import ReleaseSet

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


def _never(fact: object, *choices: tuple[Node, ReleaseSet]) -> Clause:
    """Because of *fact*, these choices cannot all be made."""
    terms = [Term(node, releases) for node, releases in choices]
    return Clause(terms, IncompatibilityCause.NO_VERSIONS, origin=fact)


def _nodes(want: Want) -> list[Node]:
    return [Node(want.name), *(Node(want.name, extra) for extra in sorted(want.extras))]


class Search(BaseProvider[Node, int], ResolverObserver[Node, int]):
    def __init__(self, facts: Facts, leeway: Leeway, foresight: Foresight, effort: Effort) -> None:
        self._facts = facts
        self._leeway = leeway
        self._foresight = foresight
        self._effort = effort
        self._order = Order()
        self._resolver: Resolver[Node, int] = Resolver(self, self, max_iterations=sys.maxsize, range_type=ReleaseSet)
        self._clauses: list[Clause] = []
        self._met: set[str] = set()
        self._floors_stated: set[Candidate] = set()
        self._expected: dict[Node, ReleaseSet] = {}
        self._swept: dict[Node, ReleaseSet] = {}
        self._dependencies: dict[tuple[Node, int], dict[Node, ReleaseSet]] = {}
        self._decided_at: dict[int, str] = {}
        self._askers: dict[str, str] = {}

    def run(self, roots: Sequence[Want]) -> dict[Node, Candidate] | Proof:
        """Raises StartAgain if it learns something that its clauses so far contradict."""
        self._order.notice(roots)
        self._order.notice_pins(roots)
        self._askers = {want.name: f"{want.origin or 'the request'} asks for {want}" for want in reversed(roots)}
        requirements = [
            RootRequirement[Node, int](node, self._facts.listing(want.name).meeting(want), want)
            for want in roots
            for node in _nodes(want)
        ]
        try:
            positions = self._resolver.resolve(requirements)
        except ResolutionTerminatedError:
            raise
        except ResolutionError as error:
            assert error.incompatibility, "only a search that was cut short lacks a proof"
            return Proof.of(error.incompatibility)
        return {node: self._candidate(node, position) for node, position in positions.items()}

    def _candidate(self, node: Node, position: int) -> Candidate:
        candidate = self._facts.listing(node.name).lookup(position)
        assert isinstance(candidate, Candidate), "only candidates are chosen"
        return candidate

    def _remaining(self, name: str) -> ReleaseSet | None:
        """What the choices so far leave of a package, if they touch it at all."""
        return cast("ReleaseSet | None", self._resolver.solution.get(Node(name)))

    # Choosing a release

    def choose_version(self, package: Node, version_range: RangeProtocol[int]) -> int | None:
        """With ``None``, the clauses that were queued say why, and nab-resolver asks again once it has applied them."""
        allowed = cast(ReleaseSet, version_range)
        listing = self._facts.listing(package.name)
        if package.name not in self._met:
            self._met.add(package.name)
            self._clauses += self._limits(listing)
            if self._clauses:
                return None

        walk = _Walk(package)
        remaining = self._remaining(package.name)
        if package.extra and remaining is not None and not allowed.is_subset(remaining):
            walk.block(allowed - remaining, package.name, allowed - remaining)
            position = None
        else:
            position = self._walk_down(walk, listing, allowed)
        if position is None and walk.blocked and not self._order.culprits:
            self._sweep(walk, listing, allowed)
        self._clauses += walk.clauses()
        return position

    def _limits(self, listing: Listing) -> Iterator[Clause]:
        node = Node(listing.name)
        for want in self._facts.standing(listing.name):
            beyond = listing.everything - listing.meeting(want)
            if want in self._facts.problem.constraints and not beyond.is_empty:
                yield _never(want, (node, beyond))
        for cap in self._facts.caps(listing.name):
            beyond = listing.everything - listing.meeting(cap.want)
            if beyond.is_empty:
                continue
            beside = [(Node(want.name), self._facts.listing(want.name).covered_by(want)) for want in cap.beside]
            if not any(releases.is_empty for _, releases in beside):
                yield _never(cap, (node, beyond), *beside)

    def _walk_down(self, walk: _Walk, listing: Listing, allowed: ReleaseSet) -> int | None:
        """The best release that agrees with the choices so far."""
        for position, candidate in self._leeway.in_order(listing, allowed, walk.rejected):
            if tried := self._effort.count(candidate):
                later = listing.meeting_all(self._facts.standing(listing.name)) if tried >= _LONG_WALK else allowed
                self._read_ahead(listing, later, position, tried)
            needs = self._needs(walk.node, candidate)
            if isinstance(needs, Rejection):
                walk.rejected[position] = needs
            elif blocker := self._block(walk, position, needs):
                self._record_loss(listing.name, self._culprit(blocker), blocker.name)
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
            if listing.is_partial:
                self._facts.add_index(listing.name)
                raise StartAgain
            walk.rejected[UNLISTED] = _NO_SUCH_RELEASE
        return None

    def _read_ahead(self, listing: Listing, releases: ReleaseSet, position: int, tried: int) -> None:
        if tried < _LONG_WALK or tried % _LONG_WALK == 0:
            older = releases - ReleaseSet((2 << position) - 1)
            self._foresight.expect_walk(listing, older, min(2 * tried, _LONGEST_STRIDE))

    def _needs(self, node: Node, candidate: Candidate) -> Needs | Rejection:
        try:
            return self._facts.needs(candidate, node.extra)
        except BuildError as error:
            raise BuildError(error.what, *error.why, self._askers[node.name], hint=error.hint) from error

    def _accept(self, needs: Needs) -> Rejection | None:
        self._foresight.expect_wants(needs)
        return self._leeway.invite(needs)

    def _block(self, walk: _Walk, position: int, needs: Needs) -> Want | None:
        """Rule a release out if one of its needs can no longer be met, and return that need."""
        blockers = []
        for want in needs:
            remaining = self._remaining(want.name)
            if remaining is not None and want.name != walk.node.name and not want.url:
                accepted = self._facts.listing(want.name).meeting(want)
                if accepted.is_disjoint(remaining):
                    blockers.append((self._ruled_out_at(want).decision_level, want, accepted))
        if not blockers:
            return None
        # The reason that arose first stays true for longest.
        _, want, accepted = min(blockers, key=lambda blocker: blocker[0])
        # The clause outlives the choices that it is about, and may then bring the package in by itself.
        self._notice(self._candidate(walk.node, position), [want])
        walk.block(ReleaseSet.singleton(position), want.name, accepted)
        return want

    def _ruled_out_at(self, want: Want) -> Any:
        """The step of the search since which a requirement cannot be met."""
        accepted = self._facts.listing(want.name).meeting(want)
        return self._resolver.solution.satisfier(Term(Node(want.name), accepted, positive=False))

    def _culprit(self, blocker: Want) -> str | None:
        """The package whose choice stands in a requirement's way. There is none if the request itself does."""
        step = self._ruled_out_at(blocker)
        if step.is_decision:
            return blocker.name
        return self._decided_at.get(step.decision_level) if len(step.cause.terms) > 1 else None

    def _sweep(self, walk: _Walk, listing: Listing, allowed: ReleaseSet) -> None:
        """Rule out older releases for the same reasons, before they are asked for.

        Where each release of a parent wants the matching release of this package, as boto3 does of botocore, the parent
        can then skip many at once, in place of one conflict for each.
        """
        tried = self._effort.tried(listing.name)
        if tried < _LONG_WALK:
            return
        swept = self._swept.get(walk.node, ReleaseSet.empty()) | allowed
        older = listing.indexed - ReleaseSet((1 << allowed.bits.bit_length()) - 1) - swept
        stride = min(tried, _LONGEST_STRIDE)
        self._foresight.expect_walk(listing, older, 2 * stride)
        for position, candidate in islice(listing.candidates(older), stride):
            if candidate.is_source:
                break
            if self._facts.reluctance(candidate):
                continue
            self._effort.count(candidate)
            needs = self._facts.needs(candidate, walk.node.extra)
            if isinstance(needs, Rejection) or not self._block(walk, position, needs):
                break
            swept |= ReleaseSet.singleton(position)
        self._swept[walk.node] = swept

    def _new_floors(self, node: Node, position: int, candidate: Candidate) -> list[Clause]:
        if candidate in self._floors_stated or self._leeway.allows(node.name, Cause.FLOOR):
            return []
        self._floors_stated.add(candidate)
        clauses = []
        for want in self._facts.floors(candidate):
            listing = self._facts.listing(want.name)
            below = listing.everything - listing.covered_by(want)
            release = (Node(node.name), ReleaseSet.singleton(position))
            if not below.is_empty:
                clauses.append(_never(Floor(candidate, want), release, (Node(want.name), below)))
        return clauses

    def _record_loss(self, loser: str, culprit: str | None, subject: str | None) -> None:
        self._order.record_loss(loser, culprit)
        self._effort.record_dispute(loser, subject)

    # What else nab-resolver asks

    def get_dependencies(self, package: Node, version: int) -> Mapping[Node, ReleaseSet]:
        if (package, version) not in self._dependencies:
            candidate = self._candidate(package, version)
            needs = self._facts.needs(candidate, package.extra)
            assert not isinstance(needs, Rejection), "a rejected release is never chosen"
            self._notice(candidate, needs)
            self._dependencies[package, version] = self._as_dependencies(package, version, needs)
        return self._dependencies[package, version]

    def _notice(self, asker: Candidate, needs: Sequence[Want]) -> None:
        self._order.notice(needs)
        for want in needs:
            if want.name not in self._askers:
                self._askers[want.name] = f"{asker} needs {want}"

    def _as_dependencies(self, node: Node, position: int, needs: Iterable[Want]) -> dict[Node, ReleaseSet]:
        same_release = ReleaseSet.singleton(position)
        dependencies = {Node(node.name): same_release}
        for want in needs:
            accepted = same_release if want.name == node.name else self._facts.listing(want.name).meeting(want)
            for needed in _nodes(want):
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
            self._foresight.expect_choice(self._facts.listing(package.name), package.extra, allowed)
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
        return self._facts.listing(package.name).has_candidate(cast(ReleaseSet, version_range))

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
