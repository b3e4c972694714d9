"""What is so for one problem: which releases there are, what each needs, and what speaks against it.

Answers are fetched on demand and remembered. They never depend on which thread asked first, so neither does the plan.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from packaging.requirements import InvalidRequirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from bundler.archive.wheel import Metadata
from bundler.request.requirement import Requirement
from bundler.solver.candidates import Candidate, Cause, Rejection
from bundler.solver.finder import Finder, python_allowed
from bundler.solver.problem import Problem, overridden
from bundler.solver.release_list import ReleaseList
from bundler.solver.release_sets import ReleaseSet
from bundler.solver.rules import Cap

Needs = tuple[Requirement, ...]


class Facts:
    def __init__(self, finder: Finder, problem: Problem, supposed_built: Collection[Candidate] = ()) -> None:
        """*supposed_built* is source that counts as a wheel with no needs, to learn whether building it would help."""
        self.finder = finder
        self.problem = problem
        self.roots = list(overridden(problem.roots, problem.overrides, finder.target))
        self._supposed_built = supposed_built
        self._standing: dict[str, list[Requirement]] = {}
        overrides = [
            requirement
            for requirement in problem.overrides
            if requirement.applies(finder.target) and requirement not in self.roots
        ]
        for requirement in (*self.roots, *problem.constraints, *overrides):
            self._standing.setdefault(requirement.name, []).append(requirement)
        self._listings: dict[str, ReleaseList] = {}
        self._needs: dict[tuple[Candidate, str], Needs | Rejection] = {}
        # The search adds to these three as it learns more of a package.
        self._index_needed: set[str] = set()
        self._at_urls: dict[str, list[Candidate]] = {}
        self._pinned: dict[str, set[Version]] = {}

    def standing(self, name: str) -> Sequence[Requirement]:
        """What the user says about a package."""
        return self._standing.get(name, ())

    # Releases

    def listing(self, name: str) -> ReleaseList:
        return self._listings.get(name) or self._listings.setdefault(name, self._list(name))

    def _list(self, name: str) -> ReleaseList:
        standing = self.standing(name)
        if at_urls := [self.finder.direct(requirement) for requirement in standing if requirement.url]:
            return ReleaseList(name, self.finder, standing, at_urls[:1], with_index=False)
        kept = self.problem.kept.get(name)
        given = [kept] if kept and all(requirement.allows(kept.version) for requirement in standing) else []
        with_index = not given or name in self._index_needed
        given += self._at_urls.get(name, ())
        given += [candidate for candidate in self._supposed_built if candidate.name == name]
        pinned = frozenset(self._pinned.get(name, ()))
        return ReleaseList(name, self.finder, standing, given, with_index=with_index, pinned=pinned)

    def add_index(self, name: str) -> None:
        """The base bundle's release will not do."""
        self._index_needed.add(name)
        self._listings[name] = self._list(name)

    def add_url(self, candidate: Candidate) -> None:
        """A package asks for this one by its URL."""
        self._at_urls.setdefault(candidate.name, []).append(candidate)
        self.add_index(candidate.name)

    def add_pin(self, name: str, version: Version) -> None:
        """A package pins this release, which is taken only when it is pinned."""
        self._pinned.setdefault(name, set()).add(version)
        self._listings[name] = self._list(name)

    def is_available(self, name: str) -> bool:
        """Whether some release suits both the target and what the user says."""
        listing = self.listing(name)
        return listing.has_candidate(listing.meeting_all(self.standing(name)))

    def takes_prereleases(self, name: str) -> bool:
        """Whether its pre-releases rank with the final ones."""
        asked = any(requirement.specifier.prereleases for requirement in self.standing(name))
        return asked or self.problem.prereleases or self.finder.rules.takes_prereleases(name)

    def reluctance(self, candidate: Candidate) -> Rejection | None:
        """Why a release that would do is only a last resort."""
        if candidate.url or candidate.kept:
            return None
        # Compiling here what others publish wheels of rarely suits the target, so an older wheel comes first.
        if candidate.is_source and self.finder.has_compiled_wheels(candidate):
            return Rejection(f"it has no wheel for {self.finder.target.describe()}", Cause.NEEDS_COMPILING)
        if candidate.version.is_prerelease and not self.takes_prereleases(candidate.name):
            return Rejection("it is a pre-release", Cause.PRE_RELEASE)
        return None

    def best(self, listing: ReleaseList, releases: ReleaseSet) -> tuple[int, Candidate] | None:
        """The first of *releases* that the search would try, with its position."""
        last_resort = None
        for position, candidate in listing.candidates(releases):
            if not self.reluctance(candidate):
                return position, candidate
            last_resort = last_resort or (position, candidate)
        return last_resort

    # Limits

    def all_caps(self, name: str) -> list[Cap]:
        return [*(cap for cap in self.problem.caps if cap.requirement.name == name), *self.finder.rules.caps(name)]

    def caps(self, name: str) -> list[Cap]:
        """Those that the user's own pins do not overrule."""
        return [cap for cap in self.all_caps(name) if cap.binding or not self._pinned_past(cap)]

    def _pinned_past(self, cap: Cap) -> bool:
        standing = self.standing(cap.requirement.name)
        if not any(requirement.specifier or requirement.url for requirement in standing):
            return False
        listing = self.listing(cap.requirement.name)
        return listing.meeting_all([*standing, cap.requirement]).is_empty

    def floors(self, candidate: Candidate) -> Sequence[Requirement]:
        if candidate.kept:
            return ()
        return self.finder.rules.floors(candidate, self._metadata(candidate, ""))

    # Needs

    def needs(self, candidate: Candidate, extra: str = "", *, guessing: bool = False) -> Needs | Rejection:
        """What a release needs with one extra or none, or what its own metadata tells against it."""
        key = (candidate, extra)
        if key not in self._needs:
            self._needs[key] = self._read_needs(candidate, extra, self._metadata(candidate, extra, guessing))
        return self._needs[key]

    def has_read(self, candidate: Candidate) -> bool:
        return any(read is candidate for read, _ in list(self._needs))

    def _metadata(self, candidate: Candidate, extra: str, guessing: bool = False) -> Metadata:
        if candidate in self._supposed_built:
            return Metadata(candidate.name, str(candidate.version))
        return self.finder.metadata(candidate, frozenset(filter(None, [extra])), guessing=guessing)

    def _read_needs(self, candidate: Candidate, extra: str, metadata: Metadata) -> Needs | Rejection:
        target, rules = self.finder.target, self.finder.rules
        if not python_allowed(metadata.requires_python, target.python_full):
            return Rejection(f"it needs Python {metadata.requires_python}", Cause.PYTHON)
        if metadata.name != candidate.name:
            return Rejection(f"its metadata calls it {metadata.name!r}", Cause.METADATA)
        try:
            stated = [Requirement.of(line) for line in metadata.requirements(target, [extra] if extra else [])]
        except InvalidRequirement as error:
            return Rejection(f"its metadata is malformed: {str(error).splitlines()[0]}", Cause.METADATA)

        own_extras = [replace(requirement, url=None) for requirement in stated if requirement.name == candidate.name]
        if unmet := next(
            (requirement for requirement in own_extras if not requirement.allows(candidate.version)), None
        ):
            return Rejection(f"it needs {unmet}, another release of itself", Cause.METADATA)
        others = [requirement for requirement in stated if requirement.name != candidate.name]
        others += rules.unstated_needs(candidate, others, self.finder.releases)
        others += [Requirement(name) for name in rules.undeclared_imports(candidate) if self.is_available(name)]
        others = [
            self._yielding_to_lock(requirement) for requirement in overridden(others, self.problem.overrides, target)
        ]

        on_its_host = [requirement for requirement in others if not requirement.origin and _is_local(requirement)]
        if on_its_host and candidate.link.url:
            return Rejection("it needs a file on the machine where it was built", Cause.METADATA)
        return (*others, *own_extras)

    def _yielding_to_lock(self, requirement: Requirement) -> Requirement:
        if requirement.name not in self.problem.locked:
            return requirement
        pins = filter(None, (locked.pin for locked in self.standing(requirement.name)))
        is_met = all(requirement.specifier.contains(pin, prereleases=True) for pin in pins)
        return replace(requirement, url=None, specifier=requirement.specifier if is_met else SpecifierSet())


def _is_local(requirement: Requirement) -> bool:
    return (requirement.url or "").lower().startswith(("file:", "git+file:"))
