"""Archives that are unpacked as they are: libtorch, lantern and source trees."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from bundler.archive.members import top_folder
from bundler.events import Advance
from bundler.format.manifest import Package
from bundler.install.file_source import FileSource
from bundler.install.staging import Staging
from bundler.install.stamps import Stamp


@dataclass(frozen=True)
class UnpackedTree:
    """The content of an archive, without the one folder that held it all."""

    folder: Path
    stamps: dict[str, Stamp]


def unpack(
    packages: Sequence[Package], source: FileSource, staging: Staging, near: Path
) -> dict[Package, UnpackedTree]:
    """Unpack each archive into a scratch folder on the disk of *near*."""

    def unpack_one(package: Package, advance: Advance) -> UnpackedTree:
        scratch = staging.scratch(near)
        members = source.unpack(package, scratch, advance, links=True)
        top = top_folder(members)
        stamps = {member.name[len(top) :]: Stamp(member.size, crc=member.crc) for member in members}
        return UnpackedTree(scratch / top, stamps)

    return source.in_parallel(packages, unpack_one)
