"""Chooses the libtorch archive for an environment: a published one, or the user's own build."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

from packaging.version import Version

from bundler.catalog import archives, torch
from bundler.components.libtorch.own_build import OwnBuild, read_own_build
from bundler.components.planned import EarlierBundle, PackagePart, PlannedEnvironment, SettledRequest
from bundler.errors import BundleError, MisfitError, NoSolutionError, UsageError
from bundler.events import HELD_BACK, TARGET
from bundler.format.manifest import Package
from bundler.net import urls
from bundler.net.failures import AbsentError, UnreachableError
from bundler.net.link import Link
from bundler.request.requirement import Requirement
from bundler.request.services import Notes, Services
from bundler.system import text
from bundler.target.model import Needs, Target
from bundler.torch_rules import fitting, torch_source

COMMAND = "bundle fetch {} --kind libtorch"
LICENCE = "BSD-3-Clause"
_TRIES = 3


def abi_on(platform: str, asked: str | None) -> str | None:
    """Only Linux has two."""
    if not platform.startswith("linux"):
        return None
    return asked or "cxx11"


def abi_for(settled: SettledRequest, target: Target, own_builds: Iterable[OwnBuild] = ()) -> str | None:
    """That of the user's own build, else the one asked for, else the base's."""
    asked = settled.request.abi
    if own := next((build for build in own_builds if build.abi), None):
        if asked not in (None, own.abi):
            raise MisfitError(f"{own.path} has the {own.abi} ABI, not {asked}", hint="leave out --abi")
        asked = own.abi
    in_base = settled.base.manifest.environments[0].abi if settled.base else None
    return abi_on(target.platform, asked or in_base)


def cuda_version(backend: str) -> str:
    """``12.4`` of ``cu124``"""
    return f"{backend[len('cu') : -1]}.{backend[-1]}"


def builds(platform: str, abi: str | None) -> list[torch.Build]:
    """A program links to libtorch, so glibc's refusal to open a library with an executable stack is no bar."""
    return [
        replace(build, needs=replace(build.needs, glibc_below=None))
        for build in torch.builds(platform)
        if archives.libtorch_url(build.version, build.backend, platform, abi)
    ]


def builds_for(settled: SettledRequest, target: Target) -> list[torch.Build]:
    wanted = {
        (build.version, build.backend) for build in torch_source.wanted_builds(settled.inputs.requirements, target)
    }
    published = builds(target.platform, abi_for(settled, target))
    return [build for build in published if (build.version, build.backend) in wanted]


def first_existing(addresses: Sequence[str], base: EarlierBundle | None, services: Services) -> Link:
    """The first of these that is there, with its size. Hosts answer 403 for a file that they lack."""
    in_base = {link.url: link for link in base.links.values()} if base else {}
    if kept := next((in_base[url] for url in addresses if url in in_base and "-latest" not in url), None):
        return kept

    links = [services.client.locate(Link(urls.filename(url), url)) for url in addresses]
    failures: list[AbsentError | UnreachableError] = []
    for link in links:
        try:
            return services.client.measured(link)
        except (AbsentError, UnreachableError) as error:
            failures.append(error)
    if blocked := [error for error in failures if isinstance(error, UnreachableError)]:
        first = blocked[0]
        why = f"{first.why[0]}; and {addresses[0]} is not available"
        naming_the_file = UnreachableError(first.host, first.what, why, first.hint or "")
        services.go_on_despite(naming_the_file, "it is not confirmed that its files exist")
        return links[0]
    raise NoSolutionError(
        f"{links[0].filename} is not published",
        *chain.from_iterable(error.why for error in failures),
        hint="these hosts answer 403 for a file that they lack, so it is probably not your firewall; choose another "
        "release, or give your own build with --libtorch and --lantern",
    )


def archive_needs(notes: Notes, what: str, version: str | None, planned: PlannedEnvironment) -> Needs:
    """What the catalog knows. The libraries' own headers add to it once they are here."""
    backend, target = planned.backend, planned.target
    build = torch.find(Version(version), backend, target.platform) if version else None
    needs = replace(build.needs, glibc_below=None) if build else torch.backend_needs(backend, target.platform)
    fitting.require_fit(notes, what, needs, target, "`bundle list` with the same --kind and flags shows what fits")
    earlier = planned.environment.needs  # of the components that were planned before this one
    return replace(
        needs, glibc=text.newest([needs.glibc, earlier.glibc]), macos=text.newest([needs.macos, earlier.macos])
    )


def version_of(own: OwnBuild, expected: str, notes: Notes) -> str:
    if not own.version:
        notes.tell("libtorch", f"{own.path} does not state its version, so it is recorded as {expected}")
    return own.version or expected


