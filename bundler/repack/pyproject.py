"""Reads an sdist's pyproject.toml, and the parts of its [project] table that every back end treats alike."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import tomli
from packaging.utils import canonicalize_name

from bundler.repack.contents import Requirements
from bundler.repack.declined import DeclinedError
from bundler.repack.sdist import Sdist

T = TypeVar("T")


@dataclass(frozen=True)
class BuildTable:
    """A key that is absent reads as empty. One of the wrong type is declined."""

    values: dict[str, Any]

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def table(self, *keys: str) -> BuildTable:
        table = self
        for key in keys:
            table = BuildTable(table._typed(key, {}))
        return table

    def text(self, key: str) -> str:
        return self._typed(key, "")

    def texts(self, key: str) -> list[str]:
        items: list[Any] = self._typed(key, [])
        return [BuildTable({key: item}).text(key) for item in items]

    def tables(self, key: str) -> list[BuildTable]:
        items: list[Any] = self._typed(key, [])
        return [BuildTable({key: item}).table(key) for item in items]

    def require_only(self, name: str, *understood: str) -> None:
        for key in self.values:
            if key not in understood:
                raise DeclinedError(f"it sets {key!r} in [{name}]")

    def _typed(self, key: str, empty: T) -> T:
        value = self.values.get(key, empty)
        if not isinstance(value, type(empty)):
            raise DeclinedError(f"{key!r} in its pyproject.toml is of the wrong type")
        return value


def read_pyproject(sdist: Sdist) -> BuildTable:
    if not sdist.is_file("pyproject.toml"):
        return BuildTable({})
    try:
        return BuildTable(tomli.loads(sdist.read_text("pyproject.toml")))
    except (ValueError, RecursionError) as error:
        raise DeclinedError("its pyproject.toml is malformed") from error


def entry_points(project: BuildTable) -> dict[str, list[str]]:
    return entry_points_in(project.table("entry-points"), project.table("scripts"), project.table("gui-scripts"))


def entry_points_in(by_group: BuildTable, console_scripts: BuildTable, gui_scripts: BuildTable) -> dict[str, list[str]]:
    tables = [(group, by_group.table(group)) for group in by_group.values]
    groups: dict[str, list[str]] = {}
    for group, table in (*tables, ("console_scripts", console_scripts), ("gui_scripts", gui_scripts)):
        for name in table.values:
            groups.setdefault(group, []).append(f"{name} = {table.text(name)}")
    return groups


def requirements(project: BuildTable) -> Requirements:
    extras = project.table("optional-dependencies")
    return Requirements(project.texts("dependencies"), {extra: extras.texts(extra) for extra in extras.values})


def require_only_tools(tools: Iterable[str], harmless: Collection[str]) -> None:
    """Any other tool that a build needs may be a plugin, which can change the wheel without being called."""
    for tool in tools:
        name = canonicalize_name(re.split(r"[^\w.-]", tool.strip())[0])
        if name not in harmless:
            raise DeclinedError(f"its build needs {name}")
