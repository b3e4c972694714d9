"""Clones a wheel's large files from a sibling environment, on a file system with reflinks.

That saves inflating them, and the room for a second copy. A change to either file later leaves the other as it is.
The sibling is not trusted: each clone must have the hash that the verified wheel's RECORD gives.
"""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import Sequence

from bundler.archive import unpacker, wheel
from bundler.archive.members import Member
from bundler.events import Advance
from bundler.format.manifest import Package
from bundler.install.file_source import FileSource
from bundler.python_env.distributions import parse_record, recorded_sha256
from bundler.system import disk


def sibling_sites(root: Path, site: Path, scratch: Path) -> list[Path]:
    """The site-packages of the environments in *root*'s folder; none unless the empty *scratch* can share blocks."""
    with (scratch / "original").open("w+b") as original, (scratch / "clone").open("wb") as clone:
        if not disk.reflink(original, clone):
            return []
    with suppress(OSError):  # a folder that may be entered and not listed
        sites = [folder / site.relative_to(root) for folder in sorted(root.parent.iterdir()) if folder != root]
        return [other_site for other_site in sites if os.path.isdir(other_site)]
    return []


def unpack_wheel(
    package: Package, folder: Path, source: FileSource, other_sites: Sequence[Path], advance: Advance
) -> list[Member]:
    """Unpack the wheel into the empty scratch *folder*."""
    cloned_hashes = {}

    def clone(member: Member, path: str) -> bool:
        for other_site in other_sites:
            is_cloned = _clone_file(other_site / member.name, path, member.size)
            if is_cloned and (sha256 := unpacker.sha256_if_like(member, path)):
                cloned_hashes[member.name] = sha256
                return True
        return False

    members = source.unpack(package, folder, advance, links=False, shortcut=clone if other_sites else None)
    if not cloned_hashes or cloned_hashes.items() <= _stated_hashes(source.file(package).name, members, folder).items():
        return members
    disk.remove_tree(folder)
    folder.mkdir()
    return source.unpack(package, folder, lambda count: advance(0), links=False)


def _clone_file(original: Path, path: str, size: int) -> bool:
    with suppress(OSError):
        if original.is_file() and original.stat().st_size == size:
            with original.open("rb") as source, open(path, "wb") as clone:
                return disk.reflink(source, clone)
    return False


def _stated_hashes(filename: str, members: Sequence[Member], folder: Path) -> dict[str, str | None]:
    path = folder / wheel.dist_info(filename, [member.name for member in members]) / "RECORD"
    entries = parse_record(path.read_bytes() if path.is_file() else b"")
    return {entry.path: recorded_sha256(entry) for entry in entries}
