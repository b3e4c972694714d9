"""Plans libtorch, for C++."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from bundler.catalog import archives, torch
from bundler.components import own_builds
from bundler.components.planned import EarlierBundle, Part, PlannedEnvironment, SettledRequest
from bundler.errors import MisfitError, NoSolutionError, UsageError
from bundler.format.manifest import Package
from bundler.net import urls
from bundler.net.failures import AbsentError, UnreachableError
from bundler.net.link import Link
from bundler.request.services import Notes, Services
from bundler.system import text
from bundler.target.model import Needs, Target
from bundler.torch_rules import fitting, torch_source

COMMAND = "bundle fetch {} --kind libtorch"
LICENCE = "BSD-3-Clause"
_TRIES = 3


def abi_on(target: Target, asked: str | None) -> str | None:
    return asked or "cxx11" if target.os == "linux" else None


def abi_for(settled: SettledRequest, target: Target) -> str | None:
    return abi_on(target, settled.request.abi or (settled.base.manifest.environments[0].abi if settled.base else None))


def builds(platform: str, abi: str | None) -> list[torch.Build]:
    return [
        build for build in torch.builds(platform) if archives.libtorch_url(build.version, build.backend, platform, abi)
    ]


def builds_for(settled: SettledRequest, target: Target) -> list[torch.Build]:
    wanted = torch_source.wanted_builds(settled.inputs.wants, target)
    return [build for build in builds(target.platform, abi_for(settled, target)) if build in wanted]


def first_existing(addresses: Sequence[str], base: EarlierBundle | None, services: Services) -> Link:
    """The first of these that is there, with its size. Hosts answer 403 for a file that they lack."""
    links = [services.client.locate(Link(urls.filename(url), url)) for url in addresses]
    in_base = {link.url: link for link in base.links.values()} if base else {}
    if kept := next((in_base[url] for url in addresses if url in in_base and "-latest" not in url), None):
        return kept
    failures: list[AbsentError | UnreachableError] = []
    for link in links:
        try:
            return services.client.measured(link)
        except (AbsentError, UnreachableError) as error:
            failures.append(error)
    if blocked := [error for error in failures if isinstance(error, UnreachableError)]:
        services.go_on_despite(blocked[0], "it is not confirmed that its files exist")
        return links[0]
    raise NoSolutionError(
        f"{links[0].filename} is not published",
        *(why for error in failures for why in error.why),
        hint="these hosts answer 403 for a file that they lack, so it is probably not your firewall; choose another "
        "release, or give your own build with --libtorch and --lantern",
    )


def archive_needs(notes: Notes, what: str, version: str | None, backend: str, target: Target) -> Needs:
    """What the catalog knows. The libraries' own headers add to it once they are here."""
    build = torch.find(Version(version), backend, target.platform) if version else None
    needs = replace(build.needs, glibc_below=None) if build else torch.backend_needs(backend, target.platform)
    fitting.require_fit(notes, what, needs, target, "`bundle list` with the same --kind and flags shows what fits")
    return needs


def _own(services: Services, path: Path, pin: str | None) -> tuple[str, Link]:
    stated = path / "build-version"
    version = re.match(r"[0-9][\w.]*", text.read_text(stated) if stated.is_file() else "")
    return pin or (version[0] if version else "0"), own_builds.own_build(services, path, "libtorch", keep_links=True)


def _versions(
    settled: SettledRequest, services: Services, backend: str, target: Target, abi: str | None, pin: str | None
) -> list[str]:
    """The releases to try, in order."""
    newest = max(torch.versions(), key=Version)
    if settled.sources.channel == "nightly" or (pin and pin not in torch.versions()):
        return [pin or newest]
    everything = builds(target.platform, abi)
    ours = [build for build in builds_for(settled, target) if build.backend == backend]
    fits = [build for build in ours if not replace(build, needs=replace(build.needs, glibc_below=None)).misfits(target)]
    if fits:
        if fits[0] != ours[0]:
            services.notes.tell(
                "libtorch",
                f"took libtorch {fits[0].version}, not {ours[0].version}: {ours[0].misfits(target)[0].reason}",
            )
        return [build.version for build in fits[:_TRIES]]
    if ours:
        raise fitting.refusal(backend, ours, target, everything, COMMAND)
    if backend not in torch.backends() and everything:
        return [pin or newest]
    if known := [build.version for build in everything if build.backend == backend]:
        raise NoSolutionError(
            f"there is no such libtorch for {backend} on {target.platform}" + (f" with the {abi} ABI" if abi else ""),
            f"there is {', '.join(known)}",
            hint="`bundle list --kind libtorch` shows what exists",
        )
    error = fitting.never_built(
        backend,
        target,
        lambda platform: builds(
            platform, abi if platform == target.platform else "cxx11" if platform.startswith("linux") else None
        ),
        COMMAND,
    )
    raise MisfitError(
        f"libtorch for {error.what}", *error.why, hint=f"{error.hint}; or give your own build with --libtorch"
    )


def _published(
    settled: SettledRequest, services: Services, backend: str, target: Target, abi: str | None, pin: str | None
) -> tuple[str, Link]:
    base = settled.base_of(backend, target)
    pin = pin or (
        base.environment.packages[0].version
        if base and not settled.inputs.wants and settled.sources.channel == "release"
        else None
    )
    versions = (
        [pin]
        if base and pin in torch.versions() and not settled.inputs.wants
        else _versions(settled, services, backend, target, abi, pin)
    )
    for version in versions:
        url = archives.libtorch_url(version, backend, target.platform, abi, settled.sources.channel)
        if not url:
            raise MisfitError(
                f"there is no libtorch {version} for {backend} on {target.platform}",
                hint="give your own build with --libtorch",
            )
        try:
            return "nightly" if settled.sources.channel == "nightly" else version, first_existing(
                [url], settled.base, services
            )
        except NoSolutionError:
            if version == versions[-1]:
                raise
            services.notes.tell("libtorch", f"passed over libtorch {version}: {urls.filename(url)} is not published")
    raise AssertionError("there is always a version to try")


def plan(planned: PlannedEnvironment, settled: SettledRequest, services: Services) -> PlannedEnvironment:
    backend, target = planned.backend, planned.target
    if others := [str(want) for want in settled.inputs.wants if want.name not in ("torch", "libtorch")]:
        raise UsageError(
            f"a libtorch bundle cannot hold {others[0]}",
            hint="pin only torch, like torch==2.6.0; --add carries any file",
        )
    pin = next((str(Version(want.pin).public) for want in settled.inputs.wants if want.pin), None)
    pin = next((known for known in torch.versions() if pin and Version(known) == Version(pin)), pin)
    abi, own = abi_for(settled, target), settled.request.libtorch
    version, link = _own(services, own, pin) if own else _published(settled, services, backend, target, abi, pin)
    known = None if own or version == "nightly" else version
    needs = archive_needs(services.notes, f"libtorch {version}+{backend}", known, backend, target)
    package = Package("libtorch", version, "", role="libtorch", requested=True, license=LICENCE)
    return planned.adding([Part(package, link)], needs=needs, channel=settled.sources.channel, abi=abi)
