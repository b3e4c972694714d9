"""Solves the conda packages for one target, or finds those of a lock again."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain

from rattler import MatchSpec, RepoDataRecord
from rattler.exceptions import InvalidMatchSpecError, SolverError

from bundler.components.planned import PackagePart
from bundler.components.programs.channel import Channel, ChannelIndex, packages_of
from bundler.components.programs.specs import SUBDIRS
from bundler.components.programs.starter import extract_to_cache, member_named, plan_starter
from bundler.errors import NoSolutionError, UsageError
from bundler.format.programs import LINKER, PROGRAM, STARTER
from bundler.net import urls
from bundler.net.client import Client
from bundler.net.link import Link, link_from_url
from bundler.request.programs import ProgramSpec
from bundler.system import text
from bundler.target.model import Target

_MOST_REASONS = 20
_MOST_VERSIONS = 8


@dataclass(frozen=True)
class CondaRequest:
    """The input of a solve."""

    specs: Sequence[ProgramSpec]  # a package may have several, and must then meet them all
    earlier: Sequence[PackagePart] = ()  # of a base or a lock; they are kept as far as the specs allow
    earlier_are_fixed: bool = False
    cutoff: datetime | None = None
    implied: Sequence[ProgramSpec] = ()  # must be had too, though nobody names them
    optional: Sequence[Sequence[ProgramSpec]] = ()  # each group is taken if it can be had beside the rest


def choose_programs(request: CondaRequest, target: Target, mirror: str | None, client: Client) -> list[PackagePart]:
    """The programs in the order in which they are linked, and then what links them."""
    channel = Channel(mirror, client)
    with channel.index_for(target) as index:
        solution = _solve_with_optional(request, index)
        if not solution:
            return []
        packages = packages_of(solution, requested={spec.name for spec in request.specs})
        programs = [
            PackagePart(package, channel.link_to(record)) for package, record in zip(packages, solution, strict=True)
        ]
        earlier_starter = [part for part in request.earlier if part.package.role in (LINKER, STARTER)]
        if earlier_starter and any(link.url or link.built_from for _, link in earlier_starter):
            return programs + earlier_starter
        # A probe's file has no addresses, so the channel's are taken if the files are the same.
        newest = plan_starter(index, channel, client)
        is_same = {link.sha256 for _, link in newest} == {link.sha256 for _, link in earlier_starter}
        return programs + (newest if is_same else earlier_starter or newest)


def _solve_with_optional(request: CondaRequest, index: ChannelIndex) -> list[RepoDataRecord]:
    request = replace(request, specs=[*request.specs, *request.implied])
    if request.optional:
        with suppress(NoSolutionError):
            return _solve(replace(request, specs=[*request.specs, *chain.from_iterable(request.optional)]), index)
    solution = _solve(request, index) if request.specs else []
    for group in request.optional:
        with suppress(NoSolutionError):
            larger = replace(request, specs=[*request.specs, *group])
            solution, request = _solve(larger, index), larger
    return solution


def _solve(request: CondaRequest, index: ChannelIndex) -> list[RepoDataRecord]:
    for spec in request.specs:
        _require_offered(spec, index)
    earlier = _earlier_records(request, index)
    specs = [str(spec) for spec in request.specs]
    try:
        if request.earlier_are_fixed:
            return index.solve(specs, fixed=earlier, cutoff=request.cutoff)
        return index.solve(specs, preferred=earlier, cutoff=request.cutoff)
    except SolverError as error:
        raise _no_solution(request, index.target, str(error)) from error


def _require_offered(spec: ProgramSpec, index: ChannelIndex) -> None:
    try:
        MatchSpec(str(spec))
    except InvalidMatchSpecError as error:
        hint = f"write it like {spec.name}=1.2 or '{spec.name}>=1.2,<2'"
        raise UsageError(f"--with cannot take {str(spec)!r}", str(error), hint=hint) from error
    if index.matching(str(spec)):
        return

    subdir = SUBDIRS[index.target.platform]
    versions = list(dict.fromkeys(str(record.version) for record in index.matching(spec.name)))
    if versions:
        raise NoSolutionError(
            f"the channel has no {spec} for {subdir}",
            f"its newest versions of {spec.name} are {text.listing(versions[:_MOST_VERSIONS])}",
            hint=f"give one of those, as in `--with {spec.name}={versions[0]}`",
        )
    similar = index.similar_names(spec.name)
    hint = "--with takes conda-forge's names, and not every package is built for every platform"
    raise NoSolutionError(
        f"the channel has no package named {spec.name} for {subdir}",
        hint=f"did you mean {text.listing(similar, 'or')}?" if similar else hint,
    )


def _earlier_records(request: CondaRequest, index: ChannelIndex) -> list[RepoDataRecord]:
    records = []
    for package, link in request.earlier:
        if package.role != PROGRAM:
            continue
        same_version = index.matching(f"{package.name}=={package.version}")
        record = next((record for record in same_version if _is_file_of(record, link.sha256, link.filename)), None)
        if record:
            records.append(record)
        elif request.earlier_are_fixed:
            raise NoSolutionError(
                f"the channel no longer lists {link.filename}, which the lock names",
                "so nothing can be added to the lock's programs",
                hint="leave out --with, and the lock is fetched as it is",
            )
    return records


def _is_file_of(record: RepoDataRecord, sha256: str | None, filename: str) -> bool:
    return record.sha256.hex() == sha256 if record.sha256 else record.file_name == filename


def _no_solution(request: CondaRequest, target: Target, explanation: str) -> NoSolutionError:
    reasons = [line.rstrip() for line in explanation.removeprefix("Cannot solve the request because of: ").splitlines()]
    hint = "leave out a version, or one of the packages"
    if request.earlier_are_fixed:
        hint = "the lock's own programs cannot change; use --base in place of --locked"
    elif "__glibc" in explanation or "__osx" in explanation:
        hint = "leave out the version, and one that runs on the target is chosen; or say that the target is newer"
    elif "__cuda" in explanation:
        hint = "packages that need conda's CUDA are not carried, as the wheels bring their own; choose a CPU build"
    return NoSolutionError(
        f"no set of conda packages gives {text.listing(map(str, request.specs))} on {target.describe()}",
        *list(filter(None, reasons))[:_MOST_REASONS],
        hint=hint,
    )


def relink(part: PackagePart, target: Target, mirror: str | None, client: Client) -> Link:
    """Find a lock's file again, in *mirror* if one is given. No repodata is read, so a delisted file is still had."""
    link = part.link

    def from_mirror(locked: Link) -> Link:
        if locked.path or not mirror:
            return locked
        is_for_any = (locked.url or "").rpartition("/")[0].endswith("/noarch")
        return Channel(mirror, client).own_copy_of(locked, "noarch" if is_for_any else SUBDIRS[target.platform])

    if part.package.role != STARTER:
        return from_mirror(link)
    member = member_named(link.filename, target)
    if link.path or client.cache.find(link.sha256) or not (member and link.built_from):
        return link
    source = link_from_url(link.built_from)
    if not urls.is_remote(link.built_from):  # a channel in a folder, whose path the manifest does not keep
        source = replace(source, url=None)
    return replace(link, path=extract_to_cache(member, from_mirror(client.locate(source)), client).path)
