"""The provider of Python and the other programs of `--with`.

The modules that use rattler are imported only when they are needed: loading it would slow every other fetch.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

from bundler.components.downloaded import DownloadedFile, with_unpacked_size
from bundler.components.planned import PackagePart, PlannedEnvironment
from bundler.components.programs import launchers
from bundler.components.programs.archives import CondaArchive
from bundler.components.programs.specs import GLIBC, MACOS, SUBDIRS, floor_of, specs_for
from bundler.components.provider import Instructions, Launcher, Provider
from bundler.errors import UsageError
from bundler.format.manifest import Environment, File, Manifest, Package
from bundler.format.programs import (
    FOLDER,
    LINKER,
    PROGRAM,
    PYTHON,
    SHELL_LAUNCHER,
    STARTER,
    WINDOWS_LAUNCHER,
    R,
    program_named,
)
from bundler.net.link import Link
from bundler.request.model import Request
from bundler.request.programs import program_specs
from bundler.system import text
from bundler.target.model import Target

_ROLES = (PROGRAM, LINKER, STARTER)
_UNPACKING_DEPTH = len("pkgs/file/bundle/noarch/")  # micromamba unpacks below this and the package's name, then links


class ProgramsProvider(Provider):
    name = "programs"

    @classmethod
    def is_asked_for(cls, request: Request) -> bool:
        if request.conda_channel and not (request.with_ or request.base or request.locked):
            raise UsageError(
                "--conda-channel means nothing without --with", hint="add `--with python`, or leave it out"
            )
        return bool(request.with_)

    def plan(self, planned: PlannedEnvironment) -> PlannedEnvironment:
        from bundler.components.programs.plan import CondaRequest, choose_programs

        request, target = self._settled.request, planned.target
        locked = planned.having(*_ROLES)
        earlier = locked or self._parts_of_base(planned)
        wanted = CondaRequest(specs_for(target, request, earlier), earlier, bool(locked), self._settled.sources.cutoff)
        self._services.notes.listener.step(f"Resolving conda packages for {SUBDIRS[target.platform]}")
        parts = choose_programs(wanted, target, request.conda_channel, self._services.client)

        packages = [part.package for part in parts]
        self._add_notes(packages, target)
        others = tuple(part for part in planned.parts if part not in locked)
        return replace(planned, parts=others).adding(parts, target=_with_carried_r(planned.environment, packages))

    def _parts_of_base(self, planned: PlannedEnvironment) -> list[PackagePart]:
        """Those for the same backend if the base has it, or else any for the same platform."""
        base = self._settled.base
        if not base:
            return []
        counterpart = base.counterpart(planned.backend, planned.target)
        environments = [counterpart.environment] if counterpart else base.manifest.environments
        for environment in environments:
            if environment.target.platform == planned.target.platform:
                return base.planned(environment).having(*_ROLES)
        # Nothing of another platform can be kept, but what was asked for there is wanted here too.
        return [part for part in base.planned(environments[0]).having(PROGRAM) if part.package.requested]

    def _add_notes(self, packages: Sequence[Package], target: Target) -> None:
        notes, request = self._services.notes, self._settled.request
        named = {spec.name for spec in program_specs(request)}
        if named and PYTHON not in named and not (request.base or request.locked):
            notes.tell("programs", "Python travels too: with it, the target needs nothing of its own to install this")
        for package in packages:
            is_for_python = any(line.split()[0] == PYTHON for line in package.requires)
            if package.name in named and is_for_python and target.python:
                words = f"{package.name} comes from conda-forge, so its commands will run, but it cannot be imported"
                notes.warn("programs", f"{words}: to import it, name it as a requirement and not in --with")
        if request.no_installer:
            notes.warn("programs", "--no-installer leaves install.sh out too: the target will need Python and bundle")

    def folder_for(self, part: PackagePart, target: Target) -> str:
        return f"{FOLDER}/{SUBDIRS[target.platform]}"

    def relink(self, part: PackagePart, target: Target) -> Link:
        from bundler.components.programs.plan import relink

        return relink(part, target, self._settled.request.conda_channel, self._services.client)

    def measure(self, package: Package, download: DownloadedFile, target: Target) -> File:
        if package.role != PROGRAM:
            return replace(download.file, executables=1)
        file = with_unpacked_size(download.file, CondaArchive(download.verified.path, download.file.name).sizes())
        return replace(
            file,
            unpacked_size=(file.unpacked_size or 0) + file.size,  # the archive is kept, for an update to link again
            longest_path=_UNPACKING_DEPTH + len(file.name) + (file.longest_path or 0),
        )

    def confirm(self, environment: Environment, downloads: Mapping[Package, DownloadedFile]) -> Environment:
        needs = environment.needs
        requirements = list(chain.from_iterable(package.requires for package in environment.having(*_ROLES)))
        needs = replace(
            needs,
            glibc=text.newest([needs.glibc, floor_of(GLIBC, requirements)]),
            macos=text.newest([needs.macos, floor_of(MACOS, requirements)]),
        )
        if environment.target.python:  # the runtime lies beside the carried python.exe
            needs = replace(needs, vc_runtime=False)
        return replace(environment, needs=needs)

    def generated_files(self, manifest: Manifest, installer_sha256: str | None) -> dict[str, bytes]:
        return launchers.scripts_for(manifest, installer_sha256) if installer_sha256 else {}

    def instructions(self, manifest: Manifest) -> Instructions:
        launcher = Launcher("", f".\\{WINDOWS_LAUNCHER}") if manifest.is_for_windows else Launcher("sh", SHELL_LAUNCHER)
        afterwards = []
        if WINDOWS_LAUNCHER in manifest.generated and SHELL_LAUNCHER in manifest.generated:
            afterwards = ["", f"On Windows, type .\\{WINDOWS_LAUNCHER} in place of sh {SHELL_LAUNCHER}."]
        is_for_r = any(component.needs_r for component in manifest.environments[0].components)
        return Instructions(launcher, destination="--r-library ~/r-torch" if is_for_r else "", afterwards=afterwards)


def _with_carried_r(environment: Environment, packages: Sequence[Package]) -> Target:
    """R packages are to be chosen for the R that travels with them."""
    carried = program_named(R, replace(environment, packages=tuple(packages)))
    if carried and any(component.needs_r for component in environment.components):
        return replace(environment.target, r_version=carried.version)
    return environment.target
