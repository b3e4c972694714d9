"""Archives that are unpacked as they are: libtorch, lantern and source trees."""

from __future__ import annotations

import os
import zlib
from pathlib import Path
from typing import Iterator, Sequence

from bundler.archive.members import top_folder
from bundler.events import Advance
from bundler.format.manifest import Package
from bundler.install.job import Change, Job
from bundler.install.receipt import Entry
from bundler.system import disk
from bundler.system.transaction import Transaction, merge


def change(job: Job, package: Package, entry: Entry | None, folder: Path) -> Change:
    """What installing *package* into *folder* amounts to, given the receipt's *entry* for it."""
    if not entry:
        return Change(package.name, "install", package.version)
    if not job.came_from(package, entry):
        return Change(package.name, "replace", package.version, entry.version)
    return Change(package.name, "keep" if is_intact(entry, folder) else "repair", package.version)


def is_intact(entry: Entry, folder: Path) -> bool:
    return all(_has_size(folder / path, stamp) for path, stamp in entry.files.items())


def _has_size(path: Path, stamp: str) -> bool:
    return path.is_symlink() or (path.is_file() and str(path.stat().st_size) == stamp.split()[0])


def edited(entry: Entry, folder: Path) -> Iterator[str]:
    """The files that somebody has changed since they were installed."""
    for name, stamp in entry.files.items():
        path, crc = folder / name, 0
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                while chunk := file.read(disk.CHUNK):
                    crc = zlib.crc32(chunk, crc)
            if f"{path.stat().st_size} {crc}" != stamp:
                yield name


def stage(
    job: Job, packages: Sequence[Package], transaction: Transaction, root: Path
) -> dict[Package, tuple[Path, Entry]]:
    """Unpack each archive on the disk of *root*. Return where its content lies, and its entry for the receipt."""

    def unpack(package: Package, advance: Advance) -> tuple[Path, Entry]:
        folder = transaction.scratch(root)
        members = job.unpack(package, folder, advance)
        top = top_folder(members)
        content = folder / top
        files = {member.name[len(top) :]: f"{member.size} {member.crc}" for member in members}
        if package.role == "lantern" and not (content / "lib").is_dir():
            # Before R torch 0.10 the lantern zip was flat.
            content = transaction.scratch(root)
            merge(folder / top, content / "lib")
            files = {f"lib/{name}": stamp for name, stamp in files.items()}
        return content, Entry(package.version, job.file(package).sha256 or "", files=files)

    return job.each(packages, unpack) if packages else {}


def remove(entry: Entry | None, folder: Path, transaction: Transaction) -> None:
    for name in entry.files if entry else ():
        transaction.remove(os.path.normpath(folder / name))
