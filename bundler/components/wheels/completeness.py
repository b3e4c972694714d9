"""Checks that a set of wheels meets all of its own requirements on a target. It uses neither disk nor network."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from packaging.requirements import InvalidRequirement
from packaging.requirements import Requirement as Pep508Requirement
from packaging.utils import canonicalize_name

from bundler.archive.wheel import Metadata
from bundler.components.wheels.replacements import substitutes
from bundler.errors import NoSolutionError
from bundler.format.manifest import Package
from bundler.request.requirement import Requirement
from bundler.solver.finder import python_allowed
from bundler.solver.problem import overridden
from bundler.target import patch_levels, pep508
from bundler.target.model import Target


@dataclass(frozen=True)
class UnmetRequirement:
    """A requirement of one package that the set does not meet."""

    name: str  # of the package that is asked for
    is_missing: bool  # as opposed to there, in a version that is not allowed
    text: str


def requirements_on(
    target: Target,
    packages: Mapping[str, Package],
    metadata: Mapping[str, Metadata],
    overrides: Sequence[Requirement] = (),
) -> dict[str, list[str]]:
    """What each package needs on the target, following extras from one package to the next."""
    extras = {name: set(package.extras) for name, package in packages.items()}
    needs: dict[str, list[str]] = {}
    waiting = list(packages)
    while waiting:
        name = waiting.pop()
        try:
            needed = list(_overridden(metadata[name].requirements(target, extras[name]), overrides, target))
        except InvalidRequirement as error:
            hint = "choose another release"
            raise NoSolutionError(f"{name} has malformed metadata", str(error), hint=hint) from error
        lines = set()
        for requirement in needed:
            other = canonicalize_name(requirement.name)
            asked = set(map(canonicalize_name, requirement.extras))
            if other != name:
                lines.add(pep508.without_marker(requirement))
            if other in extras and not asked <= extras[other]:
                extras[other] |= asked
                waiting.append(other)
        needs[name] = sorted(lines)
    return needs


def _overridden(
    stated: Iterable[Pep508Requirement], overrides: Sequence[Requirement], target: Target
) -> Iterator[Pep508Requirement]:
    for parsed in stated:
        requirement = Requirement.of(parsed)
        for replacement in overridden([requirement], overrides, target):
            yield parsed if replacement is requirement else pep508.parse(str(replace(replacement, url=None)))


def unmet_requirements(
    packages: Mapping[str, Package], needs: Mapping[str, Sequence[str]]
) -> Iterator[UnmetRequirement]:
    replaced = substitutes(packages.values())
    for name, lines in sorted(needs.items()):
        for requirement in map(pep508.parse, lines):
            needed = canonicalize_name(requirement.name)
            if needed in replaced:
                continue
            other = packages.get(needed)
            asks = f"{name} {packages[name].version} needs {requirement}"
            if not other:
                yield UnmetRequirement(needed, is_missing=True, text=f"{asks}, and the bundle lacks it")
            elif not pep508.allows(requirement, other.version):
                yield UnmetRequirement(
                    needed, is_missing=False, text=f"{asks}, and the bundle has {needed} {other.version}"
                )


def dependents(needs: Mapping[str, Sequence[str]], packages: Iterable[Package]) -> dict[str, list[str]]:
    """For each package, those that need it, or one that it replaces."""
    replaced = substitutes(packages)
    needed_by: dict[str, list[str]] = {name: [] for name in needs}
    for name, lines in sorted(needs.items()):
        stated = [canonicalize_name(pep508.parse(line).name) for line in lines]
        for other in {replaced.get(each, each) for each in stated} & needs.keys():
            needed_by[other].append(name)
    return needed_by


@dataclass(frozen=True)
class Verdict:
    """What the set comes to on one machine."""

    needs: dict[str, list[str]]  # of each package that is for it
    unmet: list[UnmetRequirement]
    python_faults: list[str]


def verdicts_on(
    machines: Sequence[Target],
    packages: Mapping[str, Package],
    metadata: Mapping[str, Metadata],
    overrides: Sequence[Requirement] = (),
) -> dict[Target, Verdict]:
    """*machines* differ only in their patch level of Python."""
    texts = [*chain.from_iterable(each.requires for each in metadata.values())]
    texts += [str(package.marker) for package in packages.values()]
    texts += [str(override.marker) for override in overrides]

    def needs_on(machine: Target) -> tuple[dict[str, list[str]], list[UnmetRequirement]]:
        present = {name: package for name, package in packages.items() if package.is_for(machine)}
        needs = requirements_on(machine, present, metadata, overrides)
        return needs, list(unmet_requirements(present, needs))

    # An override from a lock has a condition, which no text shows.
    content = "\n".join(filter(patch_levels.matter_to, texts))
    judge = needs_on if any(each.condition for each in overrides) else patch_levels.cached(needs_on, content)
    verdicts = {}
    for machine in machines:
        needs, unmet = judge(machine)
        too_new = [name for name in needs if not python_allowed(metadata[name].requires_python, machine.python_full)]
        python_faults = [f"{name} needs Python {metadata[name].requires_python}" for name in too_new]
        verdicts[machine] = Verdict(needs, unmet, python_faults)
    return verdicts
