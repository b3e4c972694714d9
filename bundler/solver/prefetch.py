"""Fetches, in the background, the pages and metadata that the search will probably ask for."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice

from bundler.request.requirement import Requirement
from bundler.solver.candidates import Candidate, Rejection
from bundler.solver.facts import Facts
from bundler.solver.finder import is_source_url
from bundler.solver.release_list import ReleaseList
from bundler.solver.release_sets import ReleaseSet


class MetadataPrefetcher:
    """A guess builds nothing and downloads nothing large. If it fails, whoever needs the answer meets the failure."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._stopped = False
        self._requirements: set[tuple[str, str, frozenset[str]]] = set()
        self._explored: set[tuple[Candidate, str]] = set()
        self._read: set[Candidate] = set()

    def stop(self) -> None:
        self._stopped = True
        self._facts.finder.prefetcher.drop_guesses()

    def _soon(self, guess: Callable[[], object]) -> None:
        if not self._stopped:
            self._facts.finder.prefetcher.soon(guess)

    def expect_requirements(self, requirements: Iterable[Requirement]) -> None:
        """The best release for each, and all that it needs in turn."""
        for requirement in requirements:
            key = (requirement.name, str(requirement.specifier), requirement.extras)
            if key not in self._requirements:
                self._requirements.add(key)
                self._soon(partial(self._explore_requirement, requirement))

    def expect_choice(self, listing: ReleaseList, extra: str, allowed: ReleaseSet) -> None:
        """The search has narrowed a package down, and will soon choose among these."""
        self._soon(partial(self._explore_best, listing, allowed, [extra]))

    def expect_walk(self, listing: ReleaseList, releases: ReleaseSet, count: int) -> None:
        """The search is going down these releases, and may well try this many more."""
        for candidate in islice(self._likely(listing, releases), count):
            if candidate not in self._read:
                self._read.add(candidate)
                self._soon(partial(self._facts.needs, candidate, guessing=True))

    def _explore_requirement(self, requirement: Requirement) -> None:
        standing = self._facts.standing(requirement.name)
        if requirement.url and requirement not in standing:
            return
        if any(map(is_source_url, standing)):
            return
        listing = self._facts.listing(requirement.name)
        self._explore_best(listing, listing.meeting_all([requirement, *standing]), requirement.extras or [""])

    def _explore_best(self, listing: ReleaseList, allowed: ReleaseSet, extras: Iterable[str]) -> None:
        candidate = next(iter(self._likely(listing, allowed)), None)
        if not candidate:
            return
        for extra in extras:
            if (candidate, extra) not in self._explored:
                self._explored.add((candidate, extra))
                needs = self._facts.needs(candidate, extra, guessing=True)
                if not isinstance(needs, Rejection):
                    self.expect_requirements(needs)

    def _likely(self, listing: ReleaseList, releases: ReleaseSet) -> Iterable[Candidate]:
        last_resort = []
        for _, candidate in listing.candidates(releases):
            if candidate.is_source:
                return
            if self._facts.reluctance(candidate):
                last_resort.append(candidate)
            else:
                yield candidate
        yield from last_resort
