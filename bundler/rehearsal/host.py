"""What the connected host can rehearse with: whether it runs the target's wheels, and a stand-in for them if not."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from bundler.catalog import torch
from bundler.checks.files import BundleFiles
from bundler.components.planned import SettledRequest
from bundler.components.wheels.adjustments import AnyAdjustment, PlanAdjustments, Replacement
from bundler.errors import BundleError, NoSolutionError
from bundler.format.manifest import Environment, SystemNeed
from bundler.format.programs import COMPILER, PROGRAM, TOOLCHAINS
from bundler.request.requirement import Requirement
from bundler.target import fit, probe
from bundler.target.model import Target

_PORTABLE_ROLES = ("model", "dataset", "checkpoint", "response", "folder")


def host_for(environment: Environment) -> Target:
    """This host, as it would be with the environment's Python."""
    python = environment.target.python_series
    return Target(probe.platform_name(), python, glibc=probe.glibc(), glibcxx=probe.glibcxx(), macos=probe.macos())


def can_run(environment: Environment, host: Target) -> bool:
    needs = replace(environment.needs, requires_python=None)
    return environment.target.platform == host.platform and not fit.misfits(needs, host)


def stand_in_for(
    environment: Environment,
    files: BundleFiles,
    host: Target,
    settled: SettledRequest,
    fetch_quietly: Callable[[SettledRequest], BundleFiles],
    scratch: Path,
) -> BundleFiles:
    """The same releases as they are built for *host*, with the very same models and added files."""
    first_error: tuple[str, ...] = ()
    adjustments = PlanAdjustments.for_any(_beyond_versions(environment, files))
    own_wheels = _own_wheels(environment, files, scratch)
    for backend in _backends_to_try(environment, host):
        try:
            pinned = replace(_pinned(environment, backend, host, settled, own_wheels), adjustments=adjustments)
            return _with_portable_files(fetch_quietly(pinned), environment, files)
        except BundleError as error:
            first_error = first_error or (error.what, *error.why)
    raise NoSolutionError(
        f"{environment.name} cannot be rehearsed on this host ({host.describe()})",
        "the host cannot run its wheels, and the same releases are not to be had for the host",
        *first_error,
        hint="rehearse on a host that is more like the target, or leave out --rehearse",
    )


def _beyond_versions(environment: Environment, files: BundleFiles) -> Iterator[AnyAdjustment]:
    """The stand-in has the same programs, as far as the host can have them, and leaves out the same wheels."""
    found = [each for each in files.adjustments.of(environment) if isinstance(each, SystemNeed)]
    for need in (*environment.system_needs, *found):
        name = COMPILER if need.name in TOOLCHAINS else need.name  # its torch may be the CPU's
        yield replace(need, name=name, requested=False, carried_by=())
    for wheel in environment.having("wheel"):
        yield from (Replacement(name, wheel.name, "as in the bundle") for name in wheel.replaces)


def _backends_to_try(environment: Environment, host: Target) -> list[str]:
    versions = [Version(wheel.version).public for wheel in environment.having("wheel") if wheel.name == "torch"]
    if not versions:
        return ["none"]
    builds = [build for build in torch.builds(host.platform) if build.version == versions[0]]
    on_pypi = [build.backend for build in builds if build.on_pypi]
    # The CPU build is the smallest, but a site whose torch came from PyPI may reach no other index.
    backends = [*on_pypi, "cpu"] if environment.source == "pypi" else ["cpu", *on_pypi]
    return list(dict.fromkeys(backends))


def _own_wheels(environment: Environment, files: BundleFiles, scratch: Path) -> dict[str, str]:
    """The URL of a copy of each pure wheel that no index gave, such as the user's own project, by its name."""
    copies = {}
    for wheel in environment.having("wheel"):
        file = files.manifest.by_path[wheel.file]
        if not file.url and file.name.endswith("-any.whl"):
            copies[wheel.name] = shutil.copyfile(files.of(wheel).verified.path, scratch / file.name).absolute().as_uri()
    return copies


def _pinned(
    environment: Environment, backend: str, host: Target, settled: SettledRequest, own_wheels: Mapping[str, str]
) -> SettledRequest:
    indexes = {
        requirement.name: requirement.index
        for requirement in (*settled.inputs.requirements, *settled.inputs.constraints)
    }
    requirements, constraints = [], []
    for wheel in environment.having("wheel"):
        pin = Requirement(wheel.name, SpecifierSet(f"=={Version(wheel.version).public}"), index=indexes.get(wheel.name))
        pin = replace(pin, url=own_wheels.get(wheel.name))
        # What only the target's platform needs must be free to drop out, and each build of torch has its own needs.
        if wheel.requested:
            requirements.append(replace(pin, extras=frozenset(wheel.extras), origin="the rehearsal"))
        elif "torch" not in wheel.required_by:
            constraints.append(pin)
    inputs = replace(
        settled.inputs, requirements=requirements, constraints=constraints, locked=False, require_hashes=False
    )
    request = replace(
        settled.request,
        backend=[backend],
        platform=[host.platform],
        python=[host.python_series],
        glibc=host.glibc,
        glibcxx=host.glibcxx,
        macos=host.macos,
        gpu=(),
        driver=None,
        target=(),
        source="auto",
        locked=None,
        base=None,
        no_installer=True,
        with_=[program.name for program in environment.having(PROGRAM) if program.requested],
        add=(),
        rehearse_script=None,
        rehearse_command=None,
        no_record=False,
        model=(),
        dataset=(),
        model_include=(),
        model_exclude=(),
        checkpoint=(),
    )
    sources = replace(settled.sources, backend_hints=[])
    return replace(settled, request=request, inputs=inputs, sources=sources, base=None, lock=None)


def _with_portable_files(stand_in: BundleFiles, environment: Environment, files: BundleFiles) -> BundleFiles:
    portable = environment.having(*_PORTABLE_ROLES)
    paths = {file.path for file in files.manifest.added}.union(*(package.paths for package in portable))
    downloads = {path: files.at(path) for path in sorted(paths)}
    (own,) = stand_in.manifest.environments
    manifest = replace(
        stand_in.manifest,
        format_version=files.manifest.format_version,
        files=(*stand_in.manifest.files, *(download.file for download in downloads.values())),
        environments=(replace(own, packages=(*own.packages, *portable), variables=environment.variables),),
    )
    return replace(stand_in, manifest=manifest, downloads={**stand_in.downloads, **downloads})
