"""Checks out a source tree with its submodules, and reads which tools it needs for building."""

from __future__ import annotations

import stat
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.dependency_groups import resolve_dependency_groups
from packaging.errors import ExceptionGroup

from bundler.archive.names import links_that_leave
from bundler.components import own_builds
from bundler.components.planned import PackagePart
from bundler.format.manifest import Package
from bundler.net.git import Checkout, GitRepository
from bundler.request.model import Request
from bundler.request.readers.reader import RequirementRole
from bundler.request.readers.requirements_txt import read_line
from bundler.request.readers.table import Table, load_toml
from bundler.request.reading import start_reading
from bundler.request.requirement import Requirement
from bundler.request.services import Notes, Services


@dataclass(frozen=True)
class SourceCheckout:
    part: PackagePart
    build_tools: list[Requirement]


def check_out(repository: GitRepository, services: Services) -> SourceCheckout:
    name, notes = repository.name, services.notes
    notes.listener.step(f"Checking out {name} and its submodules")
    with services.client.cache.workspace() as folder:
        checkout = Checkout(services.client.session, repository, folder)
        commits = checkout.fetch()
        version = commits["."][:12]
        link = own_builds.make_archive(services, f"{name}-{version}.zip", name, _members(checkout, name, notes))
        build_tools = _build_tools(folder, name, notes)
    package = Package(name, version, role="tree", requested=True, commits=commits)
    link = replace(link, hash_origin="built", built_from=repository.origin(commits["."]))
    return SourceCheckout(PackagePart(package, link), build_tools)


def _members(checkout: Checkout, tree_name: str, notes: Notes) -> Iterator[tuple[str, Path, int]]:
    modes = dict(checkout.files())
    links = {name: own_builds.link_text(checkout.folder / name) for name, mode in modes.items() if stat.S_ISLNK(mode)}
    for name in links_that_leave(links):
        notes.warn(tree_name, f"left out {tree_name}/{name}, a link that points outside the tree")
        del modes[name]
    return ((name, checkout.folder / name, mode) for name, mode in modes.items())


def _build_tools(folder: Path, tree_name: str, notes: Notes) -> list[Requirement]:
    reading = start_reading(Request())
    if (folder / "pyproject.toml").is_file():
        project = load_toml(folder / "pyproject.toml")
        for line in [*project.table("build-system").texts("requires"), *_dev_group(project, tree_name, notes)]:
            read_line(line, f"{tree_name}/pyproject.toml", folder, RequirementRole.REQUIREMENT, reading)
    if (folder / "requirements.txt").is_file():
        reading.read(folder / "requirements.txt", RequirementRole.REQUIREMENT)
    for problem in reading.inputs.problems:
        notes.warn(tree_name, f"left out a build requirement: {problem.text.replace(str(folder), tree_name)}")
    # The checkout is gone by the time that they are resolved, and its own files travel with it anyway.
    remote = [
        requirement for requirement in reading.inputs.requirements if not (requirement.url or "").startswith("file:")
    ]
    return [replace(requirement, origin=requirement.origin.replace(str(folder), tree_name)) for requirement in remote]


def _dev_group(project: Table, tree_name: str, notes: Notes) -> tuple[str, ...]:
    groups = project.table("dependency-groups")
    if "dev" not in groups:
        return ()
    try:
        return resolve_dependency_groups(groups.data, "dev")
    except ExceptionGroup as faults:
        notes.warn(tree_name, f"left out the dev group of {tree_name}: {faults.exceptions[0]}")
        return ()
