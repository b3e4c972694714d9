"""What a receipt keeps of the requests that were installed. merge.py works it out, and a probe is made from it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Dict, Iterable, Optional, Sequence, Tuple

from packaging.utils import canonicalize_name

from bundler.format import compare
from bundler.format.manifest import Environment, File, Manifest, Package
from bundler.format.recorded_request import OVERRIDE, RequestLine
from bundler.system import graph
from bundler.target import pep508

WHEEL = "wheel"


@dataclass(frozen=True)
class HeldPackage:
    """An installed package, as its bundle described it. It has no address, since a probe is made from it."""

    package: Package
    digest: str
    files: Tuple[File, ...] = ()
    requires: Tuple[str, ...] = ()  # of a wheel: before overrides, and less what its own bundle left unmet on purpose
    needs: Tuple[str, ...] = ()  # the keys of what it needs besides
    is_loose: bool = False  # nothing that was asked for leads to it, so it stays until an update drops it


@dataclass(frozen=True)
class InstalledRequest:
    """The requests of all the bundles and updates in a destination, merged."""

    lines: Tuple[RequestLine, ...] = ()
    options: Dict[str, Tuple[str, ...]] = field(default_factory=dict)
    steps: Tuple[str, ...] = ()  # the ids of the updates that have had their effect
    withdrawn: Tuple[str, ...] = ()  # the ids of the lines that those took out, which no other update brings back
    packages: Dict[str, HeldPackage] = field(default_factory=dict)  # by key
    environment: Optional[Environment] = None  # the backend and target, with no packages


def held_packages(manifest: Manifest, environment: Environment) -> dict[str, HeldPackage]:
    lines = manifest.recorded_request.lines
    overridden = {line.name for line in lines if line.use == OVERRIDE}
    versions = {wheel.name: wheel.version for wheel in environment.having(WHEEL)}
    needs = compare.needs_by_key(environment)
    explained = graph.reachable(
        [package.key for package in environment.packages if package.requested], needs.__getitem__
    )

    held = {}
    for package in environment.packages:
        requires: Sequence[str] = ()
        if package.role == WHEEL:
            requires = requirements_as_met(package.stated_requires or package.requires, versions, overridden)
        named = {f"{WHEEL} {canonicalize_name(pep508.parse(line).name)}" for line in requires}
        # An added folder may have many thousands of files, and is in no venv, so no probe lists them.
        is_listed = package.role != "folder"
        held[package.key] = HeldPackage(
            package if is_listed else replace(package, contents=()),
            manifest.digest_of(package) or "",
            tuple(_without_address(file) for file in manifest.files_of(package) if is_listed),
            tuple(requires),
            tuple(key for key in needs[package.key] if key not in named),
            is_loose=package.key not in explained,
        )
    return held


def _without_address(file: File) -> File:
    return replace(file, url=None, built_from=None, carried=False)


def requirements_as_met(lines: Iterable[str], versions: dict[str, str], overridden: set[str]) -> list[str]:
    """Without those on packages that are absent, and without the limits that these *versions* break."""
    met = []
    for line in lines:
        name = canonicalize_name(pep508.parse(line).name)
        if name in overridden:
            met.append(line)
        elif name in versions:
            met.append(pep508.as_far_as_met(line, versions[name]))
    return met
