"""The provider of libtorch for C++."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bundler.catalog import torch
from bundler.components.downloaded import DownloadedFile, measure_zip
from bundler.components.libtorch import confirm, plan
from bundler.components.planned import PackagePart, PlannedEnvironment
from bundler.components.provider import Instructions, LeadingProvider, release_title
from bundler.format.manifest import Environment, File, Manifest, Package
from bundler.request import settings
from bundler.request.inputs import Inputs
from bundler.request.model import Request
from bundler.request.reading import read_requirements
from bundler.target.model import Target


class LibtorchProvider(LeadingProvider):
    name = "libtorch"
    fetch_command = plan.COMMAND
    release_label = "libtorch"
    needs_backend = True

    @classmethod
    def read_inputs(cls, request: Request) -> Inputs:
        as_torch = [re.sub(r"^libtorch\b", "torch", line) for line in request.requirements]
        pins = [pin for pin in settings.pins_from_variables() if pin[0] == "torch"]
        return read_requirements(replace(request, requirements=as_torch), pins, require_pinned=True)

    @classmethod
    def known_builds(cls, target: Target, abi: str | None) -> Sequence[torch.Build]:
        builds = plan.builds(target.platform, plan.abi_on(target.platform, abi))
        return [replace(build, pythons=(), on_pypi=False) for build in builds]

    def wanted_builds(self, target: Target) -> Sequence[torch.Build]:
        return plan.builds_for(self._settled, target)

    def title(self, environment: Environment) -> list[str]:
        return release_title(environment.having("libtorch")[0])

    def plan(self, planned: PlannedEnvironment) -> PlannedEnvironment:
        return plan.plan(planned, self._settled, self._services)

    def folder_for(self, part: PackagePart, target: Target) -> str:
        return "archives"

    def measure(self, package: Package, download: DownloadedFile, target: Target) -> File:
        return measure_zip(download, target, with_links=True)

    def confirm(self, environment: Environment, downloads: Mapping[Package, DownloadedFile]) -> Environment:
        base = self._settled.base_of(environment.backend, environment.target)
        is_own_build = bool(self._settled.request.libtorch)
        earlier = base.environment if base else None
        cache, notes = self._services.client.cache, self._services.notes
        return confirm.confirm(environment, downloads, earlier, cache, notes, is_own_build=is_own_build)

    def instructions(self, manifest: Manifest) -> Instructions:
        return Instructions(destination="--prefix ~/libtorch")
