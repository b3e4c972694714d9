"""Works out the fewest renames that take some paths away and merge staged trees into a destination."""

from __future__ import annotations

import heapq
import os
from typing import Callable, Iterable

from bundler.errors import BundleError
from bundler.system import disk
from bundler.system.lock import STATE


class Renames:
    """Reads the disk and changes nothing. *real_folder* gives a folder's path with no links in it.

    The folders *pinned*, and those above them, stay where they are, though they may be emptied.
    """

    def __init__(self, real_folder: Callable[[str], str], pinned: Iterable[str]) -> None:
        self._pinned = with_parents(pinned)
        self._real_folder = real_folder
        self._leaving: dict[str, None] = {}  # a set that keeps its order
        self.arriving: dict[str, str] = {}  # staged paths, by the live path that each will take

    def leaving(self) -> list[str]:
        """What must go, without the paths that go along with a folder above them."""
        folders = {os.path.dirname(path) for path in self._leaving}
        gone = {folder for folder in folders if not self._leaving.keys().isdisjoint(with_parents([folder]))}
        return [path for path in self._leaving if os.path.dirname(path) not in gone]

    def remove(self, path: str) -> None:
        if not os.path.lexists(path):
            return
        path = self._real_path(path)
        if path in self._pinned:
            for name in sorted(set(os.listdir(path)) - {STATE}):
                self.remove(os.path.join(path, name))
        else:
            self._leaving[path] = None

    def place(self, staged: str, live: str) -> None:
        """Call this after every :meth:`remove`. What is in the way leaves too."""
        live = self._real_path(live)
        if live in self._leaving or not os.path.lexists(live):
            self.arriving[live] = staged
        elif disk.is_real_folder(staged) and os.path.isdir(live):
            for name in sorted(os.listdir(staged)):
                self.place(os.path.join(staged, name), os.path.join(live, name))
        else:
            if disk.is_real_folder(live) and any(path not in self._leaving for path in disk.files_under(live)):
                raise BundleError(f"the folder {live} is in the way of a file", hint="move it away and try again")
            self._leaving[live] = None
            self.arriving[live] = staged

    def remove_emptied_folders(self) -> None:
        """Call this last. Such a folder leaves in one rename, and comes back just as it was."""
        staying = self._pinned | with_parents(map(os.path.dirname, self.arriving))
        # The longest path first, so that a folder is judged after all those inside it.
        candidates = sorted({(-len(folder), folder) for folder in map(os.path.dirname, self._leaving)})
        while candidates:
            _, folder = heapq.heappop(candidates)
            if folder in staying or folder in self._leaving:
                continue
            if all(os.path.join(folder, name) in self._leaving for name in os.listdir(folder)):
                self._leaving[folder] = None
                parent = os.path.dirname(folder)
                heapq.heappush(candidates, (-len(parent), parent))

    def _real_path(self, path: str) -> str:
        """The last part stays as it is: a link is itself removed or replaced."""
        folder, name = os.path.split(os.path.abspath(path))
        return os.path.join(self._real_folder(folder), name)


def with_parents(folders: Iterable[str]) -> set[str]:
    everything: set[str] = set()
    for folder in folders:
        while folder not in everything:
            everything.add(folder)
            folder = os.path.dirname(folder)
    return everything
