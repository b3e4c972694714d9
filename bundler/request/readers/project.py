"""The requirements that a pyproject.toml declares, in whichever of its tables."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from packaging.dependency_groups import resolve_dependency_groups
from packaging.errors import ExceptionGroup
from packaging.markers import Marker
from packaging.utils import canonicalize_name

from bundler.errors import UsageError
from bundler.request.inputs import PythonRange
from bundler.request.readers.lock import with_extras_decided
from bundler.request.readers.poetry_tables import PoetryTables, names_in
from bundler.request.readers.reader import Reading, files_in, suggest_files
from bundler.request.readers.requirement_line import and_markers, parse_requirement
from bundler.request.readers.table import Table
from bundler.request.readers.unsupported import BUILD_THE_FOLDER
from bundler.request.requirement import Requirement
from bundler.system import text
from bundler.system.graph import reachable
from bundler.target.model import Target


class Project:
    def __init__(self, document: Table, reading: Reading) -> None:
        self.document = document
        self.path = document.path
        self.folder = document.path.parent
        self.uv = document.table("tool", "uv")
        self.poetry = PoetryTables(document, reading)
        self._reading = reading
        self._project = document.table("project")
        self.name: str = canonicalize_name(self._project.text("name") or self.poetry.name)
        self.included_extras: set[str] = set()  # those that other extras, or groups, have asked for so far
        self._dynamic = self._project.texts("dynamic")
        self._optional = self._project.table("optional-dependencies")
        self._groups = document.table("dependency-groups")
        self._pdm_groups = document.table("tool", "pdm", "dev-dependencies")
        self._setuptools = document.table("tool", "setuptools", "dynamic")
        self._hatch = document.table("tool", "hatch", "metadata", "hooks", "requirements_txt")

    @property
    def extras(self) -> set[str]:
        in_files = (*self._setuptools.table("optional-dependencies"), *self._hatch.table("optional-dependencies"))
        return set(map(canonicalize_name, (*self._optional, *self.poetry.extras, *in_files)))

    @property
    def groups(self) -> set[str]:
        older_dev = ["dev"] if self.uv.items("dev-dependencies") else []
        return set(map(canonicalize_name, (*self._groups, *self._pdm_groups, *self.poetry.groups, *older_dev)))

    @property
    def python_ranges(self) -> list[PythonRange]:
        return [PythonRange([self._project.specifier("requires-python")], str(self.path)), *self.poetry.python_ranges]

    def require_dependencies_are_listed(self) -> None:
        if self.poetry.has_dependencies or self._dependency_files():
            return
        is_listed = "project" in self.document and "dependencies" not in self._dynamic
        is_virtual_root = "project" not in self.document and (self._reading.groups or "workspace" in self.uv)
        if is_listed or is_virtual_root:
            return

        ways = [suggest_files([path for path in files_in(self.folder) if path.name != self.path.name])]
        if self.groups:
            ways.append(f"choose from its groups with --group: {text.listing(sorted(self.groups), 'or')}")
        if any(key in self.document for key in ("project", "build-system", "tool")):
            folder = text.quoted(self.folder.absolute())
            ways.append(BUILD_THE_FOLDER.format(folder=folder))
        else:
            ways = ["if it is a spec, give it to --spec"]
        raise UsageError(
            f"{self.path} does not list its dependencies under [project]", hint="; or ".join(filter(None, ways))
        )

    def requirements(self, extras: frozenset[str], groups: frozenset[str]) -> list[Requirement]:
        """What the project needs with these extras and groups. Paths in them are as written."""
        requirements = self._parsed(self._project, "dependencies") + self._in_files(self._dependency_files())
        for extra in sorted(extras):
            requirements += self._extra_requirements(extra)
        requirements = self._with_poetry(self._without_self(requirements, extras), extras)
        for group in sorted(groups):
            requirements += self._group_requirements(group)
        return _for_extras(requirements, extras | self.included_extras)

    def poetry_source_constraints(self) -> list[Requirement]:
        """Poetry locks all extras at once. If only one lists a package, its source there is the only one it has."""
        constraints = []
        for constraint in self.poetry.source_constraints():
            listing = self.poetry.extras_listing(constraint.name)
            for key in self._optional:
                if constraint.name in names_in(self._optional.texts(key)):
                    listing.add(canonicalize_name(key))
            is_elsewhere = constraint.name in names_in(self._project.texts("dependencies"))
            is_only_one = len(listing) == 1 and not (is_elsewhere or self.poetry.is_in_a_group(constraint.name))
            constraints += _for_extras([constraint], listing if is_only_one else self._reading.extras)
        return constraints

    def with_included_groups(self, groups: Iterable[str]) -> set[str]:
        def included_by(group: str) -> Iterator[str]:
            for item in chain.from_iterable(map(self._groups.items, self._groups.keys_for(group))):
                if isinstance(item, dict):
                    yield canonicalize_name(str(item.get("include-group")))

        return set(reachable(groups, included_by))

    def extras_named_by(self, groups: Iterable[str]) -> set[str]:
        """The project's own extras that these groups ask for, as in app[docs]."""
        extras: set[str] = set()
        for group in groups:
            for requirement in self._from_lines(self._group_lines(group), self._groups.origin(group)):
                extras.update(requirement.extras if requirement.name == self.name else ())
        return extras

    def _group_requirements(self, name: str) -> list[Requirement]:
        requirements = self._from_lines(self._group_lines(name), self._groups.origin(name))
        requirements += self._parsed(self.uv, "dev-dependencies") if name == "dev" else []
        for key in self._pdm_groups.keys_for(name):
            requirements += self._parsed(self._pdm_groups, key)
        return self._without_self(requirements, frozenset()) + self.poetry.group_requirements(name)

    def _group_lines(self, name: str) -> Iterable[str]:
        if not self._groups.keys_for(name):
            return ()
        try:
            return resolve_dependency_groups(self._groups.data, name)
        except ExceptionGroup as faults:
            reasons = (str(fault).splitlines()[0] for fault in faults.exceptions)
            raise UsageError(f"{self.path}: the group {name} is not valid", *reasons, hint="mend it") from faults

    def _extra_requirements(self, extra: str) -> list[Requirement]:
        requirements = []
        for key in self._optional.keys_for(extra):
            requirements += self._parsed(self._optional, key)
        by_setuptools = self._setuptools.table("optional-dependencies")
        for key in by_setuptools.keys_for(extra):
            requirements += self._in_files(by_setuptools.table(key).texts("file"))
        by_hatch = self._hatch.table("optional-dependencies")
        for key in by_hatch.keys_for(extra):
            requirements += self._in_files(by_hatch.texts(key))
        return requirements

    def _without_self(self, requirements: Iterable[Requirement], expanded: frozenset[str]) -> list[Requirement]:
        """Replace each project[extra] with that extra's requirements. It never means a package on the index."""
        others = []
        for requirement in requirements:
            if not self.name or requirement.name != self.name:
                others.append(requirement)
                continue
            for extra in sorted(requirement.extras - expanded):
                inner = self._without_self(self._extra_requirements(extra), expanded | {extra})
                others += [replace(needed, marker=and_markers(requirement.marker, needed.marker)) for needed in inner]
                self.included_extras.add(extra)
        return others

    def _with_poetry(self, standard: list[Requirement], extras: frozenset[str]) -> list[Requirement]:
        """Poetry's table stands for [project]'s where that has none, and otherwise only adds to its entries."""
        if "dependencies" not in self._project:
            return standard + self.poetry.main_requirements(extras)
        additions = _for_extras(self.poetry.all_main_requirements(), extras)
        merged = (_with_additions(requirement, additions) for requirement in _for_extras(standard, extras))
        return list(chain.from_iterable(merged))

    def _dependency_files(self) -> list[str]:
        by_setuptools = self._setuptools.table("dependencies").texts("file")
        return [*by_setuptools, *self._hatch.texts("files"), *self._hatch.texts("filename")]

    def _in_files(self, names: Iterable[str]) -> list[Requirement]:
        return list(chain.from_iterable(self._reading.requirements_in(self.folder / name) for name in names))

    def _parsed(self, table: Table, key: str) -> list[Requirement]:
        return self._from_lines(table.texts(key), table.origin(key))

    def _from_lines(self, lines: Iterable[str], origin: str) -> list[Requirement]:
        return requirements_from_lines(lines, origin, self.folder, self._reading)


