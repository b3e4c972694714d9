"""Plans R torch: libtorch, lantern, and the R packages."""

from __future__ import annotations

import re
from collections.abc import Sequence

from packaging.version import Version

from bundler.catalog import archives, torch
from bundler.catalog.archives import RBuild
from bundler.components import own_builds
from bundler.components.libtorch import plan as libtorch
from bundler.components.planned import Part, PlannedEnvironment, SettledRequest
from bundler.components.r import packages as r_packages
from bundler.components.r.cran import Dependency
from bundler.errors import MisfitError, NoSolutionError, UsageError
from bundler.format.manifest import Package
from bundler.net.failures import UnreachableError
from bundler.request.services import Services
from bundler.system import text
from bundler.target.model import Target
from bundler.torch_rules import fitting

COMMAND = "bundle fetch {} --kind r"


def _asked(settled: SettledRequest) -> list[Dependency]:
    asked = []
    for words in settled.request.requirements:
        dependency = Dependency.parse(re.sub(r"(?<=[\w.])(@|=)(?=[0-9])", "==", words))
        if not dependency:
            raise UsageError(f"{words!r} is not an R package", hint="write it like luz, or torch==0.13.0")
        asked.append(dependency)
    return asked


def as_torch_build(build: RBuild) -> torch.Build:
    """The libtorch inside it, for what the catalog knows of GPUs and drivers."""
    known = torch.find(Version(build.libtorch), build.backend, build.platform)
    needs = known.needs if known else torch.backend_needs(build.backend, build.platform)
    return torch.Build(build.release, build.backend, build.platform, (), {}, False, needs)


def _allowed(settled: SettledRequest, target: Target) -> list[RBuild]:
    pins = [each for each in _asked(settled) if each.name == "torch"]
    wanted = (target.platform, libtorch.abi_for(settled, target))
    return [
        build
        for build in archives.r_builds()
        if (build.platform, build.abi) == wanted and all(pin.allows(build.release) for pin in pins)
    ]


def builds_for(settled: SettledRequest, target: Target) -> list[torch.Build]:
    return [as_torch_build(build) for build in _allowed(settled, target)]


def _never_built(what: str, builds: Sequence[RBuild], hint: str) -> NoSolutionError:
    by_release: dict[str, list[str]] = {}
    for build in builds:
        by_release.setdefault(build.release, []).append(build.backend)
    alike: dict[str, list[str]] = {}
    for release, names in by_release.items():
        alike.setdefault(", ".join(names), []).append(release)
    return NoSolutionError(
        what, *(f"{', '.join(releases[::-1])}: {names}" for names, releases in alike.items()), hint=hint
    )


def _choose(settled: SettledRequest, services: Services, backend: str, target: Target) -> RBuild:
    request, abi = settled.request, libtorch.abi_for(settled, target)
    is_prebuilt = request.r_packages == "prebuilt"
    ours = [
        build for build in _allowed(settled, target) if build.backend == backend and (build.prebuilt or not is_prebuilt)
    ]
    pins = [each for each in _asked(settled) if each.name == "torch"]
    if request.lantern and not ours:
        # The user built what upstream did not.
        known = [release for release in archives.r_releases() if all(pin.allows(release) for pin in pins)]
        release = next(iter(known), None) or (
            request.libtorch and next((pin.version for pin in pins if pin.comparison == "=="), None)
        )
        if release:
            return RBuild(str(release), archives.r_releases().get(str(release), "0"), backend, target.platform, abi)
    if not ours:
        existing = [
            each
            for each in archives.r_builds()
            if (each.platform, each.abi) == (target.platform, abi) and (each.prebuilt or not is_prebuilt)
        ]
        what = (
            f"{'pre-built ' * is_prebuilt}R torch{''.join(f' {pin.version}' for pin in pins if pin.version)} "
            f"was never built for {backend} on {target.platform}"
        )
        what += " with the old ABI" * (abi == "pre-cxx11")
        raise _never_built(what, existing, "choose one of these, or give your own builds with --libtorch and --lantern")
    base = settled.base_of(backend, target)
    old = (
        [package.version for package in base.environment.packages if package.name in ("torch", "lantern")]
        if base
        else []
    )
    fits = [build for build in ours if not as_torch_build(build).misfits(target)]
    if not fits:
        raise fitting.refusal(
            backend, [as_torch_build(build) for build in ours], target, builds_for(settled, target), COMMAND
        )
    chosen = next((build for build in fits if build.release in old), fits[0])
    if not (pins or chosen.release in old):
        services.notes.tell(
            "torch",
            f"took R torch {chosen.release}, the newest that has {backend} for this target; it uses libtorch "
            f"{chosen.libtorch}",
        )
    return chosen


