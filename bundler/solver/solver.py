"""Chooses one release of each package. resolvelib searches; this tells it the facts, and fetches them ahead of it."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import resolvelib
from packaging.requirements import InvalidRequirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version
from resolvelib.resolvers import Resolution
from resolvelib.structs import RequirementInformation

from bundler.catalog import torch
from bundler.catalog.packages import packages
from bundler.errors import BundleError, NoSolutionError
from bundler.request.want import Want
from bundler.solver.finder import BuildError, Candidate, Finder, Passed, python_allowed
from bundler.solver.first_choices import first_choices

_ROUNDS = 20_000
_LOOK_AHEAD = 8
_PATIENCE = 5


@dataclass(frozen=True)
class Pick:
    """A release with the extras asked of it so far. A new extra makes a new pick of the same release."""

    candidate: Candidate
    extras: frozenset[str]


Cause = RequirementInformation[Want, Pick]
Solution = dict[str, Pick]


class ConflictError(Exception):
    def __init__(self, solver: Solver, causes: Sequence[Cause]) -> None:
        self.solver, self.causes = solver, causes


@dataclass(frozen=True)
class Rules:
    """What limits the choice, besides the requirements themselves."""

    constraints: Sequence[Want] = ()
    torch: Version | None = None  # once it is known, the floors in `torch` extras apply
    floors_bind: bool = True  # if not, a release below its floor is only the last choice
    preferred: Mapping[str, frozenset[str]] = field(default_factory=dict)  # versions to try first
    pre: bool = False
    require_hashes: bool = False


class _OutrankedError(Exception):
    """A package keeps being turned down for the sake of one that was merely chosen before it."""


class _Search(Resolution[Want, Pick, str]):
    def _remove_information_from_criteria(self, criteria: Any, parents: Collection[str]) -> None:
        """resolvelib forgets what a choice needs once it is ruled out, but keeps the choice.

        If what ruled it out is then forgotten too, as in a cycle, it would stand with none of its needs met.
        """
        super()._remove_information_from_criteria(criteria, parents)
        for name in parents:
            del self.state.mapping[name]


class Solver(resolvelib.AbstractProvider[Want, Pick, str], resolvelib.BaseReporter[Want, Pick, str]):
    def __init__(self, finder: Finder, roots: Sequence[Want], rules: Rules) -> None:
        self.finder, self.roots, self.rules = finder, roots, rules
        self._prefetcher = finder.client.prefetcher
        self._standing: dict[str, list[Want]] = {}
        for want in (*roots, *rules.constraints):
            self._standing.setdefault(want.name, []).append(want)
        self._order: dict[str, float] = {}
        self._wants: dict[Pick, list[Want]] = {}
        self._foreseen: set[tuple[str, str, frozenset[str]]] = set()
        self._rejections: Counter[tuple[str, str]] = Counter()
        self._askers: dict[str, str] = {}
        self._looking_at = ""
        self._promoted: set[str] = set()
        self._verdicts: dict[tuple[Want, Pick], bool] = {}

    def solve(self) -> Solution:
        # The attempt has a solver of its own, so that a failure leaves no mark on the order of the search.
        attempt, found = Solver(self.finder, self.roots, self.rules), None
        attempt._foreseen = self._foreseen
        attempt._notice(self.roots)
        with suppress(BundleError):  # the search may find a way round it, or will say who asked
            found = first_choices(attempt)
        solution = self._needed(found or self._search())
        self._prefetcher.drop_guesses()
        return solution

    def _notice(self, wants: Sequence[Want]) -> None:
        for want in wants:
            self._order.setdefault(want.name, len(self._order))
            self._foresee(want)

    def _search(self) -> Solution:
        self._notice(self.roots)
        while True:
            try:
                # Not Resolver, whose graph of the result recurses without end on a cycle that nothing needs any more.
                return dict(_Search(self, self).resolve(self.roots, _ROUNDS).mapping)
            except _OutrankedError:
                continue
            except resolvelib.ResolutionImpossible as error:
                raise ConflictError(self, list(error.causes)) from None
            except BuildError as error:
                raise BuildError(error.what, *error.why, self._askers[self._looking_at], hint=error.hint) from None
            except resolvelib.ResolutionTooDeep:
                raise NoSolutionError("gave up looking for versions that agree", hint="pin the main packages") from None

    def _needed(self, picks: Solution) -> Solution:
        """The search can leave behind packages and extras that only a discarded release had asked for."""
        needed: Solution = {}
        waiting = list(self.roots)
        while waiting:
            want = waiting.pop()
            before = needed.get(want.name)
            if not before or not want.extras <= before.extras:
                extras = want.extras | (before.extras if before else frozenset())
                needed[want.name] = Pick(picks[want.name].candidate, extras)
                waiting += self.get_dependencies(needed[want.name])
        return dict(sorted(needed.items()))

    def standing(self, name: str) -> list[Want]:
        """What the user and the catalog say about a package."""
        return self._standing.get(name, [])

    # Candidates

    def versions(self, name: str, wants: Sequence[Want]) -> list[Version]:
        """The releases that *wants* allow, best first. A pre-release must be asked for, or be all there is."""
        specifier = SpecifierSet([each for want in wants for each in want.specifier])
        allowed = list(specifier.filter(self.finder.releases(name), prereleases=True))
        open_channel = self.finder.sources.channel != "release" and packages().in_family(name)
        if not (self.rules.pre or open_channel or specifier.prereleases):
            allowed = [version for version in allowed if not version.is_prerelease] or allowed
        if preferred := self.rules.preferred.get(name):
            allowed.sort(key=lambda version: version.public not in preferred)
        return allowed

    def lookup(self, name: str, version: Version, wants: Sequence[Want]) -> Candidate | Passed:
        stated = [want.hashes for want in wants if want.hashes]
        hashes = frozenset.intersection(*stated) or frozenset({"none in common"}) if stated else frozenset()
        return self.finder.candidate(name, version, hashes, pinned=any(want.pin for want in wants))

    def _listed(self, name: str, wants: Sequence[Want]) -> Iterator[Candidate]:
        """What the index pages offer, before any metadata is read."""
        if direct := [want for want in wants if want.url]:
            candidate = self.finder.direct(direct[0])
            yield from [candidate] if all(self._meets(want, candidate) for want in wants) else []
            return
        kept = self.finder.kept.get(name)
        if kept and all(
            want.allows(kept.version) and kept.link.sha256 in (want.hashes or [kept.link.sha256]) for want in wants
        ):
            yield kept
        last_resort = []
        for version in self.versions(name, wants):
            if isinstance(found := self.lookup(name, version, wants), Candidate):
                # Compiling here what others publish wheels of rarely suits the target, so an older wheel comes first.
                if found.is_source and self.finder.has_compiled_wheels(found):
                    last_resort.append(found)
                else:
                    yield found
        yield from last_resort

    def objection(self, candidate: Candidate) -> Passed | None:
        """What only the wheel's own metadata can tell against it."""
        metadata = self.finder.metadata(candidate)
        if not python_allowed(metadata.requires_python, self.finder.target.python_full):
            return Passed(f"it needs Python {metadata.requires_python}", "python")
        if metadata.name != candidate.name:
            return Passed(f"its metadata calls it {metadata.name!r}", "metadata")
        try:
            list(metadata.requirements(self.finder.target))
        except InvalidRequirement as error:
            return Passed(f"its metadata is malformed: {str(error).splitlines()[0]}", "metadata")
        return None

    def floor_above_torch(self, candidate: Candidate, version: Version) -> str | None:
        """Packages such as transformers state their torch floor only in an extra, and switch torch off below it."""
        metadata = self.finder.metadata(candidate)
        if "torch" not in metadata.extras or candidate.kept:
            return None
        try:
            wants = [Want.of(each) for each in metadata.requirements(self.finder.target, ["torch"])]
        except InvalidRequirement:
            return None
        bounds = [each for want in wants if want.name == "torch" for each in want.specifier]
        floors = [each.version.removesuffix(".*") for each in bounds if each.operator in (">=", ">", "~=", "==")]
        return next(
            (floor for floor in floors if Version(version.base_version) < Version(Version(floor).base_version)), None
        )

    def matches(self, name: str, wants: Sequence[Want]) -> Iterator[Candidate]:
        self._looking_at = name
        wants = [*wants, *self.standing(name)]
        listed, ahead = itertools.tee(self._listed(name, wants))
        below_floor, met_floor = [], False
        for count, candidate in enumerate(listed):
            if count:  # The first choice failed, so several more probably will.
                for later in itertools.islice(ahead, _LOOK_AHEAD if count == 1 else 1):
                    self._prefetcher.soon(partial(self._guess, later))
            if self.objection(candidate):
                continue
            if self.rules.torch and self.floor_above_torch(candidate, self.rules.torch):
                below_floor.append(candidate)
            else:
                met_floor = True
                yield candidate
        if not self.rules.floors_bind or (
            not met_floor and any(want.specifier or want.url for want in self.standing(name))
        ):
            yield from below_floor

    def picks(self, name: str, wants: Sequence[Want], failed: Sequence[Pick] = ()) -> Iterator[Pick]:
        extras = frozenset().union(*(want.extras for want in wants))
        ruled_out = {pick.candidate.link.key for pick in failed if pick.extras <= extras}
        return (Pick(each, extras) for each in self.matches(name, wants) if each.link.key not in ruled_out)

    def urgency(self, name: str, wants: Iterable[Want], chosen_before: bool) -> tuple[bool, bool, float]:
        """The lowest is chosen next."""
        return not any(want.url or want.pin for want in wants), not chosen_before, self._order[name]

    def _meets(self, want: Want, candidate: Candidate) -> bool:
        if want.url:
            return self.finder.direct(want).link.key == candidate.link.key
        return want.allows(candidate.version)

    # Fetching ahead

    def _foresee(self, want: Want) -> None:
        key = (want.name, str(want.specifier), want.extras)
        if key not in self._foreseen and not want.url:
            self._foreseen.add(key)
            self._prefetcher.soon(partial(self._explore, want))

    def _guess(self, candidate: Candidate) -> None:
        if not candidate.is_source:
            self.finder.metadata(candidate, guessing=True)

    def _explore(self, want: Want) -> None:
        wants = [want, *self.standing(want.name)]
        if any(each.url for each in wants) or (want.name == "torch" and not self.finder.source):
            return
        candidate = next(self._listed(want.name, wants), None)
        if candidate and not candidate.is_source:
            metadata = self.finder.metadata(candidate, want.extras, guessing=True)
            for requirement in metadata.requirements(self.finder.target, want.extras):
                self._foresee(Want.of(requirement))

    # What resolvelib asks

    def identify(self, requirement_or_candidate: Want | Pick) -> str:
        item = requirement_or_candidate
        return item.name if isinstance(item, Want) else item.candidate.name

    def find_matches(
        self,
        identifier: str,
        requirements: Mapping[str, Iterator[Want]],
        incompatibilities: Mapping[str, Iterator[Pick]],
    ) -> Callable[[], Iterator[Pick]]:
        wants, failed = list(requirements[identifier]), list(incompatibilities[identifier])
        return partial(self.picks, identifier, wants, failed)

    def is_satisfied_by(self, requirement: Want, candidate: Pick) -> bool:
        key = (requirement, candidate)
        if key not in self._verdicts:
            self._verdicts[key] = requirement.extras <= candidate.extras and self._meets(
                requirement, candidate.candidate
            )
        return self._verdicts[key]

    def get_dependencies(self, candidate: Pick) -> list[Want]:
        if candidate not in self._wants:
            self._wants[candidate] = self._dependencies(candidate.candidate, candidate.extras)
            self._notice(self._wants[candidate])
        return self._wants[candidate]

    def _dependencies(self, candidate: Candidate, extras: frozenset[str]) -> list[Want]:
        try:
            wants = [
                Want.of(each)
                for each in self.finder.metadata(candidate, extras).requirements(self.finder.target, extras)
            ]
        except InvalidRequirement as error:
            raise BundleError(f"{candidate} has malformed metadata", str(error), hint="pin another release") from None
        more = extras.union(*(want.extras for want in wants if want.name == candidate.name))
        if more != extras:  # an extra that stands for others of the same package
            return self._dependencies(candidate, more)
        if candidate.link.url and any((want.url or "").lower().startswith(("file:", "git+file:")) for want in wants):
            raise NoSolutionError(
                f"{candidate} needs a file on the machine where it was built", hint="pin another release"
            )
        wants = [want for want in wants if want.name != candidate.name]
        return wants + self._same_night(candidate, wants) + [Want(name) for name in self._undeclared(candidate)]

    def _undeclared(self, candidate: Candidate) -> list[str]:
        """What it imports without asking for, as far as that is to be had."""
        needs = packages().undeclared_needs(candidate.name, candidate.version.base_version)
        hashes_only = self.rules.require_hashes
        return [name for name in needs if not hashes_only and next(self._listed(name, self.standing(name)), None)]

    def _same_night(self, candidate: Candidate, wants: Sequence[Want]) -> list[Want]:
        """A nightly companion that pins no torch belongs with the torch of its own date."""
        night = candidate.version.dev
        if (
            not night
            or candidate.name not in torch.COMPANIONS
            or any(want.name == "torch" and want.pin for want in wants)
        ):
            return []
        same = [version for version in self.finder.releases("torch") if version.dev == night]
        return [Want("torch", SpecifierSet(f"=={same[0].public if same else f'0.dev{night}'}"))]

    def get_preference(
        self,
        identifier: str,
        resolutions: Mapping[str, Pick],
        candidates: Mapping[str, Iterator[Pick]],
        information: Mapping[str, Iterator[Cause]],
        backtrack_causes: Sequence[Cause],
    ) -> Any:
        wants = (cause.requirement for cause in information[identifier])
        return self.urgency(identifier, wants, identifier in resolutions)

    def narrow_requirement_selection(
        self,
        identifiers: Iterable[str],
        resolutions: Mapping[str, Pick],
        candidates: Mapping[str, Iterator[Pick]],
        information: Mapping[str, Iterator[Cause]],
        backtrack_causes: Sequence[Cause],
    ) -> list[str]:
        names = list(identifiers)
        involved = {cause.requirement.name for cause in backtrack_causes}
        involved |= {cause.parent.candidate.name for cause in backtrack_causes if cause.parent}
        return [name for name in names if name in involved] or names

    def adding_requirement(self, requirement: Want, parent: Pick | None) -> None:
        self._askers.setdefault(
            requirement.name,
            f"{parent.candidate} needs {requirement}" if parent else f"{requirement.origin} asks for {requirement}",
        )

    def rejecting_candidate(self, criterion: Any, candidate: Pick) -> None:
        """The search would walk a package that keeps losing back to its first release. Restart with it in front."""
        name = candidate.candidate.name
        for rival in {cause.parent.candidate.name for cause in criterion.information if cause.parent} - {name}:
            self._rejections[name, rival] += 1
            if (
                self._rejections[name, rival] >= _PATIENCE
                and name not in self._promoted
                and self._order[rival] < self._order[name]
            ):
                self._promoted.add(name)
                self._order[rival] = self._order[name] + 0.5
                raise _OutrankedError
