"""Checks that a set of wheels meets all of its own requirements on a target. It uses neither disk nor network."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from packaging.requirements import InvalidRequirement
from packaging.requirements import Requirement as Pep508Requirement
from packaging.utils import canonicalize_name

from bundler.archive.wheel import Metadata
from bundler.errors import NoSolutionError
from bundler.format.manifest import Package
from bundler.request.requirement import Requirement
from bundler.solver.finder import python_allowed
from bundler.solver.problem import overridden
from bundler.system import text
from bundler.target import pep508
from bundler.target.model import Target

_PATCH_LEVELS = range(30)


@dataclass(frozen=True)
class Unmet:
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


def unmet_requirements(packages: Mapping[str, Package], needs: Mapping[str, Sequence[str]]) -> Iterator[Unmet]:
    for name, lines in sorted(needs.items()):
        for requirement in map(pep508.parse, lines):
            needed = canonicalize_name(requirement.name)
            other = packages.get(needed)
            asks = f"{name} {packages[name].version} needs {requirement}"
            if not other:
                yield Unmet(needed, is_missing=True, text=f"{asks}, and the bundle lacks it")
            elif not pep508.allows(requirement, other.version):
                yield Unmet(needed, is_missing=False, text=f"{asks}, and the bundle has {needed} {other.version}")


def dependents(needs: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """For each package, those that need it."""
    needed_by: dict[str, list[str]] = {name: [] for name in needs}
    for name, lines in sorted(needs.items()):
        for other in {canonicalize_name(pep508.parse(line).name) for line in lines} & needs.keys():
            needed_by[other].append(name)
    return needed_by


def python_range(
    target: Target,
    packages: Mapping[str, Package],
    metadata: Mapping[str, Metadata],
    overrides: Sequence[Requirement] = (),
) -> str | None:
    """The patch levels of the target's Python that the set is right for, if that is not all of them."""
    series = text.minor(target.python_full)
    lines = chain.from_iterable(package.requires for package in metadata.values())
    markers_name_patch_levels = any("python_full_version" in line for line in lines)

    def unmet_on(machine: Target) -> set[Unmet]:
        if not markers_name_patch_levels:
            return set()
        return set(unmet_requirements(packages, requirements_on(machine, packages, metadata, overrides)))

    already_accepted = unmet_on(target)

    def suits(python: str) -> bool:
        if not all(python_allowed(package.requires_python, python) for package in metadata.values()):
            return False
        return unmet_on(replace(target, python=python)) <= already_accepted

    good = [patch for patch in _PATCH_LEVELS if suits(f"{series}.{patch}")] or [0]
    oldest, newest = good[0], good[-1]
    bounds = []
    if oldest != _PATCH_LEVELS[0]:
        bounds.append(f">={series}.{oldest}")
    if newest != _PATCH_LEVELS[-1]:
        bounds.append(f"<={series}.{newest}")
    bounds += [f"!={series}.{patch}" for patch in range(oldest, newest) if patch not in good]
    return ",".join(bounds) or None
