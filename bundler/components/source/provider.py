"""Source trees, as the fetch driver sees them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from bundler.catalog import torch
from bundler.catalog.packages import packages
from bundler.components.downloaded import DownloadedFile, measure_zip
from bundler.components.planned import PackagePart, PlannedEnvironment
from bundler.components.provider import Instructions, LeadingProvider, release_title
from bundler.components.source.trees import SourceCheckout, check_out
from bundler.errors import UsageError
from bundler.format.manifest import Environment, File, Manifest, Package
from bundler.net.git import GitRepository
from bundler.request import settings
from bundler.request.inputs import Inputs
from bundler.request.model import Request
from bundler.request.reading import read_requirements
from bundler.target.model import Target
from bundler.torch_rules import torch_source


class SourceProvider(LeadingProvider):
    name = "source"
    options = ("git",)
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
        build_tools = [requirement for tree in self._trees for requirement in tree.build_tools]
        return replace(planned.adding(parts.values()), requirements=(*planned.requirements, *build_tools))

    @cached_property
    def _trees(self) -> list[SourceCheckout]:
        """Checked out once, however many environments there are."""
        return [check_out(repository, self._services) for repository in self._repositories()]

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
