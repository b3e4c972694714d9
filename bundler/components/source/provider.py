"""The provider of source trees: checks out git repositories with their submodules, and reads their build tools."""

from __future__ import annotations

import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

from packaging.dependency_groups import resolve_dependency_groups
from packaging.errors import ExceptionGroup

from bundler.archive.names import links_that_leave
from bundler.catalog import torch
from bundler.catalog.packages import packages
from bundler.components.downloaded import DownloadedFile, measure_zip
from bundler.components.own_builds import ArchiveInput, link_text, make_archive
from bundler.components.planned import PackagePart, PlannedEnvironment
from bundler.components.provider import Instructions, LeadingProvider, release_title
from bundler.errors import UsageError
from bundler.format.manifest import Environment, File, Manifest, Package
from bundler.net.client import Client
from bundler.net.git import Checkout, GitRepository
from bundler.request import settings
from bundler.request.inputs import Inputs
from bundler.request.model import Request
from bundler.request.readers.reader import RequirementRole
from bundler.request.readers.requirements_txt import read_line
from bundler.request.readers.table import Table, load_toml
from bundler.request.reading import read_requirements, start_reading
from bundler.request.requirement import Requirement
from bundler.request.services import Notes
from bundler.target.model import Target
from bundler.torch_rules import torch_source


@dataclass(frozen=True)
class _Tree:
    part: PackagePart
    build_tools: list[Requirement]


class SourceProvider(LeadingProvider):
    name = "source"
    fetch_command = torch_source.COMMAND
    default_backend = "none"

    @classmethod
    def read_inputs(cls, request: Request) -> Inputs:
        return read_requirements(request)

    @classmethod
    def known_builds(cls, target: Target, abi: str | None) -> Sequence[torch.Build]:
        raise UsageError("source has no list: any repository and commit will do", hint="give --git to `bundle fetch`")

    def wanted_builds(self, target: Target) -> Sequence[torch.Build]:
        inputs = self._settled.inputs
        return torch_source.wanted_builds([*inputs.requirements, *inputs.constraints], target)

    def title(self, environment: Environment) -> list[str]:
        trees = environment.having("tree")
        return release_title(trees[0], f"{trees[0].name}-source") if trees else ["source"]

    def plan(self, planned: PlannedEnvironment) -> PlannedEnvironment:
        parts = {tree.part.package.name: tree.part for tree in self._trees}
        base = self._settled.base_of(planned.backend, planned.target)
        for part in base.having("tree") if base else ():
            parts.setdefault(part.package.name, part)
        self._services.notes.tell("source", "nothing is built: compilers and system packages are not in the bundle")
        build_tools = chain.from_iterable(tree.build_tools for tree in self._trees)
        return replace(planned.adding(parts.values()), requirements=(*planned.requirements, *build_tools))

    @cached_property
    def _trees(self) -> list[_Tree]:
        """Checked out once, however many environments there are."""
        return [
            _check_out(repository, self._services.client, self._services.notes) for repository in self._repositories()
        ]

    def _repositories(self) -> list[GitRepository]:
        named = self._settled.request.git
        if named or self._settled.base:
            repositories = [GitRepository.parse(words) for words in named]
            if len({repository.name.lower() for repository in repositories}) < len(repositories):
                raise UsageError("two of the repositories have the same name", hint="fetch them into separate bundles")
            return repositories
        ref = settings.variable("TORCH_GITREF")
        where = f"{ref}, from TORCH_GITREF" if ref else "its default branch"
        self._services.notes.tell("source", f"carrying PyTorch's repository at {where}")
        return [GitRepository(packages().torch_repository, ref)]

    def folder_for(self, part: PackagePart, target: Target) -> str:
        return "sources"

    def measure(self, package: Package, download: DownloadedFile, target: Target) -> File:
        return measure_zip(download, target, with_links=True)

    def instructions(self, manifest: Manifest) -> Instructions:
        return Instructions(destination="--prefix ~/src")


def _check_out(repository: GitRepository, client: Client, notes: Notes) -> _Tree:
    name = repository.name
    notes.listener.step(f"Checking out {name} and its submodules")
    with client.cache.workspace() as folder:
        checkout = Checkout(client.session, repository, folder)
        commits = checkout.fetch()
        version = commits["."][:12]
        notes.listener.step(f"Making {name}-{version}.zip")
        link = make_archive(f"{name}-{version}.zip", name, _members(checkout, name, notes), client.cache)
        build_tools = _build_tools(folder, name, notes)
    package = Package(name, version, role="tree", requested=True, commits=commits)
    link = replace(link, hash_origin="built", built_from=repository.origin(commits["."]))
    return _Tree(PackagePart(package, link), build_tools)


def _members(checkout: Checkout, tree_name: str, notes: Notes) -> Iterator[ArchiveInput]:
    modes = dict(checkout.files())
    links = {name: link_text(checkout.folder / name) for name, mode in modes.items() if stat.S_ISLNK(mode)}
    for name in links_that_leave(links):
        notes.warn(tree_name, f"left out {tree_name}/{name}, a link that points outside the tree")
        del modes[name]
    return (ArchiveInput(name, checkout.folder / name, mode) for name, mode in modes.items())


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
