"""Which requirements apply on a target, and which a set of packages leaves unmet."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import lru_cache
from typing import Iterable

from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import InvalidVersion, Version

from bundler.target import loose
from bundler.target.model import Target
from bundler.target.tags import marker_values

_EXTRA = re.compile(r"""extra\s*==\s*["']([^"']+)["']""")


@lru_cache(maxsize=None)
def parse(line: str) -> Requirement:
    """A line of a package's metadata. The result is shared between callers, so leave it as it is."""
    try:
        return Requirement(line)
    except InvalidRequirement:
        with suppress(InvalidRequirement):
            return Requirement(loose.repair_requirement(line))
        raise


def marker_holds(marker: Marker | None, target: Target, extras: Iterable[str] = ()) -> bool:
    if marker is None:
        return True
    values = marker_values(target)
    try:
        return any(marker.evaluate({**values, "extra": extra}) for extra in ("", *extras))
    except (UndefinedComparison, UndefinedEnvironmentName):
        return False


def extras_named(line: str) -> list[str]:
    """The extras that a Requires-Dist line belongs to, found without the cost of parsing it."""
    return _EXTRA.findall(line)


def allows(requirement: Requirement, version: str) -> bool:
    try:
        return requirement.specifier.contains(Version(version), prereleases=True)
    except InvalidVersion:
        return not requirement.specifier


def without_marker(requirement: Requirement) -> str:
    """A requirement as a name, extras and versions. A URL is left out: it may hold credentials."""
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    return f"{requirement.name}{extras}{requirement.specifier}"
