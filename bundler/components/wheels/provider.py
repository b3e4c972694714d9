"""Wheels, as the fetch driver sees them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet

from bundler.archive import wheel
from bundler.catalog import torch
from bundler.catalog.packages import packages
from bundler.components.downloaded import DownloadedFile, measure_zip
from bundler.components.planned import PackagePart, PlannedEnvironment
from bundler.components.provider import Instructions, Launcher, LeadingProvider, release_title
from bundler.components.wheels import locks
from bundler.components.wheels.confirm import confirm_wheels
from bundler.components.wheels.every_patch_level import applying, plan_every_patch_level
from bundler.components.wheels.replacements import without_replaced
from bundler.format.manifest import INSTALLER, Environment, File, Manifest, Package, packages_of
from bundler.net.link import Link
from bundler.request import settings
from bundler.request.inputs import Inputs, PythonRange
from bundler.request.model import Request
from bundler.request.reading import read_requirements
from bundler.request.requirement import Requirement
from bundler.request.services import Services
from bundler.target.model import Target
from bundler.torch_rules import torch_source


class WheelsProvider(LeadingProvider):
    name = "wheels"
    fetch_command = torch_source.COMMAND

    @classmethod
    def read_inputs(cls, request: Request) -> Inputs:
        return read_requirements(request, settings.pins_from_variables())

    @classmethod
    def known_builds(cls, target: Target, abi: str | None) -> Sequence[torch.Build]:
        return torch.builds(target.platform)

    def wanted_builds(self, target: Target) -> Sequence[torch.Build]:
        inputs = self._settled.inputs
        return torch_source.wanted_builds([*inputs.requirements, *inputs.constraints], target)

    def title(self, environment: Environment) -> list[str]:
        wheels = environment.having("wheel")
        leading = [package for package in wheels if package.name == "torch"]
        leading += [package for package in wheels if package.requested]
        return release_title(leading[0]) if leading else ["bundle"]

    def find_again(self, part: PackagePart, environment: Environment) -> Link | None:
        from bundler.components.wheels.installed import find_wheel

        return find_wheel(part, environment, self._settled, self._services)

    def plan(self, planned: PlannedEnvironment) -> PlannedEnvironment:
        settled, inputs = self._settled, self._settled.inputs
        self._start_first_pages()
        from bundler.components.wheels.plan import plan_wheels  # the solver loads while those are on their way

        def plan_for(target: Target, services: Services) -> PlannedEnvironment:
            # Beside source trees, wheels are only the tools that build them, and torch comes only if one asks for it.
            with_torch = settled.kind == self.name
            solved = plan_wheels(planned.adding((), target=target), settled, services, with_torch=with_torch)
            return without_replaced(solved, settled, services.notes)

        lines = [*inputs.requirements, *inputs.constraints, *inputs.overrides, *planned.requirements]
        ranges = list(inputs.python_ranges)
        in_base = settled.base.counterparts(planned.backend, planned.target) if settled.base else []
        if in_base:
            # An update is for the patch levels that its base is for, and must tell apart those that the base does.
            limits = [SpecifierSet(environment.needs.requires_python or "") for environment in in_base]
            ranges.append(PythonRange(limits, "the base"))
            markers = [f"python_full_version {each.operator} '{each.version}'" for each in chain.from_iterable(limits)]
            markers += [package.marker for package in packages_of(in_base) if package.marker]
            lines += [Requirement("", marker=Marker(marker)) for marker in markers]
        return plan_every_patch_level(planned.target, plan_for, applying(lines), ranges, self._services)

    def _start_first_pages(self) -> None:
        """Only those that solving is sure to ask for. A private name must not be sent to another index."""
        settled, client = self._settled, self._services.client
        inputs, indexes = settled.inputs, settled.sources.indexes
        if settled.base or not indexes:
            return
        every_line = [*inputs.requirements, *inputs.constraints, *inputs.overrides]
        elsewhere = {line.name for line in every_line if line.url or line.index} | {
            line.name for line in inputs.overrides
        }
        for line in inputs.requirements:
            is_plain = line.name not in elsewhere and not (line.marker or line.condition)
            if is_plain and not packages().in_family(line.name):
                client.prefetcher.soon(partial(client.page, f"{indexes[0]}/{line.name}/"))

    def plan_from_lock(self, lock: Path, target: Target, backends: Sequence[str]) -> PlannedEnvironment:
        from bundler.components.wheels.pylock import plan_from_pylock

        return plan_from_pylock(lock, target, backends, self._settled, self._services)

    def folder_for(self, part: PackagePart, target: Target) -> str:
        return "wheels"

    def measure(self, package: Package, download: DownloadedFile, target: Target) -> File:
        file = measure_zip(download, target, with_links=False)
        wheel.check_layout(file.name, (member.name for member in download.zip_members()))
        return file

    def confirm(self, environment: Environment, downloads: Mapping[Package, DownloadedFile]) -> Environment:
        inputs = self._settled.inputs
        is_locked = bool(self._settled.request.locked) or inputs.locked
        return confirm_wheels(environment, downloads, inputs, self._services, is_locked=is_locked)

    def generated_files(self, manifest: Manifest, installer_sha256: str | None) -> dict[str, bytes]:
        files = {}
        for environment in _with_wheels(manifest):
            requirements_name, pylock_name = locks.lock_names(environment, manifest)
            files[requirements_name] = locks.requirements_txt(environment, manifest)
            files[pylock_name] = locks.pylock_toml(environment, manifest)
        return files

    def instructions(self, manifest: Manifest) -> Instructions:
        environments = _with_wheels(manifest)
        windows = manifest.is_for_windows
        launcher = None
        pythons = {environment.target.python_series for environment in environments}
        if len(pythons) == 1:
            # By name, since plain python3 is often the system's older one.
            python = pythons.pop()
            launcher = Launcher(f"py -{python}" if windows else f"python{python}", INSTALLER)
        plain_pip = []
        if environments and not manifest.base:
            names = [locks.lock_names(environment, manifest)[0] for environment in environments]
            plain_pip = ["", "Plain pip can install it too:", ""]
            plain_pip += [f"    pip install --no-deps -r {name}" for name in names]
        activate = "C:\\torch-env\\Scripts\\activate" if windows else ". ~/torch-env/bin/activate"
        return Instructions(launcher, "--venv ~/torch-env", afterwards=[f"    {activate}"], closing=plain_pip)


def _with_wheels(manifest: Manifest) -> list[Environment]:
    return [environment for environment in manifest.environments if environment.having("wheel")]
