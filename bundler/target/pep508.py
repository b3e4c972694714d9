"""Parses the requirements in packages' metadata, repairing the malformed ones of old releases, and evaluates them."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import lru_cache
from typing import Iterable

from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import InvalidVersion, Version

from bundler.target.model import Target
from bundler.target.tags import marker_values

# Each is a pattern and what replaces it. They apply in turn, so one line can be cured of several.
_REPAIRS = (
    (r"""['"]""", ""),  # >='2.7'
    (r"!=~([0-9]+(?:\.[0-9]+)*)", r"!=\1.*"),  # !=~5.0
    (r"([0-9])\*", r"\1.*"),  # !=3.0*
    (r"([<>]=?\s*[0-9]+(?:\.[0-9]+)*)\.\*(?![.\w])", r"\1"),  # >=1.9.*
    (r"([0-9*])\s*(?=[<>]|[=~!]=)", r"\1,"),  # >=7.2<8
    (r",\s*(\)?\s*)$", r"\1"),  # >=3.6,
    (r">\s*dev\b", ">0.dev0"),  # >dev
    (r"((?:a|b|rc|post|dev)[0-9]+)\.0\b", r"\1"),  # >=9.0a1.0
)
_NAME_AND_EXTRAS = re.compile(r"[\w.\s-]*(?:\[[^\]]*\])?")
_EXTRA = re.compile(r"""extra\s*==\s*["']([^"']+)["']""")


def repair_specifier(specifier: str) -> str:
    for pattern, replacement in _REPAIRS:
        specifier = re.sub(pattern, replacement, specifier)
    return specifier


def _repair_requirement(line: str) -> str:
    """Only the version limits are touched: a name may end in a digit, and a marker needs its quotes."""
    requirement, semicolon, marker = line.partition(";")
    specifier = _NAME_AND_EXTRAS.sub("", requirement, count=1)
    name = requirement[: len(requirement) - len(specifier)]
    return name + repair_specifier(specifier) + semicolon + marker


@lru_cache(maxsize=None)
def parse(line: str) -> Requirement:
    """A line of a package's metadata. The result is shared between callers, so leave it as it is."""
    try:
        return Requirement(line)
    except InvalidRequirement:
        with suppress(InvalidRequirement):
            return Requirement(_repair_requirement(line))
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


def without_limits(line: str) -> str:
    """The same requirement, for any version."""
    requirement = parse(line)
    name = without_marker(requirement)[: -len(str(requirement.specifier)) or None]
    return f"{name}; {requirement.marker}" if requirement.marker else name


def as_far_as_met(line: str, version: str) -> str:
    """The requirement, less its limits if *version* breaks them."""
    return line if allows(parse(line), version) else without_limits(line)
