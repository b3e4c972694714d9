"""Chooses the conda packages for one target."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from rattler import MatchSpec, RepoDataRecord
from rattler.exceptions import InvalidMatchSpecError, SolverError

from bundler.components.planned import PackagePart
from bundler.components.programs.channel import Channel, ChannelIndex
from bundler.components.programs.platforms import SUBDIRS
from bundler.components.programs.records import packages_of
from bundler.components.programs.starter import plan_starter
from bundler.errors import NoSolutionError, UsageError
from bundler.format.programs import LINKER, PROGRAM, STARTER
from bundler.net.client import Client
from bundler.request.programs import ProgramSpec
from bundler.system import text
from bundler.target.model import Target

_MOST_REASONS = 20
_MOST_VERSIONS = 8


@dataclass(frozen=True)
class CondaRequest:
    """What is to be chosen."""

    specs: Sequence[ProgramSpec]  # a package may have several, and must then meet them all
    earlier: Sequence[PackagePart] = ()  # of a base or a lock; they are kept as far as the wishes allow
    earlier_are_fixed: bool = False
    cutoff: datetime | None = None


def choose_programs(order: CondaRequest, target: Target, channel: Channel, client: Client) -> list[PackagePart]:
    """The programs in the order in which they are linked, and then what links them."""
    with channel.index_for(target) as index:
        solution = _solve(order, index)
        packages = packages_of(solution, requested={spec.name for spec in order.specs})
        programs = [
            PackagePart(package, channel.link_to(record)) for package, record in zip(packages, solution, strict=True)
        ]
        earlier_starter = [part for part in order.earlier if part.package.role in (LINKER, STARTER)]
        return programs + (earlier_starter or plan_starter(index, channel, client))


def _solve(order: CondaRequest, index: ChannelIndex) -> list[RepoDataRecord]:
    for spec in order.specs:
        _require_offered(spec, index)
    earlier = _earlier_records(order, index)
    specs = [str(spec) for spec in order.specs]
    try:
        if order.earlier_are_fixed:
            return index.solve(specs, fixed=earlier, cutoff=order.cutoff)
        return index.solve(specs, preferred=earlier, cutoff=order.cutoff)
    except SolverError as error:
        raise _no_solution(order, index.target, str(error)) from error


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


def _earlier_records(order: CondaRequest, index: ChannelIndex) -> list[RepoDataRecord]:
    records = []
    for package, link in order.earlier:
        if package.role != PROGRAM:
            continue
        namesakes = index.matching(f"{package.name}=={package.version}")
        record = next((record for record in namesakes if _is_file_of(record, link.sha256, link.filename)), None)
        if record:
            records.append(record)
        elif order.earlier_are_fixed:
            raise NoSolutionError(
                f"the channel no longer lists {link.filename}, which the lock names",
                "so nothing can be added to the lock's programs",
                hint="leave out --with, and the lock is fetched as it is",
            )
    return records


def _is_file_of(record: RepoDataRecord, sha256: str | None, filename: str) -> bool:
    return record.sha256.hex() == sha256 if record.sha256 else record.file_name == filename


def _no_solution(order: CondaRequest, target: Target, explanation: str) -> NoSolutionError:
    reasons = [line.rstrip() for line in explanation.removeprefix("Cannot solve the request because of: ").splitlines()]
    hint = "leave out a version, or one of the packages"
    if order.earlier_are_fixed:
        hint = "the lock's own programs cannot change; use --base in place of --locked"
    elif "__glibc" in explanation or "__osx" in explanation:
        hint = "leave out the version, and one that runs on the target is chosen; or say that the target is newer"
    elif "__cuda" in explanation:
        hint = "packages that need conda's CUDA are not carried, as the wheels bring their own; choose a CPU build"
    return NoSolutionError(
        f"no set of conda packages gives {text.listing(map(str, order.specs))} on {target.describe()}",
        *list(filter(None, reasons))[:_MOST_REASONS],
        hint=hint,
    )
