"""[tool.uv.sources] and [tool.uv.workspace]: where a project's requirements really come from."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from packaging.utils import NormalizedName, canonicalize_name

from bundler.errors import UsageError
from bundler.request import settings
from bundler.request.readers import uv_settings
from bundler.request.readers.project import Project, unless_any_marker
from bundler.request.readers.reader import Reading
from bundler.request.readers.requirement_line import and_markers, source_location
from bundler.request.readers.table import Table, load_toml
from bundler.request.requirement import Requirement


class Workspace:
    """A project, the root whose settings it shares, and the other members. A project alone is its own root."""

    def __init__(self, project: Project, reading: Reading) -> None:
        self.project = project
        self.root = _root_of(project, reading)
        self.own_projects = {project.name: project}  # those whose requirements were taken
        self.index_constraints: list[Requirement] = []  # constraints that tie packages to their indexes
        self._reading = reading
        self._members = {self.root.name: self.root}
        for folder in _member_folders(self.root.document):
            member = Project(load_toml(folder / "pyproject.toml"), reading)
            self._members[member.name] = member

    def requirements(self) -> list[Requirement]:
        """What the project needs with the extras and groups that were chosen."""
        reading = self._reading
        requirements = self._requirements_of(self.project, reading.extras, reading.groups, ())
        if "project" not in self.project.document and self.root is self.project:
            # As for `uv sync`: a workspace whose root is no project stands for all of its members.
            for member in self._members.values():
                if member is not self.project:
                    requirements += self._requirements_of(member, frozenset(), frozenset(), ())
        return requirements

    def from_sources(self, requirements: Iterable[Requirement]) -> list[Requirement]:
        """Apply the root's sources to requirements that it states itself, such as its overrides."""
        sources = self._sources_for(self.root, self._reading.extras, self._reading.groups)
        sourced: list[Requirement] = []
        for requirement in requirements:
            sourced += self._from_source(requirement, sources.get(requirement.name, []), ())
        return sourced

    def _requirements_of(
        self, project: Project, extras: frozenset[str], groups: frozenset[str], ancestors: tuple[object, ...]
    ) -> list[Requirement]:
        if (project.path, extras) in ancestors:
            return []  # members may need one another
        self.own_projects[project.name] = project
        ancestors = (*ancestors, (project.path, extras))
        declared = project.requirements(extras, groups)
        sources = self._sources_for(project, extras | project.included_extras, groups)
        for name, entries in sources.items():
            self.index_constraints += [self._on_index(name, entry, project) for entry in entries if "index" in entry]

        requirements: list[Requirement] = []
        for requirement in declared:
            requirement = _from_folder(requirement, project.folder)
            requirements += self._from_source(requirement, sources.get(requirement.name, []), ancestors)
        return requirements

    def _sources_for(self, project: Project, extras: frozenset[str], groups: frozenset[str]) -> dict[str, list[Table]]:
        """A member's own source for a package takes the place of the root's."""
        sources: dict[NormalizedName, list[Table]] = {}
        for table in (self.root.uv.table("sources"), project.uv.table("sources")):
            for name in table:
                entries = table.tables(name)
                sources[canonicalize_name(name)] = [entry for entry in entries if _is_chosen(entry, extras, groups)]
        return {name: entries for name, entries in sources.items() if not self._is_switched_off(name)}

    def _is_switched_off(self, name: NormalizedName) -> bool:
        """Whether uv is told to overlook a package's source. That gets a note, since the package may be private."""
        uv, in_variable = self.root.uv, (settings.variable("UV_NO_SOURCES_PACKAGE") or "").split()
        switches = {
            uv.origin("no-sources"): uv.flag("no-sources"),
            uv.origin("no-sources-package"): name in map(canonicalize_name, uv.texts("no-sources-package")),
            "UV_NO_SOURCES": settings.is_on("UV_NO_SOURCES"),
            "UV_NO_SOURCES_PACKAGE": name in map(canonicalize_name, in_variable),
        }
        origin = next((origin for origin, is_on in switches.items() if is_on), None)
        if origin:
            self._reading.inputs.warnings.append(f"did not use the source of {name}, because of {origin}")
        return bool(origin)

    def _from_source(
        self, requirement: Requirement, entries: list[Table], ancestors: tuple[object, ...]
    ) -> Iterator[Requirement]:
        entries = [entry for entry in entries if "index" not in entry]
        for entry in entries:
            marker = and_markers(requirement.marker, entry.marker("marker"))
            if own_project := self._own_project(requirement.name, entry):
                needs = self._requirements_of(own_project, requirement.extras, frozenset(), ancestors)
                yield from (replace(needed, marker=and_markers(marker, needed.marker)) for needed in needs)
            elif url := source_location(entry):
                yield _from_folder(replace(requirement, url=url, marker=marker), entry.path.parent)
            else:
                raise entry.error("index", "is missing, and so are git, url, path and workspace")
        markers = [entry.marker("marker") for entry in entries]
        if None not in markers:
            yield unless_any_marker(requirement, markers)

    def _own_project(self, name: str, entry: Table) -> Project | None:
        """The project that a source names, if only its requirements are wanted and not a wheel of it."""
        if entry.data.get("package") is False:
            return Project(load_toml(entry.path.parent / entry.text("path") / "pyproject.toml"), self._reading)
        if not entry.flag("workspace"):
            return None
        if name not in self._members:
            raise UsageError(
                f"{entry.path} takes {name} from its workspace, which has no such member here",
                hint="read the file in a whole checkout of the project, or give its uv.lock to -r",
            )
        return self._members[name]

    def _on_index(self, name: str, entry: Table, project: Project) -> Requirement:
        tables = [project.uv, self.root.uv, *filter(None, [uv_settings.settings_in(self.root.folder)])]
        in_files = chain.from_iterable(map(uv_settings.indexes_of, tables))
        for index in (*uv_settings.indexes_in_variables(), *in_files):
            if index.name.lower() == entry.text("index").lower():
                if index.is_flat:
                    self._reading.inputs.flat_indexes.add(index.url)
                origin = f"{entry.path} (tool.uv.sources.{name})"
                return Requirement(name, marker=entry.marker("marker"), origin=origin, index=index.url_with_login)
        raise UsageError(
            f"{entry.path} takes {name} from the index {entry.text('index')}, and does not say where that is",
            hint=f"add it under [[tool.uv.index]], or set UV_INDEX={entry.text('index')}=URL",
        )