def requirements_from_lines(lines: Iterable[str], origin: str, folder: Path, reading: Reading) -> list[Requirement]:
    root = Path(os.path.abspath(folder)).as_uri()
    requirements = []
    for line in lines:
        with reading.catch_errors(origin, line):
            # PDM's and Hatch's names for the project's folder.
            spelled_out = line.replace("file:///${PROJECT_ROOT}", root).replace("{root:uri}", root)
            requirements.append(parse_requirement(reading.inputs.expand(spelled_out.removeprefix("-e ")), origin))
    return requirements


def _for_extras(requirements: Iterable[Requirement], extras: Collection[str]) -> list[Requirement]:
    return [replace(each, marker=with_extras_decided(each.marker, extras)) for each in requirements]


def _with_additions(requirement: Requirement, additions: Iterable[Requirement]) -> Iterator[Requirement]:
    own_additions = [addition for addition in additions if addition.name == requirement.name]
    for addition in own_additions:
        yield replace(
            requirement,
            specifier=requirement.specifier & addition.specifier,
            marker=and_markers(requirement.marker, addition.marker),
            url=addition.url or requirement.url,
            index=addition.index,
        )
    yield unless_any_marker(requirement, [addition.marker for addition in own_additions])


def unless_any_marker(requirement: Requirement, markers: list[Marker | None]) -> Requirement:
    """*requirement*, on the targets where none of the markers holds."""
    if not markers:
        return requirement
    covered = [Requirement(requirement.name, marker=marker) for marker in markers]

    def is_left_over(target: Target) -> bool:
        return requirement.applies(target) and not any(other.applies(target) for other in covered)

    return replace(requirement, condition=is_left_over)
