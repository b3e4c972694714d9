"""The solver against exhaustive search. FAULT_POINTS sets how many worlds are tried."""

import os
import random
from collections import Counter

from bundler.request.requirement import Requirement
from bundler.solver.notes import holdbacks
from bundler.solver.proof import Proof
from bundler.solver.rules import Cap
from bundler.solver.search import attempt
from bundler.solver.solve import refusal
from tests.solver.worlds import Release, World, every_solution, meets, parsed

WORLDS = int(os.environ.get("FAULT_POINTS", 120))
FAULTS = [None] * 20 + ["source", "windows", "python", "yanked", "yanked"]


def random_request(seed):
    """Up to 12 packages of up to 10 releases, with cycles, extras, pre-releases, unusable files, limits and caps."""
    chance = random.Random(seed)
    names = [f"p{number}" for number in range(chance.randint(5, 12))]
    newest = chance.choice([3, 6, 10])

    def line(name):
        operator = chance.choice(["", ">=", ">=", ">=", "<", "<", "<=", "==", "!="])
        return name + (f"{operator}{chance.randint(1, newest)}" if operator else "")

    def lines(among, most):
        chosen = chance.sample(among, min(len(among), chance.randint(0, most)))
        return [line(name + chance.choice(["", "", "", "[x]"])) for name in chosen]

    packages = {}
    for name in names:
        # As in life, a package's releases mostly need the same few packages.
        usual = chance.sample([other for other in names if other != name], 3)
        versions = [f"{number}{chance.choice([''] * 9 + ['rc1'])}" for number in range(1, newest + 1)]
        packages[name] = {
            version: Release([*lines(usual, 2), line(usual[0])], lines(names, 1), chance.choice(FAULTS))
            for version in versions
        }
    roots = [line(chance.choice(names)), *lines(names, 3)]
    constraints = [line(name) for name in chance.sample(names, chance.randint(0, 2))]
    caps = [
        Cap(
            Requirement.of(parsed(line(capped))),
            "it is known",
            beside=[Requirement.of(parsed(line(other)))],
            binding=True,
        )
        for capped, other in (chance.sample(names, 2) for _ in range(chance.randint(0, 2)))
    ]
    return packages, roots, constraints, caps


def chosen_versions(solution):
    return {name: str(choice.candidate.version) for name, choice in solution.items()}


def only(packages, versions):
    return {name: {version: packages[name][version]} for name, version in versions.items()}


def test_a_request_is_solved_exactly_when_exhaustive_search_solves_it():
    outcomes = Counter()
    for seed in range(WORLDS):
        packages, *request = random_request(seed)
        outcome = attempt(World(packages).graph(*request))
        outcomes[type(outcome)] += 1
        if isinstance(outcome, Proof):
            assert next(every_solution(packages, *request), None) is None, seed
        else:
            versions = chosen_versions(outcome)
            assert list(every_solution(only(packages, versions), *request, any_pin=True)) == [versions], seed
    assert 0.2 < outcomes[Proof] / WORLDS < 0.8


def test_reading_ahead_in_threads_never_changes_the_answer():
    for seed in range(WORLDS // 4):
        packages, *request = random_request(seed)
        alone, in_threads = (attempt(World(packages).graph(*request, guessing=guessing)) for guessing in (False, True))
        if isinstance(alone, Proof):
            assert alone.names == in_threads.names, seed
        else:
            assert chosen_versions(alone) == chosen_versions(in_threads), seed


def test_every_release_that_is_held_back_has_a_note():
    for seed in range(WORLDS // 2):
        packages, roots, constraints, caps = random_request(seed)
        graph = World(packages).graph(roots, constraints, caps)
        solution = attempt(graph)
        if isinstance(solution, Proof):
            continue
        lines = [
            *roots,
            *constraints,
            *(str(requirement) for choice in solution.values() for requirement in choice.needs),
        ]
        noted = {note.subject for note in holdbacks(graph, solution)}
        for name, choice in solution.items():
            limits = [line for line in lines if parsed(line).name == name]
            passed_over = [
                version
                for version, release in packages[name].items()
                if meets(version, f"{name}>{choice.candidate.version}")
                and all(meets(version, line) for line in limits)
                and "rc" not in version
                and release.fault not in ("python", "yanked")
            ]
            assert name in noted or not passed_over, (seed, name)


def test_a_refusal_starts_at_the_users_line_and_a_pin_that_it_offers_is_a_cure():
    cures = 0
    for seed in range(WORLDS // 2):
        packages, roots, constraints, caps = random_request(seed)
        graph = World(packages).graph(roots, constraints, caps)
        proof = attempt(graph)
        if not isinstance(proof, Proof):
            continue
        error = refusal(graph, proof)
        assert error.why[0].startswith("in.txt asks for "), seed
        if error.hint.startswith("change "):
            _, old, _, new, *_ = error.hint.split()
            cured = [[new if line == old else line for line in lines] for lines in (roots, constraints)]
            assert next(every_solution(packages, *cured, caps, any_pin=True), None), seed
            cures += 1
    assert cures
