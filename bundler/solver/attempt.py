"""Solves a problem, or proves that it has no solution."""

from __future__ import annotations

from collections.abc import Mapping

from bundler.solver.candidates import Candidate, Rejection
from bundler.solver.effort import Effort
from bundler.solver.facts import Facts
from bundler.solver.last_resorts import LastResorts, StartAgain
from bundler.solver.prefetch import MetadataPrefetcher
from bundler.solver.problem import Choice, Solution
from bundler.solver.proof import Node, Proof
from bundler.solver.search import Search


def attempt(facts: Facts, limit: int | None = None) -> Solution | Proof:
    """With a *limit*, raises TooCostlyError on passing over that many releases. Without, it never gives up."""
    prefetcher = MetadataPrefetcher(facts)
    prefetcher.expect_requirements(facts.roots)
    last_resorts = LastResorts(facts)
    effort = Effort(facts.finder.listener, limit)
    try:
        roots = [
            requirement
            for requirement in facts.roots
            if requirement not in facts.problem.optional or facts.is_available(requirement.name)
        ]
        # Each further round follows a change to the leeway, which only ever grows, so the rounds come to an end.
        while True:
            try:
                outcome = Search(facts, last_resorts, prefetcher, effort).run(roots)
            except StartAgain:
                continue
            if isinstance(outcome, Proof):
                if not last_resorts.widen(outcome):
                    return outcome
            else:
                solution = _solution(facts, outcome)
                if not last_resorts.withdraw_unused(solution):
                    return solution
    finally:
        prefetcher.stop()


def _solution(facts: Facts, chosen: Mapping[Node, Candidate]) -> Solution:
    extras: dict[str, list[str]] = {}
    for node in sorted(chosen):
        extras.setdefault(node.name, []).append(node.extra)

    solution = {}
    for name, its_extras in extras.items():
        candidate = chosen[Node(name)]
        needs = {}
        for extra in its_extras:
            requirements = facts.needs(candidate, extra)
            assert not isinstance(requirements, Rejection), "a rejected release is never chosen"
            needs.update({str(requirement): requirement for requirement in requirements if requirement.name != name})
        solution[name] = Choice(candidate, frozenset(filter(None, its_extras)), tuple(needs.values()))
    return solution
