"""Turns a channel's records into the packages of a manifest."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from rattler import MatchSpec, RepoDataRecord

from bundler.format.manifest import Package
from bundler.format.programs import PROGRAM


def package_of(record: RepoDataRecord) -> Package:
    return Package(
        name=record.name.normalized,
        version=str(record.version),
        role=PROGRAM,
        requires=tuple(record.depends),
        license=record.license or None,
    )


def packages_of(solution: Sequence[RepoDataRecord], requested: Collection[str]) -> list[Package]:
    """With what each is needed by."""
    needs = {record.name.normalized: set(map(_name_in, record.depends)) for record in solution}
    packages = []
    for record in solution:
        package = package_of(record)
        dependents = tuple(sorted(name for name, needed in needs.items() if package.name in needed))
        packages.append(replace(package, required_by=dependents, requested=package.name in requested))
    return packages


def _name_in(requirement: str) -> str:
    return MatchSpec(requirement).name.normalized
