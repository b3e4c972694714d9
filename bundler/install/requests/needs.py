"""Follows a request through a set of packages: which of them it needs, and which of its requirements they break."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Iterable, Iterator, Mapping, NamedTuple, Sequence

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from bundler.archive.wheel import Metadata
from bundler.format.recorded_request import CONSTRAINT, FOUND_LIMIT, OVERRIDE, RequestLine, package_key
from bundler.install.requests.record import WHEEL, HeldPackage
from bundler.install.requests.survey import FoundPackage
from bundler.system import graph
from bundler.target import pep508
from bundler.target.model import Target


@dataclass(frozen=True)
class SetMember:
    """One package of the set: one that is there, one that a bundle brings, or one that is both."""

    version: str
    held: HeldPackage | None
    found: FoundPackage | None

    def requirements(self, machine: Target, extra: str) -> list[Requirement]:
        """With one extra, or with none. The bundle's word counts for the extras that it was fetched with."""
        is_described = self.held and (not extra or extra in self.held.package.extras)
        if self.held and is_described:
            metadata: Metadata | None = Metadata("", self.version, self.held.requires)
        else:
            metadata = self.found.metadata if self.found else None
        if not metadata:
            return []
        plain = readable_requirements(metadata, machine, ())
        return (
            [each for each in readable_requirements(metadata, machine, [extra]) if each not in plain]
            if extra
            else plain
        )


class UnmetNeed(NamedTuple):
    asker: str  # the id of a line, or the key of a package
    key: str
    requirement: str


@dataclass
class Needed:
    keys: set[str] = field(default_factory=set)
    unmet: set[UnmetNeed] = field(default_factory=set)


def follow(
    lines: Sequence[RequestLine], also: Iterable[str], members: Mapping[str, SetMember], machine: Target
) -> Needed:
    """From the *lines*, and from the packages whose keys are in *also*."""
    needed = Needed()
    overrides: dict[str, list[Requirement]] = {}
    for line in lines:
        if line.use == OVERRIDE:
            overrides.setdefault(line.name, []).extend(_on(machine, line))

    def meet(asker: str, requirements: Iterable[Requirement], *, brings: bool = True) -> Iterator[tuple[str, str]]:
        for stated in requirements:
            name = canonicalize_name(stated.name)
            key = package_key(WHEEL, name)
            for requirement in overrides.get(name, [stated]) if key != asker else [stated]:
                member = members.get(key)
                is_met = pep508.allows(requirement, member.version) if member else not brings
                if not is_met:
                    needed.unmet.add(UnmetNeed(asker, key, pep508.without_marker(requirement)))
                if member and brings:
                    yield from ((key, canonicalize_name(extra)) for extra in ("", *requirement.extras))

    def edges(node: tuple[str, str]) -> list[tuple[str, str]]:
        key, extra = node
        member = members[key]
        others = [(other, "") for other in member.held.needs if other in members] if member.held else []
        return [*meet(key, member.requirements(machine, extra)), *others]

    roots = [(key, "") for key in also if key in members]
    for line in lines:
        if line.role != WHEEL:
            roots += [(line.key, "")] if line.asks and line.key in members else []
        elif line.asks or line.use in (CONSTRAINT, FOUND_LIMIT):
            roots += meet(line.id, _on(machine, line), brings=line.asks)
    needed.keys = {key for key, _ in graph.reachable(roots, edges)}
    return needed


def named_by_extras(members: Iterable[SetMember], machine: Target) -> set[str]:
    """The keys of all that any extra would add, of those members that no recorded request installed."""
    keys = set()
    for member in members:
        metadata = member.found.metadata if member.found and not member.held else None
        for requirement in readable_requirements(metadata, machine, metadata.extras) if metadata else ():
            keys.add(package_key(WHEEL, canonicalize_name(requirement.name)))
    return keys


def _on(machine: Target, line: RequestLine) -> list[Requirement]:
    requirement = pep508.parse(line.with_marker)
    return [requirement] if pep508.marker_holds(requirement.marker, machine) else []


def readable_requirements(metadata: Metadata, machine: Target, extras: Iterable[str] = ()) -> list[Requirement]:
    """As far as they can be read: another tool's package is not ours to refuse."""
    requirements: list[Requirement] = []
    with suppress(InvalidRequirement):
        requirements.extend(metadata.requirements(machine, extras))  # keeps those that came before the error
    return requirements
