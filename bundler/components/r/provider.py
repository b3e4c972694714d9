"""The provider of R torch."""

from __future__ import annotations

import pkgutil
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bundler.catalog import torch
from bundler.components.downloaded import DownloadedFile, measure_zip
from bundler.components.libtorch.confirm import confirm as confirm_libraries
from bundler.components.libtorch.plan import abi_on
from bundler.components.planned import PackagePart, PlannedEnvironment
from bundler.components.provider import Instructions, LeadingProvider, release_title
from bundler.components.r import confirm, cran, indexes, plan, release
from bundler.format import programs
from bundler.format.manifest import Environment, File, Manifest, Package
from bundler.net.link import Link
from bundler.request.inputs import Inputs
from bundler.request.model import Request
from bundler.request.reading import read_r_requirements
from bundler.target.model import Target


class RProvider(LeadingProvider):
    name = "r"
    fetch_command = release.COMMAND
    release_label = "R torch"
    needs_backend = True

    @classmethod
    def read_inputs(cls, request: Request) -> Inputs:
        """Only its files. The request's own words are R packages, which the planner reads itself."""
        return read_r_requirements(request)

    @classmethod
    def known_builds(cls, target: Target, abi: str | None) -> Sequence[torch.Build]:
        builds = release.published(target.platform, abi_on(target.platform, abi))
        return [release.as_torch_build(build) for build in builds]

    def wanted_builds(self, target: Target) -> Sequence[torch.Build]:
        return plan.builds_for(self._settled, target)

    def title(self, environment: Environment) -> list[str]:
        package = next(package for package in environment.packages if package.name in ("torch", "lantern"))
        return release_title(package, "r-torch")

    def plan(self, planned: PlannedEnvironment) -> PlannedEnvironment:
        return plan.plan(planned, self._settled, self._services)

    def folder_for(self, part: PackagePart, target: Target) -> str:
        """R packages lie as CRAN lays them out, so that R can use the folder as a repository."""
        if part.package.role != "r-package":
            return "archives"
        if part.link.filename.endswith(".tar.gz"):
            return "cran/src/contrib"
        binaries = re.search(r"/(bin/(?:windows|macosx)/.*contrib/[0-9.]+)/", part.link.url or "")
        return f"cran/{binaries[1]}" if binaries else f"cran/bin/{target.os}"

    def relink(self, part: PackagePart, target: Target) -> Link:
        return replace(part.link, user_agent=cran.user_agent(part.link.url or "", target))

    def measure(self, package: Package, download: DownloadedFile, target: Target) -> File:
        return download.file if package.role == "r-package" else measure_zip(download, target, with_links=True)

    def confirm(self, environment: Environment, downloads: Mapping[Package, DownloadedFile]) -> Environment:
        base = self._settled.base_of(environment.backend, environment.target)
        earlier = base.environment if base else None
        is_own_build = bool(self._settled.request.libtorch or self._settled.request.lantern)
        cache, notes = self._services.client.cache, self._services.notes
        environment = confirm.confirm(environment, downloads, earlier, notes)
        return confirm_libraries(environment, downloads, earlier, cache, notes, is_own_build=is_own_build)

    def generated_files(self, manifest: Manifest, installer_sha256: str | None) -> dict[str, bytes]:
        script = pkgutil.get_data("bundler.install.components", "install.R") or b""
        return {
            "install.R": script.replace(b"\r\n", b"\n"),
            "install.dcf": indexes.install_dcf(manifest),
            **dict(indexes.cran_indexes(manifest)),
        }

    def instructions(self, manifest: Manifest) -> Instructions:
        if any(environment.having(programs.PROGRAM) for environment in manifest.environments):
            return Instructions()  # Python travels, and install.R would leave the programs out
        return Instructions(
            afterwards=["", "With no Python, type this instead:", "", "    Rscript --no-init-file install.R"]
        )
