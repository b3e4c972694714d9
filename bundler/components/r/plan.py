"""Plans R torch: libtorch, lantern, and the R packages."""

from __future__ import annotations

from dataclasses import replace

from bundler.catalog import torch
from bundler.catalog.archives import RBuild
from bundler.components.libtorch import plan as libtorch
from bundler.components.libtorch.own_build import OwnBuild, read_own_build
from bundler.components.planned import PackagePart, PlannedEnvironment, SettledRequest
from bundler.components.r import confirm, release
from bundler.components.r import packages as r_packages
from bundler.components.r.description import Dependency
from bundler.components.r.local import LocalPackages
from bundler.components.r.release import ReleaseRequest
from bundler.components.r.repository import RRepository
from bundler.components.r.requirements import RRequirements, read_requirements
from bundler.errors import MisfitError, UsageError
from bundler.events import TARGET
from bundler.format import programs
from bundler.format.manifest import Package
from bundler.request.model import Request
from bundler.request.services import Notes, Services
from bundler.system import text
from bundler.target.model import Target


def _requirements(settled: SettledRequest, target: Target) -> RRequirements:
    return read_requirements([*settled.request.requirements, *settled.inputs.r_packages], target)


def builds_for(settled: SettledRequest, target: Target) -> list[torch.Build]:
    requirements = _requirements(settled, target)
    builds = release.published(target.platform, libtorch.abi_for(settled, target))
    return [release.as_torch_build(build) for build in builds if requirements.allow_release(build.release)]


def plan(planned: PlannedEnvironment, settled: SettledRequest, services: Services) -> PlannedEnvironment:
    backend, target = planned.backend, planned.target
    request, notes = settled.request, services.notes
    brings_r = any(part.package.name == programs.R for part in planned.having(programs.PROGRAM))
    requirements = _requirements(settled, target)
    _require_consistent(request, requirements, target, brings_r=brings_r)

    wanted = _release_request(planned, requirements, settled, services)
    build = release.choose(wanted, notes)
    known_libtorch = None if request.libtorch else build.libtorch
    needs = libtorch.archive_needs(notes, f"R torch {build.release} ({backend})", known_libtorch, planned)

    parts = []
    if not wanted.prebuilt:
        parts += _archives(build, wanted, settled, services)
        if needs.gpu_vendor == "nvidia" and not request.libtorch:
            needs = replace(needs, cuda_toolkit=libtorch.cuda_version(backend))
            demand = f"upstream expects the CUDA toolkit {needs.cuda_toolkit} and cuDNN on the target"
            notes.tell("cuda", f"{demand}; `--r-packages prebuilt` needs only the driver", TARGET)

    if request.r_packages == "none":
        demand = f"the target needs torch {build.release} and its dependencies already"
        notes.tell("r-packages", f"no R packages are carried: {demand}", TARGET)
    else:
        closure = _closure(build, wanted, settled, services)
        parts += closure.parts(services.client)
        if services.dry_run:  # otherwise the files themselves will tell, and better
            needs = confirm.with_needs_of(closure.descriptions, needs, brings_r=brings_r)
            confirm.tell_needs(closure.descriptions, needs, target.r_version, notes)
        if target.os != "linux" and not target.r_version:
            notes.tell("r-version", "give --r-version to have binary R packages in place of source")
    return planned.adding(parts, needs=needs, abi=build.abi)


def _require_consistent(request: Request, requirements: RRequirements, target: Target, *, brings_r: bool) -> None:
    others = [requirement.name for requirement in requirements.packages if requirement.name != "torch"]
    others += [candidate.link.filename for candidate in requirements.files if candidate.description.name == "torch"]
    if request.r_packages == "none" and others:
        raise UsageError(f"`--r-packages none` cannot carry {text.listing(others)}", hint="use `--r-packages cran`")
    if request.r_packages != "prebuilt":
        return
    if request.libtorch or request.lantern or not target.r_version:
        raise UsageError(
            "the pre-built package is for one version of R, and has its own libtorch and lantern",
            hint="give --r-version, and leave out --libtorch and --lantern",
        )
    if brings_r and target.os == "linux":
        raise UsageError(
            "the pre-built package is compiled for a distribution's own R, and not for conda-forge's",
            hint=f"use `--r-packages cran`, or leave out `--with {programs.R}`",
        )


