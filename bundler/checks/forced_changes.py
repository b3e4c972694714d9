"""Warns where an update changes a package that the user once asked for, and does not name now.

Their code may be written for that release, and pip does not record whether they pinned it. This is a check, and no
remark on the first plan, since mending may choose other releases.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from bundler.checks.files import PlannedFiles
from bundler.components.planned import SettledRequest
from bundler.events import Note
from bundler.format.manifest import AnyManifest, Environment, Package
from bundler.target import pep508


@dataclass(frozen=True)
class ForcedChangesCheck:
    settled: SettledRequest

    def __call__(self, manifest: AnyManifest, files: PlannedFiles) -> Iterator[Note]:
        named = {line.name for line in self.settled.inputs.requirements if not line.is_inherited}
        for environment in manifest.environments:
            base = self.settled.base_of(environment.backend, environment.target)
            for before, _ in base.having("wheel") if base else ():  # it has none that is being upgraded
                if before.requested and before.name not in named:
                    yield from _warnings_on(before, environment)


def _warnings_on(before: Package, environment: Environment) -> Iterator[Note]:
    versions = {wheel.name: wheel.version for wheel in environment.having("wheel")}
    if versions.get(before.name, before.version) == before.version:
        return
    change = f"{before.name} goes from {before.version} to {versions[before.name]}"
    for wheel in environment.having("wheel"):
        for line in wheel.requires:
            need = pep508.parse(line)
            if canonicalize_name(need.name) == before.name and not pep508.allows(need, before.version):
                cure = f"to keep it, add {before.name}=={before.version}"
                yield Note(before.name, f"{wheel.name} {wheel.version} needs {line}, so {change}; {cure}", warning=True)
                return
