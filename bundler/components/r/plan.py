"""Plans R torch: libtorch, lantern, and the R packages."""

from __future__ import annotations

import re
from collections.abc import Sequence

from packaging.version import Version

from bundler.catalog import archives, torch
from bundler.catalog.archives import RBuild
from bundler.components import own_builds
from bundler.components.libtorch import plan as libtorch
from bundler.components.r import packages as r_packages
from bundler.components.r.cran import Dependency
from bundler.errors import MisfitError, NoSolutionError, UsageError
from bundler.format.manifest import Environment, Package
from bundler.net.failures import UnreachableError
from bundler.net.link import Link
from bundler.request.context import Context, Resolved
from bundler.system import text
from bundler.target.model import Target
from bundler.torch_rules import fitting

COMMAND = "bundle fetch {} --kind r"


def _asked(context: Context) -> list[Dependency]:
    asked = []
    for words in context.request.requirements:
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


def _allowed(context: Context, target: Target) -> list[RBuild]:
    pins = [each for each in _asked(context) if each.name == "torch"]
    wanted = (target.platform, libtorch.abi_for(context, target))
    return [
        build
        for build in archives.r_builds()
        if (build.platform, build.abi) == wanted and all(pin.allows(build.release) for pin in pins)
    ]


def builds_for(context: Context, target: Target) -> list[torch.Build]:
    return [as_torch_build(build) for build in _allowed(context, target)]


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


def _choose(context: Context, backend: str, target: Target) -> RBuild:
    request, abi = context.request, libtorch.abi_for(context, target)
    is_prebuilt = request.r_packages == "prebuilt"
    ours = [
        build for build in _allowed(context, target) if build.backend == backend and (build.prebuilt or not is_prebuilt)
    ]
    pins = [each for each in _asked(context) if each.name == "torch"]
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
    base = context.base_environment(backend, target)
    old = [package.version for package in base.packages if package.name in ("torch", "lantern")] if base else []
    fits = [build for build in ours if not as_torch_build(build).misfits(target)]
    if not fits:
        raise fitting.refusal(
            backend, [as_torch_build(build) for build in ours], target, builds_for(context, target), COMMAND
        )
    chosen = next((build for build in fits if build.release in old), fits[0])
    if not (pins or chosen.release in old):
        context.note(
            "torch",
            f"took R torch {chosen.release}, the newest that has {backend} for this target; it uses libtorch "
            f"{chosen.libtorch}",
        )
    return chosen


def _archives(context: Context, build: RBuild) -> list[tuple[Package, Link]]:
    request, url = context.request, build.libtorch_url()
    if not (request.libtorch or url):
        raise MisfitError(
            f"upstream has no libtorch {build.libtorch} for {build.backend} on {build.platform}",
            hint="give your own build with --libtorch",
        )
    # R's own unzip loses links, so an own build travels with copies in their place.
    lantern = (
        own_builds.own_build(context, request.lantern, "lantern", keep_links=False)
        if request.lantern
        else libtorch.first_existing(context, build.lantern_urls())
    )
    library = (
        own_builds.own_build(context, request.libtorch, "libtorch", keep_links=False)
        if request.libtorch
        else libtorch.first_existing(context, [url or ""])
    )
    return [
        (Package("libtorch", build.libtorch, "", ("lantern",), "libtorch", license=libtorch.LICENCE), library),
        (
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


def _packages(context: Context, build: RBuild, target: Target) -> Sequence[tuple[Package, Link]]:
    found = r_packages.prebuilt(context, build, target) if context.request.r_packages == "prebuilt" else None
    closure = r_packages.Closure(context, build.backend, target)
    closure.add(Dependency("torch", "==", build.release), found=found)
    base = context.base_environment(build.backend, target)
    inherited = [Dependency(package.name) for package in base.having("r-package") if package.requested] if base else []
    for dependency in [*_asked(context), *inherited]:
        closure.add(dependency)
    return closure.parts()


def plan(context: Context, backend: str, target: Target) -> Resolved:
    request, way = context.request, context.request.r_packages
    if way == "none" and (others := [each.name for each in _asked(context) if each.name != "torch"]):
        raise UsageError(f"`--r-packages none` cannot carry {text.listing(others)}", hint="use `--r-packages cran`")
    if way == "prebuilt" and (request.libtorch or request.lantern or not target.r_version):
        raise UsageError(
            "the pre-built package is for one version of R, and has its own libtorch and lantern",
            hint="give --r-version, and leave out --libtorch and --lantern",
        )
    build = _choose(context, backend, target)
    known = None if request.libtorch else build.libtorch
    needs = libtorch.archive_needs(context, f"R torch {build.release} ({backend})", known, backend, target)
    parts = [] if way == "prebuilt" else _archives(context, build)
    if way != "prebuilt" and needs.gpu_vendor and not request.libtorch:
        context.note(
            "cuda",
            "upstream expects the matching CUDA toolkit and cuDNN on the target; `--r-packages prebuilt` needs only "
            "the driver",
        )
    if way == "none":
        context.note(
            "r-packages",
            f"no R packages are carried: the target needs torch {build.release} and its dependencies already",
        )
    else:
        try:
            parts += _packages(context, build, target)
        except UnreachableError as error:
            if not (context.dry_run and parts):
                raise
            context.warn("network", f"{error.what}, so the R packages are not in this list")
        if target.os != "linux" and not target.r_version:
            context.note("r-version", "give --r-version to have binary R packages in place of source")
    return Resolved(Environment("", "r", backend, target, needs, (), abi=build.abi), parts)
