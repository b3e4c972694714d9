"""What a check is given: the manifest of one plan, and a way to read its files."""

from __future__ import annotations

import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from bundler.archive.members import refusing
from bundler.components.downloaded import DownloadedFile
from bundler.components.wheels.adjustments import PlanAdjustments
from bundler.format.manifest import AnyManifest, File, Manifest, Package
from bundler.net.link import Link


@dataclass(frozen=True)
class PlannedFiles:
    """The files of a plan, which need not have been downloaded."""

    manifest: AnyManifest
    links: Mapping[str, Link]  # by path in the bundle
    adjustments: PlanAdjustments  # those that the plan was made with
    locate: Callable[[str], Path | IO[bytes]]  # a copy on this host, or else a reader that asks the server for ranges

    def sha256_of(self, package: Package) -> str | None:
        """None before the download, if no hash is published."""
        return self.manifest.by_path[package.file].sha256

    def zip_of(self, package: Package) -> zipfile.ZipFile:
        """Open a wheel, wherever it is. The caller closes it."""
        with refusing(self.manifest.by_path[package.file].name):
            return zipfile.ZipFile(self.locate(package.file))


@dataclass(frozen=True)
class BundleFiles(PlannedFiles):
    """The files of a plan, downloaded and verified."""

    manifest: Manifest
    downloads: Mapping[str, DownloadedFile]  # by path; an update has only those that it carries
    download_from_base: Callable[[File], DownloadedFile]

    def sha256_of(self, package: Package) -> str:
        return self.manifest.by_path[package.file].sha256

    def of(self, package: Package) -> DownloadedFile:
        return self.at(package.file)

    def at(self, path: str) -> DownloadedFile:
        """A file that is left to the base may have to be downloaded first."""
        return self.downloads.get(path) or self.download_from_base(self.manifest.by_path[path])
