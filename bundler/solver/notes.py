"""A note for each thing in a solution that the user did not choose."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from packaging.version import Version

from bundler.events import Note
from bundler.request.requirement import Requirement
from bundler.solver.facts import Facts
from bundler.solver.problem import Choice, Solution
from bundler.solver.rules import Cap


def overruled_caps(caps: Sequence[Cap], versions: Mapping[str, Version]) -> Iterator[Note]:
    """A warning for each package that the user pinned past a cap."""
    for cap in caps:
        name = cap.requirement.name
        if name in versions and cap.holds_for(versions) and not cap.requirement.allows(versions[name]):
            yield Note(name, f"kept {name} {versions[name]} as you asked, but {cap.reason}", warning=True)


def remarks_on(choice: Choice, facts: Facts) -> Iterator[Note]:
    finder, candidate, name = facts.finder, choice.candidate, choice.candidate.name
    link = finder.wheel(candidate)
    if link.yanked is not None:
        reason = link.yanked or "no reason given"
        yield Note(name, f"kept {candidate} as pinned, but it was yanked: {reason}", warning=True)
    if link.built_from and not candidate.kept:
        yield Note(name, f"built {link.filename} on this host, from {link.built_from}")
    if candidate.version.is_prerelease and not (candidate.kept or candidate.url or facts.takes_prereleases(name)):
        yield Note(name, f"took the pre-release {candidate}, since no final release meets the requirements")
    if finder.cutoff and candidate.link.url and not (candidate.link.uploaded or candidate.url or candidate.kept):
        text = f"the index gives no date for {candidate}, so --exclude-newer could not be applied"
        yield Note(name, text, warning=True)
    for extra in sorted(choice.extras - set(finder.metadata(candidate, choice.extras).extras)):
        yield Note(name, f"{candidate} has no extra named {extra}", warning=True)


def _stated_needs(facts: Facts, solution: Solution) -> Iterator[tuple[str, Requirement]]:
    """Each requirement as a package's own metadata has it, with that package."""
    for choice in solution.values():
        metadata = facts.finder.metadata(choice.candidate, choice.extras)
        for line in metadata.requirements(facts.finder.target, choice.extras):
            yield str(choice.candidate), Requirement.of(line)


def unmet_by_lock(facts: Facts, solution: Solution) -> Iterator[Note]:
    """A lock may hold a release that another package rules out: on purpose, or because it is out of date."""
    locked = (solution.keys() & facts.problem.locked) - {override.name for override in facts.problem.overrides}
    for asker, requirement in _stated_needs(facts, solution) if locked else ():
        if requirement.name in locked and not requirement.allows(solution[requirement.name].candidate.version):
            words = f"{asker} needs {requirement}, and the bundle has {solution[requirement.name].candidate}"
            yield Note("locked", words, warning=True)


def overrides_applied(facts: Facts, solution: Solution) -> Iterator[Note]:
    """A note for each requirement that was replaced. It is a warning if the bundle does not meet the old one."""
    overrides = facts.problem.overrides
    if not overrides:
        return
    stated = [(requirement.origin, requirement) for requirement in facts.problem.roots if requirement.origin]
    stated += _stated_needs(facts, solution)

    for asker, requirement in stated:
        override = next((override for override in overrides if override.name == requirement.name), None)
        if not override:
            continue
        start = f"{asker} asks for {requirement}, and {override.origin} overrides that"
        chosen = solution.get(requirement.name)
        if not chosen:
            yield Note(requirement.name, f"{start}: the bundle has no {requirement.name}", warning=True)
        elif lost := requirement.extras - chosen.extras:
            yield Note(requirement.name, f"{start}: the bundle lacks its extra {min(lost)}", warning=True)
        else:
            is_met = requirement.allows(chosen.candidate.version)
            yield Note(requirement.name, f"{start}: the bundle has {chosen.candidate}", warning=not is_met)
