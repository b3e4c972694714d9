"""What [tool.poetry] says in a pyproject.toml: sources, groups, and the older table of dependencies."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from bundler.net.index import PYPI
from bundler.request.inputs import Address, AddressUse, PythonRange
from bundler.request.readers import poetry_versions
from bundler.request.readers.reader import LineError, Reading
from bundler.request.readers.requirement_line import source_location
from bundler.request.readers.table import Table
from bundler.request.readers.uv_settings import with_login
from bundler.request.requirement import Requirement
from bundler.system.graph import reachable


def source_url(name: str, url: str) -> str:
    return with_login(url.rstrip("/"), "POETRY_HTTP_BASIC", name)


def variants_of(dependencies: Table, name: str) -> list[Table]:
    """A dependency is a version, a table, or a list of tables for different machines."""
    if isinstance(dependencies.data[name], str):
        return [Table({"version": dependencies.text(name)}, dependencies.path)]
    return dependencies.tables(name)


def names_in(lines: Iterable[str]) -> set[str]:
    """The packages named in lines like "PySocks (>=1.5.6)"."""
    return {canonicalize_name(re.split(r"[^\w.-]", line)[0]) for line in lines}


def packages_of_extras(table: Table, extras: Collection[str]) -> set[str]:
    """The packages that these extras list, in the `extras` of a project or a lock."""
    listed, names = table.table("extras"), set()
    for extra in listed:
        if canonicalize_name(extra) in extras:
            names |= names_in(listed.texts(extra))
    return names


def marker_of(variant: Table) -> str:
    tests = [variant.text("markers"), poetry_versions.python_marker(variant.text("python"))]
    if platforms := re.findall(r"(!=)?\s*(\w+)", variant.text("platform")):
        joiner = " and " if platforms[0][0] else " or "
        tests.append(joiner.join(f'sys_platform {operator or "=="} "{name}"' for operator, name in platforms))
    return " and ".join(f"({test})" for test in tests if test)


def python_range(table: Table, key: str) -> PythonRange:
    try:
        return PythonRange(poetry_versions.python_versions(table.text(key)), str(table.path))
    except LineError as error:
        raise table.error(key, f"is not a range of versions: {table.text(key)}") from error


class PoetryTables:
    def __init__(self, document: Table, reading: Reading) -> None:
        self._poetry = document.table("tool", "poetry")
        self._reading = reading
        self._dependencies = self._poetry.table("dependencies")
        self._groups = self._poetry.table("group")
        self.name = self._poetry.text("name")
        self.has_dependencies = "dependencies" in self._poetry
        self.extras = list(self._poetry.table("extras"))
        self.groups = [*self._groups, *(["dev"] if self._poetry.table("dev-dependencies") else [])]

    @property
    def python_ranges(self) -> list[PythonRange]:
        return [python_range(self._dependencies, "python")] if "python" in self._dependencies else []

    def addresses(self) -> Iterator[Address]:
        """The primary sources in their order, in place of PyPI if there are any, and then the supplemental ones."""
        origin = self._poetry.origin("source")
        by_priority: dict[str, list[str]] = {}
        for source in self._poetry.tables("source"):
            by_priority.setdefault(_priority(source), []).append(self._url_of(source))
        primaries = [*by_priority.get("default", []), *by_priority.get("primary", [])]
        if primaries and PYPI not in primaries:
            yield Address(primaries.pop(), AddressUse.MAIN_INDEX, origin)
        yield from (Address(url, AddressUse.EXTRA_INDEX, origin) for url in primaries if url != PYPI)
        for url in (*by_priority.get("secondary", []), *by_priority.get("supplemental", [])):
            yield Address(url, AddressUse.FALLBACK_INDEX, origin)

    def main_requirements(self, extras: frozenset[str]) -> list[Requirement]:
        """Those that *extras* list, and those that are not optional. One that any extra lists is optional."""
        chosen = packages_of_extras(self._poetry, extras)
        in_extras = packages_of_extras(self._poetry, set(map(canonicalize_name, self.extras)))
        names = [name for name in self._dependencies if canonicalize_name(name) not in in_extras - chosen]
        return self._requirements(self._dependencies, names, chosen)

    def all_main_requirements(self) -> list[Requirement]:
        return self._requirements(self._dependencies)

    def extras_listing(self, package: str) -> set[str]:
        extras = map(canonicalize_name, self.extras)
        return {extra for extra in extras if package in packages_of_extras(self._poetry, [extra])}

    def is_in_a_group(self, package: str) -> bool:
        tables = [
            self._poetry.table("dev-dependencies"),
            *(self._groups.table(name, "dependencies") for name in self._groups),
        ]
        return any(package in names_in(table) for table in tables)

    def source_constraints(self) -> list[Requirement]:
        """Each dependency that names a source, chosen or not: a lock has one source for a package, whoever needs it."""
        tables = [self._dependencies, self._poetry.table("dev-dependencies")]
        tables += [self._groups.table(name, "dependencies") for name in self._groups]
        constraints = []
        for table in tables:
            for name in table:
                if any("source" in variant for variant in variants_of(table, name)):
                    constraints += self._requirements(table, [name])
        return [replace(each, specifier=SpecifierSet(), extras=frozenset()) for each in constraints if each.index]

    def group_requirements(self, name: str) -> list[Requirement]:
        requirements = self._requirements(self._poetry.table("dev-dependencies"), chosen=()) if name == "dev" else []
        for key in reachable(self._groups.keys_for(name), self._included_groups):
            requirements += self._requirements(self._groups.table(key, "dependencies"), chosen=())
        return requirements

    def _included_groups(self, key: str) -> Iterator[str]:
        for name in self._groups.table(key).texts("include-groups"):
            yield from self._groups.keys_for(canonicalize_name(name))

    def _requirements(
        self, dependencies: Table, names: Iterable[str] | None = None, chosen: Collection[str] | None = None
    ) -> list[Requirement]:
        """Those of *names*, or all. If *chosen* is given, an optional one must be in it."""
        requirements = []
        for name in dependencies if names is None else names:
            if name.lower() == "python":
                continue
            package = canonicalize_name(name)
            with self._reading.catch_errors(str(dependencies.path), name):
                for variant in variants_of(dependencies, name):
                    if chosen is None or package in chosen or not variant.flag("optional"):
                        requirements.append(self._requirement(package, variant, dependencies.origin(name)))
        return requirements

    def _requirement(self, name: str, variant: Table, origin: str) -> Requirement:
        requirement = Requirement(
            name,
            extras=frozenset(map(canonicalize_name, variant.texts("extras"))),
            marker=variant.parsed_marker("markers", marker_of(variant)),
            origin=origin,
        )
        if url := source_location(variant):
            return replace(requirement, url=url)

        *older, newest = poetry_versions.alternatives(variant.text("version"))
        if older:
            words = f"took {name}{newest} for {variant.text('version')}: only the newest of separate ranges is tried"
            self._reading.inputs.warnings.append(words)
        index = self._named_source(variant.text("source")) if "source" in variant else None
        return replace(requirement, specifier=newest, index=index)

    def _named_source(self, name: str) -> str:
        for source in self._poetry.tables("source"):
            if source.text("name").lower() == name.lower():
                return self._url_of(source)
        if name.lower() == "pypi":
            return PYPI
        raise LineError(f"there is no source called {name}; add it under [[tool.poetry.source]]")

    def _url_of(self, source: Table) -> str:
        if source.text("name").lower() == "pypi" and "url" not in source:
            return PYPI
        return source_url(source.text("name"), source.required_text("url"))


def _priority(source: Table) -> str:
    """Before Poetry 1.5, two flags said it."""
    flagged = (priority for priority in ("default", "secondary") if source.flag(priority))
    priority = source.text("priority").lower() or next(flagged, "primary")
    if priority not in ("default", "primary", "secondary", "supplemental", "explicit"):
        raise source.error("priority", "should be primary, supplemental or explicit")
    return priority