def _is_chosen(entry: Table, extras: frozenset[str], groups: frozenset[str]) -> bool:
    limits = (("extra", extras), ("group", groups))
    return all(canonicalize_name(entry.text(key)) in chosen for key, chosen in limits if key in entry)


def _from_folder(requirement: Requirement, folder: Path) -> Requirement:
    """Each member's paths start from its own folder."""
    if not requirement.url or ":" in requirement.url or requirement.url.startswith("~"):
        return requirement
    return replace(requirement, url=str(folder.absolute() / requirement.url))


def _member_folders(document: Table) -> list[Path]:
    workspace = document.table("tool", "uv", "workspace")
    root = glob.escape(os.path.abspath(document.path.parent))

    def matching(key: str) -> set[Path]:
        matches = (glob.glob(os.path.join(root, pattern), recursive=True) for pattern in workspace.texts(key))
        return {Path(os.path.abspath(path)) for path in chain.from_iterable(matches)}

    folders = matching("members") - matching("exclude")
    return sorted(folder for folder in folders if (folder / "pyproject.toml").is_file())


def _root_of(project: Project, reading: Reading) -> Project:
    if "workspace" in project.uv:
        return project
    folder = Path(os.path.abspath(project.folder))
    for parent in folder.parents:
        if os.path.isfile(parent / "pyproject.toml"):
            document = load_toml(parent / "pyproject.toml")
            return Project(document, reading) if folder in _member_folders(document) else project
    return project