def _archives(settled: SettledRequest, services: Services, build: RBuild) -> list[Part]:
    request, url = settled.request, build.libtorch_url()
    if not (request.libtorch or url):
        raise MisfitError(
            f"upstream has no libtorch {build.libtorch} for {build.backend} on {build.platform}",
            hint="give your own build with --libtorch",
        )
    # R's own unzip loses links, so an own build travels with copies in their place.
    lantern = (
        own_builds.own_build(services, request.lantern, "lantern", keep_links=False)
        if request.lantern
        else libtorch.first_existing(build.lantern_urls(), settled.base, services)
    )
    library = (
        own_builds.own_build(services, request.libtorch, "libtorch", keep_links=False)
        if request.libtorch
        else libtorch.first_existing([url or ""], settled.base, services)
    )
    return [
        Part(Package("libtorch", build.libtorch, "", ("lantern",), "libtorch", license=libtorch.LICENCE), library),
        Part(
            Package(
                "lantern",
                build.release,
                "",
                ("torch",) * (request.r_packages != "none"),
                "lantern",
                request.r_packages == "none",
                license="MIT",
            ),
            lantern,
        ),
    ]


def _packages(settled: SettledRequest, services: Services, build: RBuild, target: Target) -> Sequence[Part]:
    found = r_packages.prebuilt(services.client, build, target) if settled.request.r_packages == "prebuilt" else None
    closure = r_packages.Closure(settled.request.cran_url, target, settled.base_of(build.backend, target), services)
    closure.add(Dependency("torch", "==", build.release), found=found)
    base = settled.base_of(build.backend, target)
    inherited = (
        [Dependency(package.name) for package, _ in base.having("r-package") if package.requested] if base else []
    )
    for dependency in [*_asked(settled), *inherited]:
        closure.add(dependency)
    return closure.parts()


def plan(planned: PlannedEnvironment, settled: SettledRequest, services: Services) -> PlannedEnvironment:
    backend, target = planned.backend, planned.target
    request, way = settled.request, settled.request.r_packages
    if way == "none" and (others := [each.name for each in _asked(settled) if each.name != "torch"]):
        raise UsageError(f"`--r-packages none` cannot carry {text.listing(others)}", hint="use `--r-packages cran`")
    if way == "prebuilt" and (request.libtorch or request.lantern or not target.r_version):
        raise UsageError(
            "the pre-built package is for one version of R, and has its own libtorch and lantern",
            hint="give --r-version, and leave out --libtorch and --lantern",
        )
    build = _choose(settled, services, backend, target)
    known = None if request.libtorch else build.libtorch
    needs = libtorch.archive_needs(services.notes, f"R torch {build.release} ({backend})", known, backend, target)
    parts = [] if way == "prebuilt" else _archives(settled, services, build)
    if way != "prebuilt" and needs.gpu_vendor and not request.libtorch:
        services.notes.tell(
            "cuda",
            "upstream expects the matching CUDA toolkit and cuDNN on the target; `--r-packages prebuilt` needs only "
            "the driver",
        )
    if way == "none":
        services.notes.tell(
            "r-packages",
            f"no R packages are carried: the target needs torch {build.release} and its dependencies already",
        )
    else:
        try:
            parts += _packages(settled, services, build, target)
        except UnreachableError as error:
            if not parts:
                raise
            services.go_on_despite(error, "the R packages are not in this list")
        if target.os != "linux" and not target.r_version:
            services.notes.tell("r-version", "give --r-version to have binary R packages in place of source")
    return planned.adding(parts, needs=needs, abi=build.abi)
