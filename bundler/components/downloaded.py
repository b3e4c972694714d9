"""A file of the plan, once it is on this host and verified."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from bundler.archive.members import Member, list_members
from bundler.archive.names import escape_risk
from bundler.errors import MisfitError
from bundler.format.manifest import File
from bundler.net.link import Link
from bundler.net.verified import VerifiedFile
from bundler.target.model import Target

_EXECUTABLE = re.compile(r"\.(so(\.[0-9.]+)?|pyd|dll|dylib|exe)$|(^|/)bin/[^/.]+$")
_DISK_BLOCK = 4096


class DownloadedFile:
    def __init__(self, file: File, link: Link, verified: VerifiedFile) -> None:
        self.file = file
        self.link = link
        self.verified = verified
        self._members: dict[bool, list[Member]] = {}

    def zip_members(self, *, with_links: bool = False) -> list[Member]:
        """Raises if the zip would be unsafe to unpack. *with_links* is for one whose links install will make."""
        if with_links not in self._members:
            self._members[with_links] = list_members(self.verified.path, self.file.name, links=with_links)
        return self._members[with_links]


def measure_zip(download: DownloadedFile, target: Target, *, with_links: bool) -> File:
    """The file's entry in the manifest, with what install must know before it unpacks it."""
    members = download.zip_members(with_links=with_links)
    sizes = {member.name: member.size for member in members}
    if target.os == "windows" and (forbidden := [name for name in sizes if escape_risk(name, windows=True)]):
        raise MisfitError(
            f"{download.file.name} has names that Windows forbids",
            *forbidden[:5],
            hint="fetch it for Linux, as under WSL",
        )
    return with_unpacked_size(download.file, sizes)


def with_unpacked_size(file: File, sizes: Mapping[str, int]) -> File:
    """*sizes* are those of the archive's members, by name."""
    return replace(
        file,
        unpacked_size=sum((size + _DISK_BLOCK - 1) // _DISK_BLOCK * _DISK_BLOCK for size in sizes.values()),
        longest_path=max(map(len, sizes), default=0),
        executables=sum(1 for name in sizes if _EXECUTABLE.search(name)),
    )
