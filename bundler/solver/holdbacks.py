"""A note for each package that is older than the requirements on it allow."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bundler.events import HELD_BACK, Note
from bundler.net.session import CONNECTIONS
from bundler.request.requirement import Requirement
from bundler.solver.availability import BUILD_HINT, why_unavailable
from bundler.solver.candidates import Candidate, Cause, Rejection
from bundler.solver.facts import Facts
from bundler.solver.problem import Solution, versions_of
from bundler.solver.rules import Cap, covers
from bundler.system import threads

_DEEPEST = 3  # how far down a release's needs the cause is looked for
_NOT_ON_OFFER = (Cause.PYTHON, Cause.YANKED, Cause.DATE, Cause.RULES)


def holdbacks(facts: Facts, solution: Solution) -> list[Note]:
    requirements_on: dict[str, list[Requirement]] = {name: list(facts.standing(name)) for name in solution}
    for choice in solution.values():
        for requirement in choice.needs:
            requirements_on[requirement.name].append(requirement)
    explainer = _Explainer(facts, solution)
    notes = threads.run_all(
        lambda name: explainer.note(name, requirements_on[name]), list(solution), CONNECTIONS, patience=0
    )
    return [replace(note, topic=HELD_BACK) for note in notes if note]


def unmet_floors(facts: Facts, candidate: Candidate, solution: Solution) -> Iterator[Requirement]:
    for floor in facts.floors(candidate):
        if floor.name in solution and not covers(floor, solution[floor.name].candidate.version):
            yield floor


def lowest(floor: Requirement) -> str:
    return str(floor.specifier).removeprefix(">=")


class _Explainer:
    def __init__(self, facts: Facts, solution: Solution) -> None:
        self._facts = facts
        self._solution = solution
        self._versions = versions_of(solution)

    def note(self, name: str, requirements: Sequence[Requirement]) -> Note | None:
        chosen = self._solution[name].candidate
        if chosen.url or chosen.kept:
            return None
        listing = self._facts.listing(name)
        for_newer_python = None
        for position in listing.meeting_all(requirements) & listing.indexed:
            version = listing.version(position)
            if version <= chosen.version:
                break
            if version.is_prerelease and not self._facts.takes_prereleases(name):
                continue
            took = f"took {chosen}, not {version}"
            newer = listing.lookup(position)
            if isinstance(newer, Rejection) and newer.cause in _NOT_ON_OFFER:
                if newer.cause is Cause.PYTHON and not for_newer_python:
                    for_newer_python = Note(name, f"{took}: {newer.reason}")
                continue
            if cap := next((cap for cap in self._caps(name) if not cap.requirement.allows(version)), None):
                return Note(name, f"{took}: {cap.reason}")
            rejection = newer if isinstance(newer, Rejection) else self._obstacle(newer, self._solution[name].extras)
            if not rejection:
                return Note(name, f"{took}: it does not agree with the other packages")
            if rejection.cause is Cause.SOURCE_ONLY:
                return Note(name, f"{took}: {rejection.reason}; {BUILD_HINT}", warning=True)
            return Note(name, f"{took}: {rejection.reason}")
        # On an older Python this is so of most packages, so it is said only of those that were asked for.
        is_root = any(requirement.name == name for requirement in self._facts.roots)
        return for_newer_python if is_root and not self._facts.finder.cutoff else None

    def _caps(self, name: str) -> list[Cap]:
        return [cap for cap in self._facts.caps(name) if cap.holds_for(self._versions)]

    def _obstacle(self, candidate: Candidate, extras: frozenset[str], depth: int = 0) -> Rejection | None:
        """What keeps a release out. A clash with another choice may only be the effect of a deeper cause."""
        reluctance = self._facts.reluctance(candidate)
        if reluctance and reluctance.cause is Cause.NEEDS_COMPILING:
            return reluctance
        if candidate.is_source and not self._facts.has_read(candidate):
            return None  # a note is not worth running its code for
        needs: list[Requirement] = []
        for extra in sorted(extras) or [""]:
            more = self._facts.needs(candidate, extra)
            if isinstance(more, Rejection):
                return more
            needs += [requirement for requirement in more if requirement.name != candidate.name and not requirement.url]
        if floor := next(unmet_floors(self._facts, candidate, self._solution), None):
            has = self._solution[floor.name].candidate
            return Rejection(
                f"{floor.origin} needs {floor.name} {lowest(floor)}, and the bundle has {has}", Cause.FLOOR
            )

        unmet = [requirement for requirement in needs if not self._is_met(requirement)]
        # What clashes with the bundle as it is comes before what the bundle does not hold.
        unmet.sort(key=lambda requirement: requirement.name not in self._solution)
        clash = None
        for requirement in unmet:
            obstacle = self._obstacle_to_need(requirement, depth)
            if obstacle and obstacle.cause is not Cause.CONFLICT:
                return obstacle
            clash = clash or obstacle
        return clash

    def _is_met(self, requirement: Requirement) -> bool:
        choice = self._solution.get(requirement.name)
        return bool(choice and requirement.allows(choice.candidate.version) and requirement.extras <= choice.extras)

    def _obstacle_to_need(self, requirement: Requirement, depth: int) -> Rejection | None:
        facts = self._facts
        choice = self._solution.get(requirement.name)
        clash = None
        if choice and not requirement.allows(choice.candidate.version):
            clash = f"it needs {requirement}, and the bundle has {choice.candidate}"

        listing = facts.listing(requirement.name)
        limits = [*facts.standing(requirement.name), *(cap.requirement for cap in self._caps(requirement.name))]
        best = facts.best(listing, listing.meeting_all([requirement, *limits]))
        if not best:
            rejection = why_unavailable(facts, [requirement, *limits])
            if clash and rejection.cause in (Cause.CONFLICT, Cause.RULES):
                return Rejection(clash, Cause.RULES)  # no other choice would change that
            return Rejection(f"it needs {requirement} ({rejection.reason})", rejection.cause)

        _, candidate = best
        deeper = self._obstacle(candidate, requirement.extras, depth + 1) if depth < _DEEPEST else None
        if deeper and not (clash and deeper.cause is Cause.CONFLICT):
            return Rejection(f"it needs {candidate}, and {_of_that(deeper.reason)}", deeper.cause)
        return Rejection(clash, Cause.CONFLICT) if clash else None


def _of_that(reason: str) -> str:
    """A reason that calls a release "it", said of another release."""
    first, _, rest = reason.partition(" ")
    return {"it": "that", "its": "that one's"}.get(first, first) + f" {rest}"
