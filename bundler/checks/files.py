"""What a check is given: the manifest of one plan, and its downloaded files."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from bundler.components.downloaded import DownloadedFile
from bundler.components.wheels.adjustments import Adjustment, Scope
from bundler.format.manifest import File, Manifest, Package


@dataclass(frozen=True)
class BundleFiles:
    manifest: Manifest
    downloads: Mapping[str, DownloadedFile]  # by path; an update has only those that it carries
    bring_from_base: Callable[[File], DownloadedFile]
    adjustments: Mapping[Scope, Sequence[Adjustment]]  # those that the plan was made with

    def sha256_of(self, package: Package) -> str:
        return self.manifest.by_path[package.file].sha256

    def of(self, package: Package) -> DownloadedFile:
        return self.at(package.file)

    def at(self, path: str) -> DownloadedFile:
        """A file that is left to the base may have to be downloaded first."""
        return self.downloads.get(path) or self.bring_from_base(self.manifest.by_path[path])
