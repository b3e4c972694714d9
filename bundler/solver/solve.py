"""The solver's front door: a solution, or a refusal with its chain and its cure."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from bundler.errors import BundleError, IntegrityError, NoSolutionError
from bundler.solver.attempt import attempt
from bundler.solver.availability import BUILD_HINT, WHERE_HINT
from bundler.solver.candidates import Cause
from bundler.solver.chain import Chain
from bundler.solver.cures import by_building, by_changing_a_pin, by_leaving_one_out
from bundler.solver.facts import Facts
from bundler.solver.finder import Finder
from bundler.solver.problem import Problem, Solution
from bundler.solver.proof import Proof
from bundler.system import text

Cure = Callable[[Facts, Proof], "str | None"]
EDITS: Sequence[Cure] = (by_changing_a_pin, by_leaving_one_out)  # these change what the user asked for
CURES: Sequence[Cure] = (by_building, *EDITS)
_NAMED = 3


def solve(finder: Finder, problem: Problem) -> Solution:
    facts = Facts(finder, problem)
    outcome = attempt(facts)
    if isinstance(outcome, Proof):
        raise refusal(facts, outcome)
    return outcome


def refusal(facts: Facts, proof: Proof, cures: Sequence[Cure] = CURES) -> BundleError:
    """The first of the *cures* that works is the hint."""
    chain = Chain(facts, proof)
    unavailable = [name for name, rejection in chain.dead_ends.items() if rejection]
    names = (unavailable or list(chain.dead_ends) or sorted(proof.names))[:_NAMED]
    what = f"no version of {text.listing(names, 'or')} suits {facts.finder.target.describe()}"
    if chain.causes <= {Cause.RULES}:  # the target is not to blame
        what = f"no version of {text.listing(names, 'or')} meets every requirement on it"
    if Cause.HASH in chain.causes:
        return IntegrityError(what, *chain.lines, hint="the hashes may have been made for another platform or index")

    for cure in cures:
        if hint := cure(facts, proof):
            return NoSolutionError(what, *chain.lines, hint=hint)
    return NoSolutionError(what, *chain.lines, hint=_unchecked_advice(chain.causes, facts.finder))


def _unchecked_advice(causes: Collection[Cause], finder: Finder) -> str:
    if Cause.SOURCE_ONLY in causes:
        return BUILD_HINT
    if Cause.ABSENT in causes:
        return WHERE_HINT
    if Cause.PYTHON in causes:
        python = finder.target.python_full
        return f"the target's Python is taken as {python}; give --python in full, or choose another release"
    if Cause.PLATFORM in causes:
        advice = "choose another release, or check --python, --platform and --glibc"
        return advice if finder.may_build else f"{advice}; or {BUILD_HINT}"
    if Cause.DATE in causes:
        return "give --exclude-newer a later date"
    return "no one change was found to cure it; loosen several pins, or replace a package's requirement with --override"
