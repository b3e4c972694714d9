"""Plans libtorch, for C++."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from bundler.catalog import archives, torch
from bundler.components import own_builds
from bundler.errors import MisfitError, NoSolutionError, UsageError
from bundler.format.manifest import Environment, Package
from bundler.net import urls
from bundler.net.failures import AbsentError, UnreachableError
from bundler.net.link import Link
from bundler.request.context import Context, Resolved
from bundler.system import text
from bundler.target.model import Needs, Target
from bundler.torch_rules import fitting, torch_source

COMMAND = "bundle fetch {} --kind libtorch"
LICENCE = "BSD-3-Clause"
_TRIES = 3


def abi_on(target: Target, asked: str | None) -> str | None:
    return asked or "cxx11" if target.os == "linux" else None


def abi_for(context: Context, target: Target) -> str | None:
    return abi_on(target, context.request.abi or (context.base.environments[0].abi if context.base else None))


def builds(platform: str, abi: str | None) -> list[torch.Build]:
    return [
        build for build in torch.builds(platform) if archives.libtorch_url(build.version, build.backend, platform, abi)
    ]


def builds_for(context: Context, target: Target) -> list[torch.Build]:
    wanted = torch_source.wanted_builds(context.inputs.wants, target)
    return [build for build in builds(target.platform, abi_for(context, target)) if build in wanted]


def first_existing(context: Context, addresses: Sequence[str]) -> Link:
    """The first of these that is there, with its size. Hosts answer 403 for a file that they lack."""
    links = [context.found(Link(urls.filename(url), url)) for url in addresses]
    base = {file.url: file.path for file in context.base.files} if context.base else {}
    if context.base and (kept := next((base[url] for url in addresses if url in base and "-latest" not in url), None)):
        return context.link_to(context.base, kept)
    failures: list[AbsentError | UnreachableError] = []
    for link in links:
        try:
            return context.client.measured(link)
        except (AbsentError, UnreachableError) as error:
            failures.append(error)
    if blocked := [error for error in failures if isinstance(error, UnreachableError)]:
        if not context.dry_run:
            raise blocked[0]
        context.warn("network", f"{blocked[0].what}, so it is not confirmed that its files exist")
        return links[0]
    raise NoSolutionError(
        f"{links[0].filename} is not published",
        *(why for error in failures for why in error.why),
        hint="these hosts answer 403 for a file that they lack, so it is probably not your firewall; choose another "
        "release, or give your own build with --libtorch and --lantern",
    )


def archive_needs(context: Context, what: str, version: str | None, backend: str, target: Target) -> Needs:
    """What the catalog knows. The libraries' own headers add to it once they are here."""
    build = torch.find(Version(version), backend, target.platform) if version else None
    needs = replace(build.needs, glibc_below=None) if build else torch.backend_needs(backend, target.platform)
    fitting.require_fit(context, what, needs, target, "`bundle list` with the same --kind and flags shows what fits")
    return needs


def _own(context: Context, pin: str | None) -> tuple[str, Link]:
    path = context.request.libtorch
    assert path
    stated = path / "build-version"
    version = re.match(r"[0-9][\w.]*", text.read_text(stated) if stated.is_file() else "")
    return pin or (version[0] if version else "0"), own_builds.own_build(context, path, "libtorch", keep_links=True)


def _versions(context: Context, backend: str, target: Target, abi: str | None, pin: str | None) -> list[str]:
    """The releases to try, in order."""
    newest = max(torch.versions(), key=Version)
    if context.channel == "nightly" or (pin and pin not in torch.versions()):
        return [pin or newest]
    everything = builds(target.platform, abi)
    ours = [build for build in builds_for(context, target) if build.backend == backend]
    fits = [build for build in ours if not replace(build, needs=replace(build.needs, glibc_below=None)).misfits(target)]
    if fits:
        if fits[0] != ours[0]:
            context.note(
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


def _published(context: Context, backend: str, target: Target, abi: str | None, pin: str | None) -> tuple[str, Link]:
    base = context.base_environment(backend, target)
    pin = pin or (
        base.packages[0].version if base and not context.inputs.wants and context.channel == "release" else None
    )
    versions = (
        [pin]
        if base and pin in torch.versions() and not context.inputs.wants
        else _versions(context, backend, target, abi, pin)
    )
    for version in versions:
        url = archives.libtorch_url(version, backend, target.platform, abi, context.channel)
        if not url:
            raise MisfitError(
                f"there is no libtorch {version} for {backend} on {target.platform}",
                hint="give your own build with --libtorch",
            )
        try:
            return "nightly" if context.channel == "nightly" else version, first_existing(context, [url])
        except NoSolutionError:
            if version == versions[-1]:
                raise
            context.note("libtorch", f"passed over libtorch {version}: {urls.filename(url)} is not published")
    raise AssertionError("there is always a version to try")


def plan(context: Context, backend: str, target: Target) -> Resolved:
    if others := [str(want) for want in context.inputs.wants if want.name not in ("torch", "libtorch")]:
        raise UsageError(
            f"a libtorch bundle cannot hold {others[0]}",
            hint="pin only torch, like torch==2.6.0; --add carries any file",
        )
    pin = next((str(Version(want.pin).public) for want in context.inputs.wants if want.pin), None)
    pin = next((known for known in torch.versions() if pin and Version(known) == Version(pin)), pin)
    abi, own = abi_for(context, target), context.request.libtorch
    version, link = _own(context, pin) if own else _published(context, backend, target, abi, pin)
    known = None if own or version == "nightly" else version
    needs = archive_needs(context, f"libtorch {version}+{backend}", known, backend, target)
    package = Package("libtorch", version, "", role="libtorch", requested=True, license=LICENCE)
    return Resolved(
        Environment("", "libtorch", backend, target, needs, (), None, context.channel, abi), [(package, link)]
    )
