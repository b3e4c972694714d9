"""What lies among installed files and is none of them."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import Collection, Iterable, Iterator, Mapping

from bundler.archive.names import is_litter
from bundler.install.receipt import Receipt, ReceiptEntry
from bundler.install.stamps import BYTECODE_FOLDER
from bundler.system import disk
from bundler.system.transaction import STATE


def owned_paths(entries: Iterable[ReceiptEntry], root: Path) -> set[str]:
    return {path for entry in entries for path in entry.paths(root)}


def watched_folders(owned: Iterable[str], root: Path) -> set[str]:
    """The folders on the way from *root* to each owned file."""
    inside = os.path.join(root, "")
    folders: set[str] = set()
    for path in owned:
        while path.startswith(inside) and os.path.dirname(path) not in folders:
            path = os.path.dirname(path)
            folders.add(path)
    return folders


def strangers(folders: Iterable[str], ours: Collection[str]) -> list[str]:
    """The files and folders that lie directly in *folders*, and are not *ours*."""
    paths = []
    for folder in folders:
        with suppress(OSError):
            for name in os.listdir(folder):
                path = os.path.join(folder, name)
                if path not in ours and name not in (STATE, BYTECODE_FOLDER) and not is_litter(name):
                    paths.append(path)
    return sorted(paths)


def files_of(stranger: str) -> Iterator[str]:
    """The files that it is or holds, less bytecode. A folder that cannot be read counts as one."""
    try:
        for path in disk.files_under(stranger, skip=BYTECODE_FOLDER):
            if not is_litter(os.path.basename(path)):
                yield path
    except PermissionError:
        yield stranger


def neighbours_after(old: Receipt, entries: Mapping[str, ReceiptEntry], root: Path) -> tuple[str, ...]:
    """What status is not to call added, once *entries* are installed. Ask while the old files are still live.

    Only a folder that is entered for the first time brings neighbours, so that no install hides a later addition.
    """
    old_files = owned_paths(old.packages.values(), root)
    old_folders = watched_folders(old_files, root)
    new_files = owned_paths(entries.values(), root)
    new_folders = watched_folders(new_files, root)
    ours = old_files | old_folders | new_files | new_folders

    accepted = {os.path.normpath(root / name) for name in old.neighbours}
    accepted.update(strangers(new_folders - old_folders, ours))
    return tuple(sorted(Path(path).relative_to(root).as_posix() for path in accepted - ours if os.path.lexists(path)))
