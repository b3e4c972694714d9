"""Tells a proof as a short chain, from the user's own lines to the conflict.

A proof covers every release that was tried, often thousands. The chain follows only the best release of each package,
and counts the others.
"""

from __future__ import annotations

from bundler.request.requirement import Requirement
from bundler.solver.availability import BESIDE_THE_POINT, why_unavailable
from bundler.solver.candidates import Candidate, Cause, Rejection
from bundler.solver.facts import Facts
from bundler.solver.proof import Node, Proof
from bundler.solver.release_list import UNLISTED, ReleaseList
from bundler.solver.release_sets import ReleaseSet
from bundler.system import text

_LONGEST = 16  # lines


class Chain:
    def __init__(self, facts: Facts, proof: Proof) -> None:
        self._facts = facts
        self._proof = proof
        self._told: dict[str, None] = {}
        self._followed: set[tuple[Candidate, frozenset[str]]] = set()
        self.dead_ends: dict[str, Rejection | None] = {}  # with None, its releases are only disagreed about

        for requirement in facts.roots:
            if requirement in proof.requirements:
                if requirement.origin:
                    self._tell(f"{requirement.origin} asks for {requirement}")
                self._follow(requirement)

    @property
    def lines(self) -> list[str]:
        lines = list(self._told)
        if len(lines) <= _LONGEST:
            return lines
        return [*lines[:_LONGEST], f"and {text.plural(len(lines) - _LONGEST, 'more step')}"]

    @property
    def causes(self) -> set[Cause]:
        return {rejection.cause for rejection in self.dead_ends.values() if rejection}

    def _tell(self, line: str) -> None:
        self._told.setdefault(line)

    def _follow(self, requirement: Requirement) -> None:
        listing = self._facts.listing(requirement.name)
        standing = [other for other in self._proof.requirements if other.name == requirement.name]
        allowed = listing.meeting_all([requirement, *standing])
        uncapped = allowed - self._capped(listing)
        failing = uncapped & self._failing_later(requirement)

        best = self._facts.best(listing, failing)
        if best:
            self._tell_newer_rejected(listing, uncapped, best)
            self._follow_release(best, requirement.extras)
            if others := len(list(failing)) - 1:
                self._tell(f"{text.plural(others, 'older release')} of {requirement.name} did no better")
        else:
            self._tell_dead_end(requirement, listing, uncapped)
        self._tell_limits(listing, standing, allowed)

    def _capped(self, listing: ReleaseList) -> ReleaseSet:
        caps = [cap.requirement for cap in self._proof.caps if cap.requirement.name == listing.name]
        return listing.everything - listing.meeting_all(caps)

    def _needs_in_proof(self, name: str, extras: frozenset[str]) -> list[tuple[str, str, ReleaseSet]]:
        """Each is an extra, a package that it needs, and the releases that need it."""
        # One extra can stand for others, so with any extra they all count.
        nodes = [node for node in self._proof.needs if node.name == name and (extras or node == Node(name))]
        return [
            (node.extra, needed, releases)
            for node in sorted(nodes)
            for needed, releases in self._proof.needs[node].items()
            if needed != name
        ]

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
            needs = self._facts.needs(candidate, extra) if position in releases else ()
            for requirement in () if isinstance(needs, Rejection) else needs:
                if requirement.name == needed:
                    with_extra = f"{candidate.name}[{extra}] {candidate.version}"
                    self._tell(f"{with_extra if extra else candidate} needs {requirement}")
                    self._follow(requirement)

    def _tell_newer_rejected(self, listing: ReleaseList, allowed: ReleaseSet, best: tuple[int, Candidate]) -> None:
        rejections = self._proof.rejections.get(listing.name, {})
        for position in listing.best_first(allowed):
            if position == best[0]:
                return
            rejection = rejections.get(position)
            if rejection and rejection.cause not in (*BESIDE_THE_POINT, Cause.RULES):
                self._tell(f"{listing.name} {listing.version(position)}: {rejection.reason}")
                return

    def _tell_dead_end(self, requirement: Requirement, listing: ReleaseList, allowed: ReleaseSet) -> None:
        rejections = self._proof.rejections.get(requirement.name, {})
        nothing_meets = listing.meeting_all([requirement]).is_empty
        all_rejected = all(position in rejections for position in allowed)
        if nothing_meets or (all_rejected and not allowed.is_empty):
            known = {position: rejection for position, rejection in rejections.items() if position != UNLISTED}
            requirements = [requirement] if nothing_meets else [requirement, *self._facts.standing(requirement.name)]
            rejection = why_unavailable(self._facts, requirements, known)
            self.dead_ends[requirement.name] = rejection
            self._tell(rejection.reason)
        else:
            self.dead_ends.setdefault(requirement.name, None)

    def _tell_limits(self, listing: ReleaseList, standing: list[Requirement], allowed: ReleaseSet) -> None:
        for requirement in standing:
            if requirement not in self._facts.roots:
                self._tell(f"{requirement.origin} allows only {requirement}")
        for cap in self._proof.caps:
            if cap.requirement.name == listing.name and not allowed.is_subset(listing.meeting(cap.requirement)):
                self._tell(f"{cap.requirement} is needed, because {cap.reason}")
                return
