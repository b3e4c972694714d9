"""The packages that are in a Python environment already, whoever put them there."""

from __future__ import annotations

import csv
import hashlib
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Iterable, Iterator, Mapping

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from bundler.archive.wheel import Metadata, parse_metadata
from bundler.system import text
from bundler.target import requirements
from bundler.target.model import Target


class Distribution:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.name: str = canonicalize_name(folder.stem.partition("-")[0])

    def _read(self, name: str) -> bytes:
        try:
            return (self.folder / name).read_bytes()
        except OSError:
            return b""

    @cached_property
    def metadata(self) -> Metadata:
        return parse_metadata(self._read("METADATA") or self._read("PKG-INFO"))

    @cached_property
    def _record(self) -> bytes:
        return self._read("RECORD")

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self._record).hexdigest()

    @property
    def requested(self) -> bool:
        return (self.folder / "REQUESTED").exists()

    @property
    def installer(self) -> str:
        return text.decode(self._read("INSTALLER")).strip()

    @cached_property
    def files(self) -> dict[str, tuple[str, str]]:
        """The recorded hash and size of each of its files, by absolute path."""
        base = self.folder.parent if self._record else self.folder
        lines = text.decode(self._record or self._read("installed-files.txt")).splitlines()
        rows = ([*row, "", ""] for row in csv.reader(lines) if row)
        prefix = os.path.join(base, "")
        return {os.path.normpath(os.path.join(prefix, row[0])): (row[1], row[2]) for row in rows}

    def is_intact(self, shared: set[str]) -> bool:
        """Whether its files are all there at their recorded size. A shared one has the size of its last writer."""
        try:
            sizes = ((path, size, os.stat(path).st_size) for path, (_, size) in self.files.items())
            return all(size in ("", str(actual)) or path in shared for path, size, actual in sizes)
        except OSError:
            return False

    def requirements(self, machine: Target, extras: Iterable[str] = ()) -> list[Requirement]:
        found = []
        with suppress(InvalidRequirement):
            for requirement in self.metadata.requirements(machine, extras):
                found.append(requirement)
        return found


def installed(sites: Iterable[Path]) -> list[Distribution]:
    entries = (entry for site in sites if site.is_dir() for entry in sorted(site.iterdir()))
    return [Distribution(entry) for entry in entries if entry.suffix in (".dist-info", ".egg-info")]


def shared_paths(distributions: Iterable[Distribution]) -> set[str]:
    seen: set[str] = set()
    shared: set[str] = set()
    for distribution in distributions:
        shared |= seen & distribution.files.keys()
        seen.update(distribution.files)
    return shared


def reachable(starts: Iterable[Requirement], among: Mapping[str, Distribution], machine: Target) -> set[str]:
    """The names that these requirements lead to, through the packages in *among*."""
    waiting = list(starts)
    visited: set[tuple[str, frozenset[str]]] = set()
    while waiting:
        requirement = waiting.pop()
        visit = (canonicalize_name(requirement.name), frozenset(requirement.extras))
        if visit not in visited and visit[0] in among:
            visited.add(visit)
            waiting += among[visit[0]].requirements(machine, requirement.extras)
    return {name for name, _ in visited}


def broken_by(versions: Mapping[str, str], staying: Iterable[Distribution], machine: Target) -> Iterator[str]:
    """Each requirement of a package that stays which the new *versions* do not meet."""
    for distribution in staying:
        for requirement in distribution.requirements(machine):
            name = canonicalize_name(requirement.name)
            if name in versions and not requirements.allows(requirement, versions[name]):
                yield (
                    f"{distribution.name} {distribution.metadata.version} needs "
                    f"{requirements.without_marker(requirement)}, and this installs {name} {versions[name]}"
                )
