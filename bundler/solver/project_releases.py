"""One project's releases, each with the position by which the search and a `ReleaseSet` refer to it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence

from packaging.version import Version

from bundler.request.requirement import Requirement, hashes_of
from bundler.solver.candidates import Candidate, Cause, Rejection
from bundler.solver.finder import Finder
from bundler.solver.release_sets import ReleaseSet, SortedVersions
from bundler.solver.rules import covers

# The position of any release that is not listed. A requirement that nothing meets asks for this one.
UNLISTED = 0


class ProjectReleases:
    """After UNLISTED come the candidates that were handed in, and then the index's releases, newest first."""

    def __init__(
        self,
        name: str,
        finder: Finder,
        requested: Sequence[Requirement],
        given: Sequence[Candidate],
        *,
        with_index: bool,
        pinned: Collection[Version] = (),
    ) -> None:
        """*requested* is what the user says of the package. *pinned* are the versions that other packages pin."""
        self.name = name
        self.with_index = with_index
        self._finder = finder
        self._given = given
        self._pinned = pinned
        self._user_pins = any(requirement.pin for requirement in requested)
        self._hashes = hashes_of(requested)

        indexed = list(finder.releases(name)) if with_index else []
        self._versions = [*(candidate.version for candidate in given), *indexed]
        self._sorted = SortedVersions(indexed)
        self._first_indexed = 1 + len(given)
        self.everything = ReleaseSet((1 << (1 + len(self._versions))) - 2)
        self.indexed = self.everything - ReleaseSet.of(range(self._first_indexed))

        preferred = finder.rules.preferred_versions(name)
        self._first_choices = ReleaseSet.of(position for position, given in enumerate(given, 1) if given.kept)
        if preferred:
            positions = (position for position in self.indexed if self.version(position).public in preferred)
            self._first_choices |= ReleaseSet.of(positions)
        self._meeting: dict[tuple[str | None, str], ReleaseSet] = {}
        self._covered: dict[str, ReleaseSet] = {}
        self._lookups: dict[int, Candidate | Rejection] = {}

    def version(self, position: int) -> Version:
        return self._versions[position - 1]

    def best_first(self, releases: ReleaseSet) -> Iterator[int]:
        yield from releases & self._first_choices
        yield from (releases & self.everything) - self._first_choices

    def meeting(self, requirement: Requirement) -> ReleaseSet:
        """Never empty."""
        key = (requirement.url, str(requirement.specifier))
        if key not in self._meeting:
            releases = self._find_meeting(requirement)
            if releases.is_empty or self.is_partial:
                releases |= ReleaseSet.singleton(UNLISTED)
            self._meeting[key] = releases
        return self._meeting[key]

    def meeting_all(self, requirements: Iterable[Requirement]) -> ReleaseSet:
        releases = self.everything
        for requirement in requirements:
            releases &= self.meeting(requirement)
        return releases

    def _find_meeting(self, requirement: Requirement) -> ReleaseSet:
        given = enumerate(self._given, 1)
        if requirement.url:
            return ReleaseSet.of(position for position, candidate in given if self._is_at(requirement, candidate))
        bits = self.indexed.bits
        for specifier in requirement.specifier:
            bits &= self._sorted.meeting(specifier) << self._first_indexed
        allowed = (position for position, candidate in given if requirement.allows(candidate.version))
        return ReleaseSet(bits) | ReleaseSet.of(allowed)

    def _is_at(self, requirement: Requirement, candidate: Candidate) -> bool:
        return bool(candidate.url) and self._finder.direct(requirement).link.key == candidate.link.key

    def covered_by(self, requirement: Requirement) -> ReleaseSet:
        """As a cap's `beside` or a floor counts."""
        key = str(requirement.specifier)
        if key not in self._covered:
            covered = (position for position in self.everything if covers(requirement, self.version(position)))
            self._covered[key] = ReleaseSet.of(covered)
        return self._covered[key]

    @property
    def is_partial(self) -> bool:
        """Whether it has only the base bundle's release so far, and the index may have others."""
        return not self.with_index and all(each.kept and not each.is_irreplaceable for each in self._given)

    def lookup(self, position: int) -> Candidate | Rejection:
        """The release's candidate, or why its entry on the index's page rules it out."""
        if position not in self._lookups:
            self._lookups[position] = self._look_up(position)
        return self._lookups[position]

    def lookup_pinned(self, position: int) -> Candidate | Rejection:
        """As `lookup`, if the release were pinned."""
        return self._finder.candidate(self.name, self.version(position), self._hashes, pinned=True)

    def _look_up(self, position: int) -> Candidate | Rejection:
        if position >= self._first_indexed:
            version = self.version(position)
            pinned = self._user_pins or version in self._pinned
            return self._finder.candidate(self.name, version, self._hashes, pinned=pinned)
        candidate = self._given[position - 1]
        link = candidate.link
        if candidate.kept and link.unproved(self._hashes):
            return Rejection("the base bundle's file has a hash that no --hash allows", Cause.HASH)
        return candidate

    def candidates(self, releases: ReleaseSet) -> Iterator[tuple[int, Candidate]]:
        """Those that the index's page does not rule out, best first."""
        for position in self.best_first(releases):
            candidate = self.lookup(position)
            if isinstance(candidate, Candidate):
                yield position, candidate

    def has_candidate(self, releases: ReleaseSet) -> bool:
        return next(self.candidates(releases), None) is not None
