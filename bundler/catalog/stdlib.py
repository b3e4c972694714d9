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
    is_known: bool  # false for a Python that is newer than the catalog, which may have further modules

    def lacks(self, dotted_name: str) -> bool:
        return dotted_name in self.absent


@cache
def standard_library(target: Target) -> StandardLibrary:
    data = load(_Stdlib, "stdlib.toml")
    python = text.minor(target.python_full)
    modules: set[str] = set()
    absent = set(data.absent_on[target.os])
    for pythons, names in data.modules.items():
        (modules if within(python, pythons) else absent).update(names)
    for pythons, names in data.names.items():
        if not within(python, pythons):
            absent.update(names)
    return StandardLibrary(frozenset(modules - absent), frozenset(absent), within(python, f"<={data.newest}"))
