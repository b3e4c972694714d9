"""The verified files of one plan, as the checks see them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from bundler.components.arrival import Arrival
from bundler.format.manifest import File, Manifest, Package


@dataclass(frozen=True)
class Cargo:
    manifest: Manifest
    arrivals: Mapping[str, Arrival]  # by path; an update has only those that it carries
    bring_from_base: Callable[[File], Arrival]

    def sha256_of(self, package: Package) -> str:
        return self.manifest.by_path[package.file].sha256

    def of(self, package: Package) -> Arrival:
        return self.at(package.file)

    def at(self, path: str) -> Arrival:
        """A file that is left to the base may have to be downloaded first."""
        return self.arrivals.get(path) or self.bring_from_base(self.manifest.by_path[path])
