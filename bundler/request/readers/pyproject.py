"""pyproject.toml: a project's requirements, with the settings of the tools that manage it."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from packaging.markers import Marker
from packaging.utils import canonicalize_name

from bundler.catalog import backends
from bundler.catalog.packages import packages
from bundler.request import settings
from bundler.request.inputs import Address, AddressUse, BackendClue, Inputs
from bundler.request.readers import pdm_tables, uv_settings
from bundler.request.readers.project import Project, requirements_from_lines, unless_any_marker
from bundler.request.readers.reader import InputFile, Reader, Reading, RequirementRole
from bundler.request.readers.requirement_line import with_checked_url
from bundler.request.readers.table import Table, load_toml, parse_toml
from bundler.request.readers.uv_sources import Workspace
from bundler.request.requirement import Requirement, never
from bundler.request.sources import is_for_torch

_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml")
_UV_LISTS = {
    "constraint-dependencies": RequirementRole.CONSTRAINT,
    "override-dependencies": RequirementRole.OVERRIDE,
    "build-constraint-dependencies": RequirementRole.BUILD_CONSTRAINT,
}


class PyprojectReader(Reader):
    def recognises(self, file: InputFile) -> bool:
        return file.is_named("*.toml") or file.has(r"\[(project|build-system|dependency-groups|tool\.[\w.-]+)\]")

    def read(self, file: InputFile, reading: Reading) -> None:
        read_project(parse_toml(file.content, file.path), file.role, reading)


def read_project(document: Table, role: RequirementRole, reading: Reading) -> None:
    """Add a project's requirements, with the extras and groups of *reading*, and apply its settings."""
    project = Project(document, reading)
    project.require_dependencies_are_listed()
    workspace = Workspace(project, reading)
    requirements = workspace.requirements()
    _read_uv_lists(workspace, reading)
    inputs = reading.inputs
    for requirement in requirements:
        is_overridden = requirement.name in inputs.metadata_edits.overridden
        _add_all([replace(requirement, marker=None) if is_overridden else requirement], role, project, reading)
    # What the chosen ones include is used, and gets no note that it was not.
    included_extras = project.included_extras - reading.extras
    included_groups = project.with_included_groups(reading.groups) - reading.groups
    reading.offer(project.path, project.extras - included_extras, project.groups - included_groups)

    constraints = _source_constraints(workspace, requirements)
    inputs.constraints += constraints
    tied_by_pdm = pdm_tables.read_tables(project, requirements, reading)
    clues = clues_in_indexes([*requirements, *constraints, *tied_by_pdm])
    inputs.backend_clues += clues
    _read_settings(workspace, reading, has_torch_source=bool(clues))

    for own_project in workspace.own_projects.values():
        inputs.python_ranges += own_project.python_ranges
        inputs.projects.append(own_project.folder)
        inputs.metadata_edits.own_projects.add(own_project.name)
    for lock in (workspace.root.folder / name for name in _LOCKS):
        if lock.is_file():
            reading.saw_lock(lock)


def _add_all(requirements: Sequence[Requirement], role: RequirementRole, project: Project, reading: Reading) -> None:
    for requirement in requirements:
        with reading.catch_errors(requirement.origin, str(requirement)):
            reading.add(with_checked_url(requirement, project.folder, reading), role)


def _source_constraints(workspace: Workspace, requirements: Sequence[Requirement]) -> list[Requirement]:
    """The sources that hold for a package whoever needs it, unless a chosen requirement on it names its own."""
    own_markers: dict[str, list[Marker | None]] = defaultdict(list)
    for requirement in requirements:
        if requirement.index or requirement.url:
            own_markers[requirement.name].append(requirement.marker)
    constraints = [each for each in workspace.source_constraints() if each.index or not own_markers[each.name]]
    for constraint in workspace.project.poetry_source_constraints():
        constraints.append(unless_any_marker(constraint, own_markers[constraint.name]))
    return constraints