def plan(planned: PlannedEnvironment, settled: SettledRequest, services: Services) -> PlannedEnvironment:
    backend, target, notes = planned.backend, planned.target, services.notes
    requirements = settled.inputs.requirements
    if others := [requirement for requirement in requirements if requirement.name not in ("torch", "libtorch")]:
        hint = "pin only torch, like torch==2.6.0; --add carries any file"
        raise UsageError(f"a libtorch bundle cannot hold {others[0]}", hint=hint)

    if settled.request.libtorch:
        own = read_own_build(settled.request.libtorch, "libtorch", services.client.cache, notes, keep_links=True)
        own.require_backend(backend, notes)
        abi = abi_for(settled, target, [own])
        version, link = version_of(own, _pin(requirements) or "0", notes), own.link
        _require_pinned(own, _pin(requirements), notes)
        in_catalog = None
    else:
        abi = abi_for(settled, target)
        version, link = _published(planned, abi, settled, services)
        in_catalog = None if version == "nightly" else version

    needs = archive_needs(notes, f"libtorch {version}+{backend}", in_catalog, planned)
    tools = ["CMake", "a C++ compiler"]
    if needs.gpu_vendor == "nvidia":
        needs = replace(needs, cuda_toolkit=cuda_version(backend))
        tools.append(f"the CUDA toolkit {needs.cuda_toolkit}")
    elif needs.gpu_vendor == "amd":
        tools.append(f"ROCm {backend.removeprefix('rocm')}")
    notes.tell("compiler", f"to build against it, the target needs {text.listing(tools)}", TARGET)
    package = Package("libtorch", version, role="libtorch", requested=True, license=LICENCE)
    return planned.adding([PackagePart(package, link)], needs=needs, channel=settled.sources.channel, abi=abi)


def _pin(requirements: Sequence[Requirement]) -> str | None:
    """As the catalog spells it: 2.8.0 for 2.8."""
    pinned = next((Version(requirement.pin).public for requirement in requirements if requirement.pin), None)
    return next((known for known in torch.versions() if pinned and Version(known) == Version(pinned)), pinned)


def _require_pinned(own: OwnBuild, pin: str | None, notes: Notes) -> None:
    if pin and own.version and not torch.is_same_release(pin, own.version):
        why = f"it says that it is {own.version}"
        notes.refuse_unless_forced(MisfitError(f"{own.path} is not libtorch {pin}", why, hint="leave out the pin"))


def _published(
    planned: PlannedEnvironment, abi: str | None, settled: SettledRequest, services: Services
) -> tuple[str, Link]:
    """The version and the archive."""
    backend, platform, channel = planned.backend, planned.target.platform, settled.sources.channel

    def archive_of(version: str) -> tuple[str, Link]:
        url = archives.libtorch_url(version, backend, platform, abi, channel)
        if not url:
            what = f"there is no libtorch {version} for {backend} on {platform}"
            raise MisfitError(what, hint="give your own build with --libtorch")
        return "nightly" if channel == "nightly" else version, first_existing([url], settled.base, services)

    *better, last = _versions_to_try(planned, abi, settled, services.notes)
    for version in better:
        try:
            return archive_of(version)
        except NoSolutionError as error:
            services.notes.tell("libtorch", f"passed over libtorch {version}: {error.what}", HELD_BACK)
    return archive_of(last)


def _versions_to_try(planned: PlannedEnvironment, abi: str | None, settled: SettledRequest, notes: Notes) -> list[str]:
    backend, target = planned.backend, planned.target
    pin, newest = _pin(settled.inputs.requirements), max(torch.versions(), key=Version)
    base = settled.base_of(backend, target)
    if base and not settled.inputs.requirements and settled.sources.channel == "release":
        return [package.version for package, _ in base.having("libtorch")]
    if settled.sources.channel == "nightly" or (pin and pin not in torch.versions()):
        return [pin or newest]

    everything = builds(target.platform, abi)
    candidates = [build for build in builds_for(settled, target) if build.backend == backend]
    if not candidates:
        if everything and backend not in torch.backends():
            return [pin or newest]
        raise _no_such_libtorch(backend, target, abi)
    fitting_builds = [build for build in candidates if not build.misfits(target)]
    if not (fitting_builds or notes.force):
        raise fitting.refusal(backend, candidates, target, everything, COMMAND)
    if fitting_builds and fitting_builds[0] != candidates[0]:
        reason = candidates[0].misfits(target)[0].reason
        notes.tell(
            "libtorch", f"took libtorch {fitting_builds[0].version}, not {candidates[0].version}: {reason}", HELD_BACK
        )
    return [build.version for build in (fitting_builds or candidates)[:_TRIES]]


def _no_such_libtorch(backend: str, target: Target, abi: str | None) -> BundleError:
    if versions := [build.version for build in builds(target.platform, abi) if build.backend == backend]:
        with_abi = f" with the {abi} ABI" if abi else ""
        return NoSolutionError(
            f"there is no such libtorch for {backend} on {target.platform}{with_abi}",
            f"there is {', '.join(versions)}",
            hint="`bundle list --kind libtorch` shows what exists",
        )
    error = fitting.never_built(backend, target, lambda platform: builds(platform, abi_on(platform, abi)), COMMAND)
    hint = f"{error.hint}; or give your own build with --libtorch"
    return MisfitError(f"libtorch for {error.what}", *error.why, hint=hint)
