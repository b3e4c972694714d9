"""What the standard library of a target's Python has, from manifests/stdlib.toml."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

from bundler.catalog.data import load, within
from bundler.system import text
from bundler.target.model import Target


@dataclass(frozen=True)
class _Stdlib:
    newest: str
    modules: dict[str, tuple[str, ...]]  # by the Pythons that have them, as a version specifier
    names: dict[str, tuple[str, ...]]
    absent_on: dict[str, tuple[str, ...]]  # by operating system


@dataclass(frozen=True)
class StandardLibrary:
    modules: frozenset[str]  # top-level ones
    absent: frozenset[str]  # modules and names that only other Pythons or other systems have
    removed: frozenset[str]  # those of them that an earlier Python had
    is_known: bool  # false for a Python that is newer than the catalog, which may have further modules

    def lacks(self, dotted_name: str) -> bool:
        return dotted_name in self.absent


@cache
def standard_library(target: Target) -> StandardLibrary:
    data = load(_Stdlib, "stdlib.toml")
    python = text.minor(target.python_full)
    modules: set[str] = set()
    absent = set(data.absent_on[target.os])
    removed: set[str] = set()
    for pythons, names in data.modules.items():
        if within(python, pythons):
            modules.update(names)
    for pythons, names in [*data.modules.items(), *data.names.items()]:
        if not within(python, pythons):
            absent.update(names)
            if any(within(earlier, pythons) for earlier in _series_before(python)):
                removed.update(names)
    is_known = within(python, f"<={data.newest}")
    return StandardLibrary(frozenset(modules - absent), frozenset(absent), frozenset(removed), is_known)


def _series_before(python: str) -> list[str]:
    return [f"3.{minor}" for minor in range(text.numbers(python)[1])]
