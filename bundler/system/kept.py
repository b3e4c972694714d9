"""The last change to a destination, where it was committed with ``keep`` so that it can be reverted."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from bundler.system import disk
from bundler.system.journal import Journal, changed_paths, stamp
from bundler.system.lock import STATE

KEPT = "kept.json"


@dataclass(frozen=True)
class Kept:
    root: Path
    journal: Journal

    @property
    def folders(self) -> list[Path]:
        """Where the files that the change replaced now lie."""
        return self.journal.replaced_folders(self.root)

    def size(self) -> int:
        """The room that forgetting it would free."""
        return sum(os.lstat(path).st_size for folder in self.folders for path in disk.files_under(str(folder)))

    def changed(self) -> list[str]:
        """The files and folders that are not as the change left them, whether live or kept."""
        moves = self.journal.moves
        altered = [move.parked for move in moves if not move.arriving and stamp(move.parked) != move.stamp]
        return changed_paths(moves) + altered


def read_kept(root: Path) -> Kept | None:
    root = root.resolve()
    try:
        return Kept(root, Journal.read(root / STATE / KEPT, root))
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