def _release_request(
    planned: PlannedEnvironment, requirements: RRequirements, settled: SettledRequest, services: Services
) -> ReleaseRequest:
    request = settled.request
    own: dict[str, OwnBuild] = {}
    for role, path in (("libtorch", request.libtorch), ("lantern", request.lantern)):
        if path:
            # R's own unzip loses links, so an own build travels with copies in their place.
            own[role] = read_own_build(path, role, services.client.cache, services.notes, keep_links=False)
            own[role].require_backend(planned.backend, services.notes)
    base = settled.base_of(planned.backend, planned.target)
    in_base = [package for package, _ in base.parts if package.name in ("torch", "lantern")] if base else []
    return ReleaseRequest(
        backend=planned.backend,
        target=planned.target,
        abi=libtorch.abi_for(settled, planned.target, own.values()),
        requirements=requirements,
        prebuilt=request.r_packages == "prebuilt",
        own_libtorch=own.get("libtorch"),
        own_lantern=own.get("lantern"),
        release_in_base=in_base[0].version if in_base else None,
    )


def _archives(build: RBuild, wanted: ReleaseRequest, settled: SettledRequest, services: Services) -> list[PackagePart]:
    own_libtorch, own_lantern = wanted.own_libtorch, wanted.own_lantern
    libtorch_url = build.libtorch_url()
    if not (own_libtorch or libtorch_url):
        what = f"upstream has no libtorch {build.libtorch} for {build.backend} on {build.platform}"
        raise MisfitError(what, hint="give your own build with --libtorch")

    # lantern first: it is the one that upstream may not have built.
    lantern_link = (
        own_lantern.link if own_lantern else libtorch.first_existing(build.lantern_urls(), settled.base, services)
    )
    if own_libtorch:
        libtorch_link = own_libtorch.link
        libtorch_version = libtorch.version_of(own_libtorch, build.libtorch, services.notes)
    else:
        libtorch_link = libtorch.first_existing([libtorch_url or ""], settled.base, services)
        libtorch_version = build.libtorch

    is_alone = settled.request.r_packages == "none"
    libtorch_package = Package(
        "libtorch", libtorch_version, required_by=("lantern",), role="libtorch", license=libtorch.LICENCE
    )
    lantern_package = Package(
        "lantern",
        build.release,
        required_by=() if is_alone else ("torch",),
        role="lantern",
        requested=is_alone,
        license="MIT",
    )
    return [PackagePart(libtorch_package, libtorch_link), PackagePart(lantern_package, lantern_link)]


def _cran_url(settled: SettledRequest, notes: Notes) -> str | None:
    from_flag, from_file = settled.request.cran_url, settled.inputs.cran_url
    if not from_file:
        return from_flag
    if from_flag:
        notes.tell("cran", f"--cran-url takes the place of the repository in {from_file.origin}")
        return from_flag
    notes.tell("cran", f"the R packages come from {from_file.value}, as {from_file.origin} says")
    return from_file.value


def _closure(
    build: RBuild, wanted: ReleaseRequest, settled: SettledRequest, services: Services
) -> r_packages.DependencyClosure:
    request, target = settled.request, wanted.target
    given = list(wanted.requirements.files)
    if wanted.prebuilt and not any(candidate.description.name == "torch" for candidate in given):
        given.append(r_packages.prebuilt(services.client, build, target))

    base = settled.base_of(build.backend, target)
    requirements = [Dependency("torch", "==", build.release), *wanted.requirements.packages]
    if base:
        requirements += [Dependency(each.name) for each in base.environment.having("r-package") if each.requested]
    local = LocalPackages(settled.sources.find_links, target, services.notes)
    repository = RRepository(
        _cran_url(settled, services.notes),
        local,
        target,
        services.client,
        services.notes,
        use_index=not request.no_index,
    )
    closure = r_packages.DependencyClosure(requirements, given, repository, base, target, services.notes)

    if closure.unknown:
        error = repository.missing_packages_error(sorted(closure.unknown))
        if not services.dry_run:
            raise error
        services.notes.warn("r-packages", f"{error.what}, so they are not in this list: {error.hint}")
    elif repository.failure:
        # A link with a SHA-256 is the base's, or has been verified already.
        unsaved = [link for _, link in closure.parts(services.client) if not (link.path or link.sha256)]
        if unsaved and not services.dry_run:
            raise repository.missing_files_error(unsaved)
        services.notes.tell("r-packages", f"{repository.failure.what}, so the R packages are those on this host")
    return closure
