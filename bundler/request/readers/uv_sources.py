"""[tool.uv.sources] and [tool.uv.workspace]: where a project's requirements really come from.

uv locks a whole workspace at once, with all its extras and groups, and a package has one source in that lock. So a
source that is written for one member, extra or group holds for all that need the package. Only `conflicts` and markers
give a package more than one.
"""

from __future__ import annotations

import glob
import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from packaging.markers import Marker
from packaging.utils import NormalizedName, canonicalize_name

from bundler.errors import UsageError
from bundler.net import urls
from bundler.request import settings
from bundler.request.readers import uv_settings
from bundler.request.readers.lock import file_url
from bundler.request.readers.project import Project, unless_any_marker
from bundler.request.readers.reader import Reading
from bundler.request.readers.requirement_line import and_markers, source_location
from bundler.request.readers.table import Table, load_toml
from bundler.request.readers.uv_settings import ConflictItem
from bundler.request.requirement import Requirement


class Workspace:
    """A project, the root whose settings it shares, and the other members. A project alone is its own root."""

    def __init__(self, project: Project, reading: Reading) -> None:
        self.project = project
        self.root = _root_of(project, reading)
        self.own_projects = {project.name: project}  # those whose requirements were taken
        self._reading = reading
        self._members = {self.root.name: self.root}
        for folder in _member_folders(self.root.document):
            member = Project(load_toml(folder / "pyproject.toml"), reading)
            self._members[member.name] = member
        self._members[project.name] = project
        self._conflicts: list[list[ConflictItem]] = []
        for member in self._members.values():
            self._conflicts += uv_settings.conflicts_in(member.uv, member.name)
        # Each extra and group that was taken, with the markers under which it was. None is for every target.
        self._taken: dict[ConflictItem, list[Marker | None]] = {}
        self._included_groups: list[
            ConflictItem
        ] = []  # those in a conflict. They cannot go with its other side either.

    def requirements(self) -> list[Requirement]:
        """What the project needs with the extras and groups that were chosen. Call this first."""
        reading = self._reading
        requirements = self._requirements_of(self.project, reading.extras, reading.groups, None, ())
        if "project" not in self.project.document and self.root is self.project:
            # As for `uv sync`: a workspace whose root is no project stands for all of its members.
            for member in self._members.values():
                if member is not self.project:
                    requirements += self._requirements_of(member, frozenset(), frozenset(), None, ())
        everywhere = [choice for choice, markers in self._taken.items() if None in markers] + self._included_groups
        uv_settings.require_no_conflict(self._conflicts, everywhere, [self.project.name], self.project.path)
        return requirements

    def source_constraints(self) -> Iterator[Requirement]:
        """Constraints that tie packages to their sources, for when it is another package that needs them."""
        for project in {**self._members, **self.own_projects}.values():
            for name, entries in self._sources_for(project).items():
                # An override takes the place of the requirement with its source, and has only the root's plain ones.
                if name in self._reading.inputs.metadata_edits.overridden:
                    entries = [each for each in entries if each.path == self.root.path and not _limit_of(each, project)]
                for entry in entries:
                    yield from self._constraints_from(entry, name, project)
        for name in sorted(self._members.keys() - self.own_projects.keys() - {""}):
            yield Requirement(name, url=file_url(self._members[name].folder), origin=str(self.root.path))

    def from_sources(self, requirements: Iterable[Requirement]) -> list[Requirement]:
        """Apply the root's sources to requirements that it states itself, such as its overrides."""
        sources = self._sources_for(self.root)
        sourced: list[Requirement] = []
        for requirement in requirements:
            sourced += self._from_source(requirement, sources.get(requirement.name, []), ())
        return sourced

    def _requirements_of(
        self,
        project: Project,
        extras: frozenset[str],
        groups: frozenset[str],
        marker: Marker | None,
        ancestors: tuple[object, ...],
    ) -> list[Requirement]:
        """*marker* says where the project is needed."""
        if (project.path, extras) in ancestors:
            return []  # members may need one another
        self.own_projects[project.name] = project
        ancestors = (*ancestors, (project.path, extras))
        declared = project.requirements(extras, groups)
        choices = [ConflictItem(project.name, "project")]
        named_extras = extras | project.extras_named_by(groups)
        reached = [ConflictItem(project.name, "extra", name) for name in sorted(named_extras | project.included_extras)]
        reached += [ConflictItem(project.name, "group", name) for name in project.with_included_groups(groups)]
        for choice in reached:
            is_named = choice.name in (named_extras if choice.kind == "extra" else groups)
            if is_named or not self._is_in_conflict(choice):
                choices.append(choice)
                continue
            # uv copies the requirements of an extra or a group that another includes, and not its side in a conflict.
            self._included_groups += [choice] if choice.kind == "group" and not marker else []
            if any(_limit_of(entry, project) == choice for entry in _all_sources(project)):
                self._reading.inputs.warnings.append(
                    f"as uv does, did not use the sources for the {choice.kind} {choice.name} of {project.name}, "
                    f"since only another {choice.kind} asks for it: name it too"
                )
        for choice in choices:
            self._taken.setdefault(choice, []).append(marker)

        sources = self._sources_for(project, choices)
        requirements: list[Requirement] = []
        for requirement in declared:
            requirement = replace(requirement, marker=and_markers(marker, requirement.marker))
            requirement = _from_folder(requirement, project.folder)
            requirements += self._from_source(requirement, sources.get(requirement.name, []), ancestors)
        return requirements

    def _sources_for(self, project: Project, taken: Collection[ConflictItem] | None = None) -> dict[str, list[Table]]:
        """The sources that hold for a project. A member's own source for a package takes the place of the root's."""
        taken = self._taken if taken is None else taken
        sources: dict[NormalizedName, list[Table]] = {}
        for owner in (self.root, project):
            table = owner.uv.table("sources")
            for name in table:
                entries = table.tables(name)
                chosen = [entry for entry in entries if _limit_of(entry, project) in (None, *taken)]
                unchosen = self._holding_unchosen(entries, project) if owner is project else []
                sources[canonicalize_name(name)] = chosen or unchosen
        return {name: entries for name, entries in sources.items() if not self._is_switched_off(name)}

    def _holding_unchosen(self, entries: list[Table], project: Project) -> list[Table]:
        """Of a package's sources, those that hold although their extra or group was not chosen."""
        holding = [entry for entry in entries if not self._is_in_conflict(_limit_of(entry, project))]
        # uv cannot lock two for one machine. Such a project is for `uv pip install`, which takes only the chosen.
        markers = [entry.text("marker") for entry in holding]
        return holding if len(set(markers)) == len(markers) else []

    def _is_in_conflict(self, choice: ConflictItem | None) -> bool:
        return any(choice in conflict for conflict in self._conflicts)

    def _constraints_from(self, entry: Table, name: str, project: Project) -> Iterator[Requirement]:
        origin = f"{entry.path} (tool.uv.sources.{name})"
        if "index" in entry:
            constraint = Requirement(name, origin=origin, index=self._index_url(name, entry, project))
        elif name not in self.own_projects and name not in self._reading.overridden and source_location(entry):
            constraint = Requirement(name, origin=origin, url=_absolute_location(entry))
        else:
            return
        limit = _limit_of(entry, project)
        for marker in self._taken[limit] if limit and self._is_in_conflict(limit) else [None]:
            yield replace(constraint, marker=and_markers(marker, entry.marker("marker")))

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
                yield from self._requirements_of(own_project, requirement.extras, frozenset(), marker, ancestors)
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

    def _index_url(self, name: str, entry: Table, project: Project) -> str:
        tables = [project.uv, self.root.uv, *filter(None, [uv_settings.settings_in(self.root.folder)])]
        in_files = chain.from_iterable(map(uv_settings.indexes_of, tables))
        for index in (*uv_settings.indexes_in_variables(), *in_files):
            if index.name.lower() == entry.text("index").lower():
                if index.is_flat:
                    self._reading.inputs.flat_indexes.add(index.url)
                return index.url_with_login
        raise UsageError(
            f"{entry.path} takes {name} from the index {entry.text('index')}, and does not say where that is",
            hint=f"add it under [[tool.uv.index]], or set UV_INDEX={entry.text('index')}=URL",
        )


def _all_sources(project: Project) -> list[Table]:
    table = project.uv.table("sources")
    return list(chain.from_iterable(map(table.tables, table)))


def _limit_of(entry: Table, project: Project) -> ConflictItem | None:
    """The extra or group that a source is written for, if any."""
    for kind in ("extra", "group"):
        if kind in entry:
            return ConflictItem(project.name, kind, canonicalize_name(entry.text(kind)))
    return None


def _absolute_location(entry: Table) -> str:
    location = source_location(entry) or ""
    path, hash_sign, fragment = location.partition("#")
    return file_url(urls.local_path(path, entry.path.parent)) + hash_sign + fragment if "path" in entry else location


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
