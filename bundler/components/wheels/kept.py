"""What an update keeps of its base's wheels, and what a manifest records so that the next update can."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from packaging.requirements import InvalidRequirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from bundler.archive.wheel import Metadata
from bundler.components.planned import EarlierBundle, Inherited, PlannedEnvironment
from bundler.errors import UsageError
from bundler.format.manifest import Environment
from bundler.format.recorded_request import A_REHEARSAL, FOUND_LIMIT, IMPLIED
from bundler.request.requirement import Requirement
from bundler.solver.candidates import Candidate
from bundler.solver.problem import Problem
from bundler.solver.rules import Cap
from bundler.target import patch_levels, pep508
from bundler.target.model import Target


def implied(base: EarlierBundle | None, planned: PlannedEnvironment) -> list[Requirement]:
    """The base's wheels that fetch itself asked for, such as pip and torchvision, as far as they are still wanted."""
    if not base:
        return []
    wanted = {line.key for line in base.inherited.lines if line.use == IMPLIED}
    counterpart = base.counterpart(planned.backend, planned.target)
    environment = counterpart.environment if counterpart else base.manifest.environments[0]
    wheels = [each for each in environment.having("wheel") if each.key in wanted and each.is_for(planned.target)]
    return [Requirement(wheel.name, extras=frozenset(wheel.extras), is_inherited=True) for wheel in wheels]


def meets(environment: Environment, requirement: str) -> bool:
    """Whether it has that wheel, in a release that the requirement allows."""
    parsed = pep508.parse(requirement)
    wheels = [wheel for wheel in environment.having("wheel") if wheel.name == canonicalize_name(parsed.name)]
    return any(pep508.allows(parsed, wheel.version) for wheel in wheels)


def rehearsed_limits(base: PlannedEnvironment, inherited: Inherited) -> Iterator[Cap]:
    """What an earlier rehearsal found. No other check would find it again, so it holds until the next rehearsal."""
    for line in inherited.lines:
        requirement = pep508.parse(line.with_marker) if (line.use, line.origin) == (FOUND_LIMIT, A_REHEARSAL) else None
        if requirement and pep508.marker_holds(requirement.marker, base.target) and meets(base.environment, line.text):
            reason = f"a later {line.name} failed in the base's rehearsal (--rehearse tries that again)"
            yield Cap(Requirement.of(pep508.parse(line.text)), reason)


def candidates(base: PlannedEnvironment, inherited: Inherited) -> Iterator[Candidate]:
    at_urls = {line.key for line in inherited.lines if line.url} | inherited.unpublished
    locked = {line.key for line in inherited.lines if line.locked}
    locked_versions = {each.name: each.version for each in base.environment.packages if each.key in locked}
    for package, link in base.having("wheel"):
        if locked_versions:
            requires = _as_far_as_met(package.requires, locked_versions)
            stated = _as_far_as_met(package.stated_requires, locked_versions)
            package = replace(package, requires=requires, stated_requires=stated)
        version = Version(package.version)
        yield Candidate(package.name, version, link, kept=package, is_irreplaceable=package.key in at_urls)


def _as_far_as_met(lines: Sequence[str], versions: Mapping[str, str]) -> tuple[str, ...]:
    """Without the limits that these *versions* break. A lock may do that on purpose, and an update leaves it so."""
    locked = [versions.get(canonicalize_name(pep508.parse(line).name)) for line in lines]
    return tuple(pep508.as_far_as_met(line, one) if one else line for line, one in zip(lines, locked, strict=True))


def yielding_to_urls(requirements: Sequence[Requirement]) -> list[Requirement]:
    """A new URL or folder replaces the base's limits on its package, whose name may have been known only now."""
    at_urls = {line.name for line in requirements if line.url and not line.is_inherited}
    return [
        replace(line, specifier=SpecifierSet(), url=None) if line.is_inherited and line.name in at_urls else line
        for line in requirements
    ]


def require_own_files(
    inherited: Inherited, requirements: Sequence[Requirement], kept: Collection[str], target: Target
) -> None:
    """What came from a URL or a folder must never be looked for on an index, where its namesake is a stranger's."""
    available = {*kept, *(line.name for line in requirements if line.url)}
    for line in inherited.lines:
        if not (line.url and line.asks) or line.name in available:
            continue
        if pep508.marker_holds(pep508.parse(line.with_marker).marker, target):
            raise UsageError(
                f"the base has no {line.name} for {target.describe()}",
                f"it took {line.name} from {line.url}",
                hint=f"name its file, folder or URL again, or give --drop {line.name}",
            )


def stated_requires(problem: Problem, metadata: Metadata, extras: Collection[str], target: Target) -> tuple[str, ...]:
    """`Package.stated_requires`. With it, an update can lift an extra or an override without reading the wheel."""
    overridden = {override.name for override in problem.overrides}
    if not (extras or overridden):
        return ()
    lines, names = [], set()
    for line in problem.metadata_edits.apply(metadata).requires:
        with suppress(InvalidRequirement):  # it belongs to an extra that was not asked for
            requirement = pep508.parse(line)
            if pep508.marker_holds(requirement.marker, target, extras) or patch_levels.matter_to(line):
                plain = pep508.without_marker(requirement)
                lines.append(f"{plain}; {requirement.marker}" if requirement.marker else plain)
                names.add(canonicalize_name(requirement.name))
    return tuple(lines) if extras or names & overridden else ()
