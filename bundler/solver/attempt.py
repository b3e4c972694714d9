"""Solves a problem, or proves that it has no solution."""

from __future__ import annotations

from collections.abc import Mapping

from bundler.solver.candidates import Candidate, Rejection
from bundler.solver.effort import Effort
from bundler.solver.facts import Facts
from bundler.solver.foresight import Foresight
from bundler.solver.leeway import Leeway, StartAgain
from bundler.solver.problem import Choice, Solution
from bundler.solver.proof import Node, Proof
from bundler.solver.search import Search


def attempt(facts: Facts, limit: int | None = None) -> Solution | Proof:
    """With a *limit*, raises TooCostlyError on passing over that many releases. Without, it never gives up."""
    foresight = Foresight(facts)
    foresight.expect_wants(facts.roots)
    leeway = Leeway(facts)
    effort = Effort(facts.finder.listener, limit)
    try:
        roots = [want for want in facts.roots if want not in facts.problem.optional or facts.is_available(want.name)]
        # Each further round follows a change to the leeway, which only ever grows, so the rounds come to an end.
        while True:
            try:
                outcome = Search(facts, leeway, foresight, effort).run(roots)
            except StartAgain:
                continue
            if isinstance(outcome, Proof):
                if not leeway.widen(outcome):
                    return outcome
            else:
                solution = _solution(facts, outcome)
                if not leeway.withdraw_unused(solution):
                    return solution
    finally:
        foresight.stop()


def _solution(facts: Facts, chosen: Mapping[Node, Candidate]) -> Solution:
    extras: dict[str, list[str]] = {}
    for node in sorted(chosen):
        extras.setdefault(node.name, []).append(node.extra)

    solution = {}
    for name, its_extras in extras.items():
        candidate = chosen[Node(name)]
        needs = {}
        for extra in its_extras:
            wants = facts.needs(candidate, extra)
            assert not isinstance(wants, Rejection), "a rejected release is never chosen"
            needs.update({str(want): want for want in wants if want.name != name})
        solution[name] = Choice(candidate, frozenset(filter(None, its_extras)), tuple(needs.values()))
    return solution
