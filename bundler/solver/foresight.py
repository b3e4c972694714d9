"""Fetches, in the background, the pages and metadata that the search will probably ask for."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice

from bundler.request.want import Want
from bundler.solver.candidates import Candidate, Rejection
from bundler.solver.facts import Facts
from bundler.solver.finder import is_source_url
from bundler.solver.listing import Listing
from bundler.solver.release_sets import ReleaseSet


class Foresight:
    """A guess builds nothing and downloads nothing large. If it fails, whoever needs the answer meets the failure."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._stopped = False
        self._wants: set[tuple[str, str, frozenset[str]]] = set()
        self._explored: set[tuple[Candidate, str]] = set()
        self._read: set[Candidate] = set()

    def stop(self) -> None:
        self._stopped = True
        self._facts.finder.prefetcher.drop_guesses()

    def _soon(self, guess: Callable[[], object]) -> None:
        if not self._stopped:
            self._facts.finder.prefetcher.soon(guess)

    def expect_wants(self, wants: Iterable[Want]) -> None:
        """The best release for each, and all that it needs in turn."""
        for want in wants:
            key = (want.name, str(want.specifier), want.extras)
            if key not in self._wants:
                self._wants.add(key)
                self._soon(partial(self._explore_want, want))

    def expect_choice(self, listing: Listing, extra: str, allowed: ReleaseSet) -> None:
        """The search has narrowed a package down, and will soon choose among these."""
        self._soon(partial(self._explore_best, listing, allowed, [extra]))

    def expect_walk(self, listing: Listing, releases: ReleaseSet, count: int) -> None:
        """The search is going down these releases, and may well try this many more."""
        for candidate in islice(self._likely(listing, releases), count):
            if candidate not in self._read:
                self._read.add(candidate)
                self._soon(partial(self._facts.needs, candidate, guessing=True))

    def _explore_want(self, want: Want) -> None:
        standing = self._facts.standing(want.name)
        if want.url and want not in standing:
            return
        if any(map(is_source_url, standing)):
            return
        listing = self._facts.listing(want.name)
        self._explore_best(listing, listing.meeting_all([want, *standing]), want.extras or [""])

    def _explore_best(self, listing: Listing, allowed: ReleaseSet, extras: Iterable[str]) -> None:
        candidate = next(iter(self._likely(listing, allowed)), None)
        if not candidate:
            return
        for extra in extras:
            if (candidate, extra) not in self._explored:
                self._explored.add((candidate, extra))
                needs = self._facts.needs(candidate, extra, guessing=True)
                if not isinstance(needs, Rejection):
                    self.expect_wants(needs)

    def _likely(self, listing: Listing, releases: ReleaseSet) -> Iterable[Candidate]:
        last_resort = []
        for _, candidate in listing.candidates(releases):
            if candidate.is_source:
                return
            if self._facts.reluctance(candidate):
                last_resort.append(candidate)
            else:
                yield candidate
        yield from last_resort