def _read_uv_lists(workspace: Workspace, reading: Reading) -> None:
    """Add the constraints, overrides and exclusions. As for uv, only those of the workspace's root count."""
    root = workspace.root
    for key, role in _UV_LISTS.items():
        lines = _plain_entries(root.uv, key, reading)
        requirements = requirements_from_lines(lines, root.uv.origin(key), root.folder, reading)
        if role is RequirementRole.OVERRIDE:
            reading.inputs.metadata_edits.overridden.update({each.name for each in requirements} - reading.overridden)
            requirements = workspace.from_sources(requirements)
        _add_all(requirements, role, root, reading)
    for name in _plain_entries(root.uv, "exclude-dependencies", reading):
        origin = root.uv.origin("exclude-dependencies")
        reading.add(Requirement(canonicalize_name(name), origin=origin, condition=never), RequirementRole.OVERRIDE)


def _plain_entries(uv: Table, key: str, reading: Reading) -> list[str]:
    entries = uv.items(key)
    lines = [entry for entry in entries if isinstance(entry, str)]
    if len(lines) < len(entries):
        reading.inputs.warnings.append(f"did not apply the tables in {uv.origin(key)}: give uv's lock to -r")
    return lines


def clues_in_indexes(requirements: Iterable[Requirement]) -> list[BackendClue]:
    """The backends that the indexes of torch and its family stand for."""
    return [_backend_clue(requirement) for requirement in requirements if _backend_of(requirement)]


def _backend_of(requirement: Requirement) -> str | None:
    """The build of torch that the index of a package in its family stands for."""
    index = requirement.index if packages().in_family(requirement.name) else None
    return backends.in_url(index)[0] if index else None


def _backend_clue(requirement: Requirement) -> BackendClue:
    cure = "add `--source pytorch` or `--source pypi`, which comes before the file's source"
    backend = _backend_of(requirement)
    return BackendClue(lambda target: backend if requirement.applies(target) else None, requirement.origin, cure)


def _read_settings(workspace: Workspace, reading: Reading, *, has_torch_source: bool) -> None:
    inputs, project, root = reading.inputs, workspace.project, workspace.root
    uv_tables = [project.uv] if project is root else [project.uv, root.uv]
    if (root.folder / "uv.toml").is_file():
        uv_tables[:0] = filter(None, [uv_settings.settings_in(root.folder)])
    inputs.settings_read.update(Path(os.path.realpath(member.folder)) for member in (project, root))

    addresses = list(chain.from_iterable(map(uv_settings.addresses_in, uv_tables)))
    addresses += [*project.poetry.addresses(), *pdm_tables.addresses(project.document, inputs)]
    addresses += _rye_addresses(project.document)
    # Projects list an index for each backend, and choose among them by source, or else by order.
    has_torch_index = has_torch_source
    for address in addresses:
        if has_torch_index and is_for_torch(address.location):
            continue
        has_torch_index = has_torch_index or is_for_torch(address.location)
        inputs.addresses.append(address)
    for table in uv_tables:
        uv_settings.read_policy(table, inputs)
    inputs.proxy_indexes += [table.origin("proxy-index") for table in uv_tables if "proxy-index" in table]
    stated_backends = filter(None, (uv_settings.first_text(table, "torch-backend") for table in uv_tables))
    if (stated := next(stated_backends, None)) and not has_torch_source:
        inputs.backend_clues.append(BackendClue(lambda target: backends.parse(stated.value), stated.origin, cure=None))
    if project.document.table("tool", "poetry"):
        _read_poetry_settings(project.folder, inputs)


def _read_poetry_settings(folder: Path, inputs: Inputs) -> None:
    variable = "POETRY_SOLVER_MIN_RELEASE_AGE"
    days, origin = settings.variable(variable), variable
    if not days and (folder / "poetry.toml").is_file():
        solver = load_toml(folder / "poetry.toml").table("solver")
        days, origin = str(solver.data.get("min-release-age", "")), solver.origin("min-release-age")
    if days not in (None, "", "0"):
        uv_settings.apply_setting("exclude-newer", f"{days} days", origin, inputs)


def _rye_addresses(document: Table) -> Iterator[Address]:
    table = document.table("tool", "rye")
    for source in table.tables("sources"):
        use = AddressUse.MAIN_INDEX if source.text("name") == "default" else AddressUse.EXTRA_INDEX
        is_flat = source.text("type").startswith("find")
        yield Address(source.required_text("url"), AddressUse.FIND_LINKS if is_flat else use, table.origin("sources"))
