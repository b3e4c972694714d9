"""Which of a release's wheels suit a target, or why none does."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from bundler.net.index import IndexFile
from bundler.system import text
from bundler.target import tags
from bundler.target.model import Target

_SHOWN = 8


def suitable_wheels(wheels: Sequence[IndexFile], target: Target) -> list[IndexFile]:
    """Best first."""
    ranks = {wheel: rank for wheel in wheels if (rank := tags.rank(wheel.filename, target)) is not None}
    by_rank = sorted(ranks, key=ranks.__getitem__)
    # A build tag carries a fix, so the highest wins.
    return sorted(by_rank, key=lambda wheel: _build_tag(wheel.filename), reverse=True)


def _build_tag(filename: str) -> tuple[int, str]:
    parts = filename.split("-")
    match = re.match(r"([0-9]+)(.*)", parts[2]) if len(parts) == 6 else None
    return (int(match[1]), match[2]) if match else (-1, "")


def with_newest_system(target: Target) -> Target:
    return replace(target, glibc=target.glibc and "2.99", macos=target.macos and "99.0")


def why_none_suits(filenames: Sequence[str], target: Target) -> str:
    newest_system = with_newest_system(target)
    for_newer_systems = [filename for filename in filenames if tags.rank(filename, newest_system) is not None]
    floors = [floor for filename in for_newer_systems if (floor := tags.system_floor([filename]))]
    if floors:
        system, has = ("glibc", target.glibc) if target.glibc else ("macOS", target.macos)
        return f"its wheel needs {system} {min(floors, key=text.numbers)}; the target has {has}"

    offered = [tag.split("-") for filename in filenames for tag in tags.wheel_tags(filename)]
    platforms = _platforms(newest_system)
    pythons = {python for python, _, platform in offered if platform in platforms}
    others = sorted(pythons, key=lambda python: (len(python), python)) or sorted({tag[-1] for tag in offered})
    shown = ", ".join(others[:_SHOWN])
    return f"it has no wheel for Python {target.python_series} on {target.platform}, only for {shown}"


@cache
def _platforms(target: Target) -> frozenset[str]:
    return frozenset(tag.rpartition("-")[2] for tag in tags.tag_ranks(target))
