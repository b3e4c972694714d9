"""The provider of Python and the other programs of `--with`, and of those that a plan turns out to need.

The modules that use rattler are imported only when they are needed: loading it would slow every other fetch.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import chain
from operator import or_

from bundler.components.downloaded import DownloadedFile, with_unpacked_size
from bundler.components.planned import PackagePart, PlannedEnvironment
from bundler.components.programs import launchers, system_needs
from bundler.components.programs.archives import CondaArchive
from bundler.components.programs.specs import GLIBC, MACOS, SUBDIRS, floor_of, specs_for
from bundler.components.provider import Instructions, Launcher, Provider
from bundler.errors import NetworkError, NoSolutionError
from bundler.format.manifest import Environment, File, Manifest, Package, SystemNeed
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
from bundler.request.programs import ProgramSpec, program_specs
from bundler.system import text
from bundler.target.model import Target

_ROLES = (PROGRAM, LINKER, STARTER)
_MIRROR_HINT = "--conda-channel names a mirror"
_UNPACKING_DEPTH = len("pkgs/file/bundle/noarch/")  # micromamba unpacks below this and the package's name, then links

_SpecsByNeed = Mapping[SystemNeed, tuple[ProgramSpec, ...]]


class ProgramsProvider(Provider):
    name = "programs"

    @classmethod
    def is_asked_for(cls, request: Request) -> bool:
        """Any plan may turn out to need a library or a program. A lock already has those that it needs."""
        return bool(request.with_) or not request.locked

    def plan(self, planned: PlannedEnvironment) -> PlannedEnvironment:
        target = planned.target
        locked = planned.having(*_ROLES)
        base = self._nearest_in_base(planned)
        earlier = locked or (_parts_kept_from(base, target) if base else [])
        specs = specs_for(target, self._settled.request, earlier)
        all_needs = system_needs.needs_of(planned, base.environment if base else None, self._settled)
        left_to_target = {need: system_needs.on_target(need, target, planned.backend) for need in all_needs}
        to_carry = self._specs_by_need([need for need in all_needs if not left_to_target[need]], planned)

        parts: Sequence[PackagePart] = ()
        if specs or to_carry:
            parts = self._choose(specs, to_carry, earlier, target, is_locked=bool(locked))
        chosen = {part.package.name for part in parts}
        met = [need for need in all_needs if left_to_target[need]]
        for need, its_specs in to_carry.items():
            if chosen.issuperset(spec.name for spec in its_specs):
                met.append(replace(need, carried_by=tuple(spec.name for spec in its_specs)))

        packages = [part.package for part in parts]
        if specs:
            self._add_notes(packages, target)
        for note in system_needs.notes_on(met, target):
            self._services.notes.add(note)
        from_system = reduce(or_, filter(None, left_to_target.values()), planned.environment.needs.from_system)
        others = tuple(part for part in planned.parts if part not in locked)
        return replace(planned, parts=others).adding(
            [_required_by_wheels(part, met) for part in parts],
            target=_with_carried_r(planned.environment, packages),
            needs=replace(planned.environment.needs, from_system=from_system),
            system_needs=tuple(sorted(met, key=SystemNeed.describe)),
        )

    def _specs_by_need(self, to_carry: Sequence[SystemNeed], planned: PlannedEnvironment) -> _SpecsByNeed:
        """A need that nothing can meet is left out, unless the user asked for it. Whatever found it says so again."""
        specs_by_need = {}
        for need in to_carry:
            try:
                specs_by_need[need] = system_needs.specs_that_carry(need, planned, self._settled.request)
            except NoSolutionError:
                if need.requested:
                    raise
        return {need: tuple(specs) for need, specs in specs_by_need.items() if specs}

    def _choose(
        self,
        specs: Sequence[ProgramSpec],
        to_carry: _SpecsByNeed,
        earlier: Sequence[PackagePart],
        target: Target,
        *,
        is_locked: bool,
    ) -> Sequence[PackagePart]:
        """Where the user named nothing, a channel that cannot be had leaves the *earlier* parts, and a note."""
        from bundler.components.programs.plan import CondaRequest, choose_programs

        request, client, notes = self._settled.request, self._services.client, self._services.notes
        if not specs and request.no_index and not request.conda_channel:
            notes.tell("programs", f"nothing was sought on conda-forge, because of --no-index; {_MIRROR_HINT}")
            return earlier
        implied = tuple(chain.from_iterable(group for need, group in to_carry.items() if need.requested))
        optional = tuple(dict.fromkeys(group for need, group in to_carry.items() if not need.requested))
        wanted = CondaRequest(specs, earlier, is_locked, self._settled.sources.cutoff, implied, optional)
        notes.listener.step(f"Resolving conda packages for {SUBDIRS[target.platform]}")
        # Mending makes many plans, and reading a channel takes seconds.
        key = ("programs", target, tuple(specs), implied, optional, tuple(link.key for _, link in earlier))
        try:
            return client.prefetcher.once(key, partial(choose_programs, wanted, target, request.conda_channel, client))
        except (NetworkError, NoSolutionError) as error:
            if specs:
                raise
            notes.tell("programs", f"nothing could be had from conda-forge: {error.what}; {_MIRROR_HINT}")
            return earlier

    def _nearest_in_base(self, planned: PlannedEnvironment) -> PlannedEnvironment | None:
        """The base's environment for the same backend, or else one for the same platform, or else any."""
        base = self._settled.base
        if not base:
            return None
        environments = base.manifest.environments
        alike = [each for each in environments if each.target.platform == planned.target.platform]
        return base.counterpart(planned.backend, planned.target) or base.planned((alike or environments)[0])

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
        if environment.target.python and program_named(PYTHON, environment):
            needs = replace(needs, vc_runtime=False)  # the runtime lies beside the carried python.exe
        return replace(environment, needs=needs)

    def generated_files(self, manifest: Manifest, installer_sha256: str | None) -> dict[str, bytes]:
        return launchers.scripts_for(manifest, installer_sha256) if installer_sha256 else {}

    def instructions(self, manifest: Manifest) -> Instructions:
        if not any(program_named(PYTHON, environment) for environment in manifest.environments):
            return Instructions()
        launcher = Launcher("", f".\\{WINDOWS_LAUNCHER}") if manifest.is_for_windows else Launcher("sh", SHELL_LAUNCHER)
        afterwards = []
        if WINDOWS_LAUNCHER in manifest.generated and SHELL_LAUNCHER in manifest.generated:
            afterwards = ["", f"On Windows, type .\\{WINDOWS_LAUNCHER} in place of sh {SHELL_LAUNCHER}."]
        is_for_r = any(component.needs_r for component in manifest.environments[0].components)
        return Instructions(launcher, destination="--r-library ~/r-torch" if is_for_r else "", afterwards=afterwards)


def _parts_kept_from(base: PlannedEnvironment, target: Target) -> list[PackagePart]:
    if base.target.platform == target.platform:
        return base.having(*_ROLES)
    # Nothing of another platform can be kept, but what was asked for there is wanted here too.
    return [part for part in base.having(PROGRAM) if part.package.requested]


def _required_by_wheels(part: PackagePart, met: Sequence[SystemNeed]) -> PackagePart:
    wheels = [need.wheel for need in met if need.wheel and part.package.name in need.carried_by]
    required_by = tuple(sorted({*part.package.required_by, *wheels}))
    return part._replace(package=replace(part.package, required_by=required_by))


def _with_carried_r(environment: Environment, packages: Sequence[Package]) -> Target:
    """R packages are to be chosen for the R that travels with them."""
    carried = program_named(R, replace(environment, packages=tuple(packages)))
    if carried and any(component.needs_r for component in environment.components):
        return replace(environment.target, r_version=carried.version)
    return environment.target
