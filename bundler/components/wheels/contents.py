"""Reads the member list and small members of a downloaded wheel."""

from __future__ import annotations

from collections.abc import Mapping

from bundler.archive import wheel
from bundler.components.downloaded import DownloadedFile
from bundler.format.manifest import Environment


class Wheel:
    def __init__(self, download: DownloadedFile) -> None:
        self.download = download
        self.filename = download.file.name
        self.members = download.zip_members()
        self._names = [member.name for member in self.members]

    def read(self, member: str) -> bytes:
        """A small member. One that the wheel lacks reads as empty."""
        if member not in self._names:
            return b""
        with self.download.verified.path.open("rb") as file:
            return wheel.read_member(file, self.filename, member) or b""

    def read_info(self, name: str) -> bytes:
        """A file in its .dist-info folder."""
        return self.read(f"{wheel.dist_info(self.filename, self._names)}/{name}")


def wheels_of(environment: Environment, downloads: Mapping[str, DownloadedFile]) -> dict[str, Wheel]:
    """The environment's wheels that are here, by package name and in that order."""
    packages = sorted(environment.having("wheel"), key=lambda package: package.name)
    return {package.name: Wheel(downloads[package.file]) for package in packages if package.file in downloads}
