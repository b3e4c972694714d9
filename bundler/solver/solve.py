"""The solver's entry point. It returns a solution, or raises an error that explains the conflict and suggests a cure.

A cure is one change to the request that gives a solution. Each is checked by solving with it.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from bundler.errors import BundleError, IntegrityError, NoSolutionError
from bundler.request.requirement import Requirement
from bundler.solver.candidates import Candidate, Cause, Rejection
from bundler.solver.dependency_graph import DependencyGraph
from bundler.solver.explanation import BUILD_HINT, WHERE_HINT, Explanation
from bundler.solver.finder import Finder
from bundler.solver.problem import Problem, Solution
from bundler.solver.progress import TooCostlyError
from bundler.solver.proof import Proof
from bundler.solver.search import attempt
from bundler.system import text

_TRIAL_LIMIT = 300  # releases that one trial may pass over
_TRIALS = 4  # of each kind


def trial(graph: DependencyGraph) -> Solution | Proof | None:
    """``None`` if the answer is not cheap, or not to be had."""
    try:
        return attempt(graph, _TRIAL_LIMIT)
    except (TooCostlyError, BundleError):
        return None


def by_building(graph: DependencyGraph, proof: Proof) -> str | None:
    """What source needs is unknown until its code is run, so the trial takes it to need nothing."""
    assumed_built: dict[str, Candidate] = {}
    outcome: Solution | Proof | None = proof
    for _ in range(_TRIALS):
        if not isinstance(outcome, Proof):
            break
        more = {str(source): source for source in _source_in_the_way(graph, outcome)}
        if more.keys() <= assumed_built.keys():
            return None
        assumed_built = more | assumed_built
        newest_first = sorted(assumed_built.values(), key=lambda source: source.version, reverse=True)
        graph = DependencyGraph(graph.finder, graph.problem, newest_first)
        outcome = trial(graph)
    if not isinstance(outcome, dict):
        return None
    names = [name for name, choice in outcome.items() if choice.candidate.is_source]
    code = "its code" if len(names) == 1 else "their code"
    hint = f"add --build-sdists to build {text.listing(names)} here, which runs {code}; everything else agrees"
    # The chain follows the newest release, and the cure may well be for an older one.
    older = [str(outcome[name].candidate) for name in _roots_held_back(graph, proof, outcome)]
    return f"{hint}, with {text.listing(older)}" if older else hint


def _roots_held_back(graph: DependencyGraph, proof: Proof, solution: Solution) -> Iterator[str]:
    roots = [root for root in proof.requirements if root.origin and root in graph.roots]
    for name in dict.fromkeys(root.name for root in roots):
        project = graph.project(name)
        best = graph.best(project, project.meeting_all(graph.requested(name)))
        if best and best[1].version > solution[name].candidate.version:
            yield name


def _source_in_the_way(graph: DependencyGraph, proof: Proof) -> Iterator[Candidate]:
    """For each requirement that only source could meet, the newest such source."""
    for name, rejections in proof.rejections.items():
        if not any(rejection.cause is Cause.SOURCE_ONLY for rejection in rejections.values()):
            continue
        project = graph.project(name)
        needs = requirements_on(name, graph, proof)
        for releases in {project.meeting_all([need, *graph.requested(name)]) for need in needs}:
            if project.has_candidate(releases):
                continue
            for position in project.best_first(releases):
                rejection = project.lookup(position)
                if isinstance(rejection, Rejection) and rejection.cause is Cause.SOURCE_ONLY:
                    version = project.version(position)
                    yield Candidate(name, version, graph.finder.sdists(name, version)[0].link)
                    break


def requirements_on(name: str, graph: DependencyGraph, proof: Proof) -> Iterator[Requirement]:
    """Every requirement on a package that has a part in a proof."""
    yield from (requirement for requirement in proof.requirements if requirement.name == name)
    for node, needed in proof.needs.items():
        if name in needed and node.name != name:
            for _, parent in graph.project(node.name).candidates(needed[name]):
                needs = graph.needs(parent, node.extra)
                if not isinstance(needs, Rejection):
                    yield from (requirement for requirement in needs if requirement.name == name)


def by_changing_a_pin(graph: DependencyGraph, proof: Proof) -> str | None:
    pins = [requirement for requirement in proof.requirements if requirement.origin and requirement.specifier]
    needed = proof.needed
    # A pin on what other packages need comes first: to lift it moves one package on, not its dependants back.
    pins.sort(key=lambda requirement: (requirement.name not in needed, requirement.name, requirement.origin))
    for pin in pins[:_TRIALS]:
        lifted = replace(pin, specifier=SpecifierSet(), hashes=frozenset())
        outcome = trial(DependencyGraph(graph.finder, _replacing(graph.problem, pin, lifted)))
        if isinstance(outcome, dict) and pin.name in outcome:
            version = outcome[pin.name].candidate.version.public
            cured = replace(pin, specifier=SpecifierSet(f"=={version}"))
            return f"change {pin} to {cured} ({pin.origin}); everything else then agrees"
    return None


def by_leaving_one_out(graph: DependencyGraph, proof: Proof) -> str | None:
    asked = [root for root in graph.problem.roots if root.origin and root in proof.requirements]
    if len({requirement.name for requirement in asked}) < 2:
        return None
    for requirement in asked[::-1][:_TRIALS]:
        if isinstance(trial(DependencyGraph(graph.finder, _replacing(graph.problem, requirement, None))), dict):
            removal = f"take {requirement} out of {requirement.origin}"
            return f"{removal} and give it a bundle of its own; everything else then agrees"
    return None


def _replacing(problem: Problem, old: Requirement, new: Requirement | None) -> Problem:
    def changed(lines: Sequence[Requirement]) -> list[Requirement]:
        return list(filter(None, (new if line is old else line for line in lines)))

    roots, constraints, overrides = map(changed, (problem.roots, problem.constraints, problem.overrides))
    return replace(problem, roots=roots, constraints=constraints, overrides=overrides)


Cure = Callable[[DependencyGraph, Proof], "str | None"]
EDITS: Sequence[Cure] = (by_changing_a_pin, by_leaving_one_out)  # these change what the user asked for
CURES: Sequence[Cure] = (by_building, *EDITS)
_NAMED = 3


def solve(finder: Finder, problem: Problem) -> Solution:
    graph = DependencyGraph(finder, problem)
    outcome = attempt(graph)
    if isinstance(outcome, Proof):
        raise refusal(graph, outcome)
    return outcome


def refusal(graph: DependencyGraph, proof: Proof, cures: Sequence[Cure] = CURES) -> BundleError:
    """The first of the *cures* that works is the hint."""
    explanation = Explanation(graph, proof)
    unavailable = [name for name, rejection in explanation.dead_ends.items() if rejection]
    names = (unavailable or list(explanation.dead_ends) or sorted(proof.names))[:_NAMED]
    what = f"no version of {text.listing(names, 'or')} suits {graph.finder.target.describe()}"
    if explanation.causes <= {Cause.RULES}:  # the target is not to blame
        what = f"no version of {text.listing(names, 'or')} meets every requirement on it"
    if Cause.HASH in explanation.causes:
        return IntegrityError(
            what, *explanation.lines, hint="the hashes may have been made for another platform or index"
        )

    for cure in cures:
        if hint := cure(graph, proof):
            return NoSolutionError(what, *explanation.lines, hint=hint)
    return NoSolutionError(what, *explanation.lines, hint=_unchecked_advice(explanation.causes, graph.finder))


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
