"""The patch levels of a Python series. A target with Python 3.11 may have 3.11.0, or 3.11.9, or any other."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache
from typing import Callable, Iterable, Sequence, TypeVar

from packaging.specifiers import SpecifierSet

from bundler.system import text
from bundler.target.model import Target

T = TypeVar("T")

LEVELS = range(30)  # more than any series has had. The last stands for all later ones too.


def is_unknown(target: Target) -> bool:
    return target.python == target.python_series


def machines(target: Target, allowed: str | None = None) -> list[Target]:
    """*target* with each patch level of its series that the specifier *allowed* takes, oldest first."""
    series, build = text.minor(target.python_full), "t" if target.python_series.endswith("t") else ""
    versions = SpecifierSet(allowed or "").filter(f"{series}.{level}" for level in LEVELS)
    return [replace(target, python=version + build) for version in versions]


def matter_to(line: str) -> bool:
    """Whether a marker, or a requirement that may have one, can hold on some patch levels and not on others."""
    return "python_full_version" in line or "implementation_version" in line


def specifier(targets: Iterable[Target]) -> str | None:
    """One that takes these patch levels of a series and no others. None if they are all of them."""
    return ",".join(operator + version for operator, version in _bounds(targets)) or None


def marker(targets: Iterable[Target], among: Sequence[Target]) -> str | None:
    """One that holds on *targets* and not on the rest of *among*. None if there is no rest."""
    own = set(targets)
    if own.issuperset(among):
        return None
    return " and ".join(f"python_full_version {operator} '{version}'" for operator, version in _bounds(own))


def cached(answer: Callable[[Target], T], content: str) -> Callable[[Target], T]:
    """*answer*, asked once for all the patch levels that no version in the text *content* can tell apart."""
    remembered = lru_cache(maxsize=None)(answer)

    @lru_cache(maxsize=None)
    def first_levels(series: str) -> set[int]:
        named = {0, *map(int, re.findall(rf"{re.escape(series)}\.([0-9]{{1,3}})", content))}
        return named | {level + 1 for level in named}

    @lru_cache(maxsize=None)
    def answer_for(target: Target) -> T:
        if is_unknown(target) or not target.python:
            return remembered(target)
        series = text.minor(target.python_full)
        first = max(level for level in first_levels(series) if level <= _level(target))
        stand_in = replace(target, python=target.python.replace(target.python_full, f"{series}.{first}"))
        return remembered(stand_in)

    return answer_for


def _level(target: Target) -> int:
    return int(target.python_full.rpartition(".")[2])


def _bounds(targets: Iterable[Target]) -> list[tuple[str, str]]:
    by_level = {_level(target): target for target in targets}
    oldest, newest = min(by_level), max(by_level)
    bounds = [(">=", oldest)] if oldest != LEVELS[0] else []
    bounds += [("<=", newest)] if newest < LEVELS[-1] else []
    bounds += [("!=", level) for level in range(oldest, newest) if level not in by_level]
    series = text.minor(by_level[oldest].python_full)
    return [(operator, f"{series}.{level}") for operator, level in bounds]
