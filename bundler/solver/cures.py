"""Looks for the one change that would give a problem a solution. Each is checked by solving with it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from bundler.errors import BundleError
from bundler.request.requirement import Requirement
from bundler.solver.attempt import attempt
from bundler.solver.candidates import Candidate, Cause, Rejection
from bundler.solver.effort import TooCostlyError
from bundler.solver.facts import Facts
from bundler.solver.problem import Problem, Solution
from bundler.solver.proof import Proof
from bundler.system import text

_TRIAL_LIMIT = 300  # releases that one trial may pass over
_TRIALS = 4  # of each kind


def trial(facts: Facts) -> Solution | Proof | None:
    """``None`` if the answer is not cheap, or not to be had."""
    try:
        return attempt(facts, _TRIAL_LIMIT)
    except (TooCostlyError, BundleError):
        return None


def by_building(facts: Facts, proof: Proof) -> str | None:
    """What source needs is unknown until its code is run, so the trial takes it to need nothing."""
    supposed_built: dict[str, Candidate] = {}
    outcome: Solution | Proof | None = proof
    for _ in range(_TRIALS):
        if not isinstance(outcome, Proof):
            break
        more = {str(source): source for source in _source_in_the_way(facts, outcome)}
        if more.keys() <= supposed_built.keys():
            return None
        supposed_built = more | supposed_built
        newest_first = sorted(supposed_built.values(), key=lambda source: source.version, reverse=True)
        facts = Facts(facts.finder, facts.problem, newest_first)
        outcome = trial(facts)
    if not isinstance(outcome, dict):
        return None
    names = [name for name, choice in outcome.items() if choice.candidate.is_source]
    code = "its code" if len(names) == 1 else "their code"
    hint = f"add --build-sdists to build {text.listing(names)} here, which runs {code}; everything else agrees"
    # The chain follows the newest release, and the cure may well be for an older one.
    older = [str(outcome[name].candidate) for name in _roots_held_back(facts, proof, outcome)]
    return f"{hint}, with {text.listing(older)}" if older else hint


def _roots_held_back(facts: Facts, proof: Proof, solution: Solution) -> Iterator[str]:
    for name in dict.fromkeys(
        requirement.name for requirement in proof.requirements if requirement.origin and requirement in facts.roots
    ):
        listing = facts.listing(name)
        best = facts.best(listing, listing.meeting_all(facts.standing(name)))
        if best and best[1].version > solution[name].candidate.version:
            yield name


def _source_in_the_way(facts: Facts, proof: Proof) -> Iterator[Candidate]:
    """For each requirement that only source could meet, the newest such source."""
    for name, rejections in proof.rejections.items():
        if not any(rejection.cause is Cause.SOURCE_ONLY for rejection in rejections.values()):
            continue
        listing = facts.listing(name)
        for releases in {
            listing.meeting_all([requirement, *facts.standing(name)])
            for requirement in requirements_on(name, facts, proof)
        }:
            if listing.has_candidate(releases):
                continue
            for position in listing.best_first(releases):
                rejection = listing.lookup(position)
                if isinstance(rejection, Rejection) and rejection.cause is Cause.SOURCE_ONLY:
                    version = listing.version(position)
                    yield Candidate(name, version, facts.finder.sdists(name, version)[0].link)
                    break


def requirements_on(name: str, facts: Facts, proof: Proof) -> Iterator[Requirement]:
    """Every requirement on a package that has a part in a proof."""
    yield from (requirement for requirement in proof.requirements if requirement.name == name)
    for node, needed in proof.needs.items():
        if name in needed and node.name != name:
            for _, parent in facts.listing(node.name).candidates(needed[name]):
                needs = facts.needs(parent, node.extra)
                if not isinstance(needs, Rejection):
                    yield from (requirement for requirement in needs if requirement.name == name)


def by_changing_a_pin(facts: Facts, proof: Proof) -> str | None:
    pins = [requirement for requirement in proof.requirements if requirement.origin and requirement.specifier]
    needed = {name for needs in proof.needs.values() for name in needs}
    # A pin on what other packages need comes first: to lift it moves one package on, not its dependants back.
    pins.sort(key=lambda requirement: (requirement.name not in needed, requirement.name, requirement.origin))
    for pin in pins[:_TRIALS]:
        lifted = replace(pin, specifier=SpecifierSet(), hashes=frozenset())
        outcome = trial(Facts(facts.finder, _replacing(facts.problem, pin, [lifted])))
        if isinstance(outcome, dict) and pin.name in outcome:
            version = outcome[pin.name].candidate.version.public
            cured = replace(pin, specifier=SpecifierSet(f"=={version}"))
            return f"change {pin} to {cured} ({pin.origin}); everything else then agrees"
    return None


def by_leaving_one_out(facts: Facts, proof: Proof) -> str | None:
    asked = [
        requirement for requirement in facts.problem.roots if requirement.origin and requirement in proof.requirements
    ]
    if len({requirement.name for requirement in asked}) < 2:
        return None
    for requirement in asked[::-1][:_TRIALS]:
        if isinstance(trial(Facts(facts.finder, _replacing(facts.problem, requirement, []))), dict):
            removal = f"take {requirement} out of {requirement.origin}"
            return f"{removal} and give it a bundle of its own; everything else then agrees"
    return None


def _replacing(problem: Problem, old: Requirement, new: Sequence[Requirement]) -> Problem:
    def changed(requirements: Sequence[Requirement]) -> list[Requirement]:
        return [kept for requirement in requirements for kept in (new if requirement is old else [requirement])]

    return replace(
        problem,
        roots=changed(problem.roots),
        constraints=changed(problem.constraints),
        overrides=changed(problem.overrides),
    )
