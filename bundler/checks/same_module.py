"""Decides which of two wheels that install one module should travel. It reads no file."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from itertools import combinations

from packaging.utils import canonicalize_name

from bundler.catalog.variants import family_of
from bundler.checks.modules import is_accidental, module_at, site_path
from bundler.components.wheels.adjustments import Replacement
from bundler.format.manifest import Environment, Package
from bundler.request.requirement import Requirement
from bundler.target import pep508


def variant_pairs(environment: Environment) -> list[tuple[str, str]]:
    """The wheels that the catalog knows as builds of one project, two by two."""
    names = sorted(wheel.name for wheel in environment.having("wheel") if family_of(wheel.name).names)
    return [(first, second) for first, second in combinations(names, 2) if second in family_of(first).names]


def replacement_among(
    members: Mapping[str, Collection[str]], shared: str, environment: Environment, named: Sequence[Requirement]
) -> Replacement | None:
    """*members* has the file names of each of the two wheels, and *named* is what the user asks for.

    None if each has much that the other lacks: they are different projects, and dropping either would break it.
    """
    wheels = {wheel.name: wheel for wheel in environment.having("wheel")}
    modules = {name: _modules_in(names) for name, names in members.items()}
    first, second = members
    family = family_of(first)
    are_variants = second in family.names
    # Variants are released together, so a limit on the version of one is meant for the module.
    limits = _requirements_on(members, environment, named) if are_variants else []

    def unmet_by(wheel: Package) -> list[str]:
        return [line for line in limits if not pep508.allows(pep508.parse(line), wheel.version)]

    def rank(name: str) -> tuple[int, ...]:
        """The least is kept."""
        tier, order = (family.tier_of(name), family.names.index(name)) if are_variants else (0, -len(modules[name]))
        is_named = any(requirement.name == name for requirement in named)
        return tier, bool(unmet_by(wheels[name])), not is_named, not wheels[name].requested, order

    best, other = sorted(members, key=rank)
    for kept, dropped in ((best, other), (other, best)):
        if are_variants or _covers(modules[kept], modules[dropped]):
            reason = f"{kept} {wheels[kept].version} installs {shared} too, and takes its place"
            unmet = unmet_by(wheels[kept])
            if unmet:
                reason += f", although {unmet[0]} is asked for; pin {kept} to such a version"
            return Replacement(dropped, kept, reason, is_warning=bool(unmet))
    return None


def _modules_in(member_names: Collection[str]) -> set[str]:
    modules = filter(None, map(module_at, map(site_path, member_names)))
    return {module for module in modules if not is_accidental(module)}


def _covers(kept: set[str], dropped: set[str]) -> bool:
    """Whether *kept* has each top-level name of *dropped*, and most of its modules, as a fork or another build does."""
    top_level = {module.partition(".")[0] for module in kept}
    return all(module.partition(".")[0] in top_level for module in dropped) and len(kept & dropped) > len(dropped) / 2


def _requirements_on(names: Collection[str], environment: Environment, named: Sequence[Requirement]) -> list[str]:
    lines = [f"{requirement.name}{requirement.specifier}" for requirement in named if requirement.name in names]
    for wheel in environment.having("wheel"):
        lines += [line for line in wheel.requires if canonicalize_name(pep508.parse(line).name) in names]
    return lines
