"""Gathers what all the installers add and remove, for one transaction."""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from typing import Iterable, Sequence

from bundler.install.stamps import bytecode_of
from bundler.system import disk
from bundler.system.transaction import Transaction, merge


class Staging:
    """Holds one staged tree for each root, so that any number of installers can add to one folder.

    Every path that it takes is the one that a file will have once it is live. Removals come before additions.
    """

    def __init__(self, transaction: Transaction, roots: Sequence[Path]) -> None:
        self._transaction = transaction
        # A root may be named through a link, as a site-packages that was moved to a larger disk is.
        self._real_roots = {os.path.join(root, ""): root.resolve() for root in roots}
        self._deepest_first = sorted(self._real_roots, key=len, reverse=True)
        self._trees: dict[str, Path] = {}

    def _root_of(self, path: str | Path) -> str:
        """Empty for a path that is in none of the installers' destinations, where nothing can be staged."""
        as_folder = os.path.join(path, "")
        return next((root for root in self._deepest_first if as_folder.startswith(root)), "")

    def scratch(self, near: Path) -> Path:
        """A new empty folder on the disk that holds *near*, gone when the install ends. Any thread may ask."""
        return self._transaction.scratch(self._real_roots[self._root_of(near)])

    def staged(self, live: Path) -> Path:
        """Where what is to become *live* lies meanwhile. It need not exist."""
        root = self._root_of(live)
        if root not in self._trees:
            self._trees[root] = self.scratch(live)
        return self._trees[root] / live.relative_to(root)

    def add(self, source: Path, live: Path) -> None:
        """Have a file or folder from a scratch folder become *live*. Folders merge; files are replaced."""
        staged = self.staged(live)
        if self._scratch_root(source) != self._scratch_root(staged):
            source = Path(shutil.move(str(source), str(self.scratch(live))))
        if source.is_dir() and not source.is_symlink():
            merge(source, staged)
        else:
            staged.parent.mkdir(parents=True, exist_ok=True)
            os.replace(source, staged)

    def _scratch_root(self, path: Path) -> Path:
        holders = [root for root in self._real_roots.values() if root in path.parents]
        return max(holders, key=lambda root: len(root.parts))

    def write(self, live: Path, content: bytes) -> None:
        staged = self.staged(live)
        staged.parent.mkdir(parents=True, exist_ok=True)
        staged.write_bytes(content)

    def remove(self, live: str | Path) -> None:
        """Take a file or a whole folder away. A path outside the roots is left: RECORD and the like can name any."""
        path = os.path.normpath(live)
        root = self._root_of(path)
        if root and len(path) > len(root):
            self._transaction.remove(os.path.join(self._real_roots[root], path[len(root) :]))

    def remove_files(self, paths: Iterable[str]) -> None:
        """Take files away with their bytecode. A path that has become a folder holds somebody else's files."""
        files = [path for path in paths if not disk.is_real_folder(path)]
        for path in (*files, *bytecode_of(files)):
            self.remove(path)

    def keep_folder(self, live: Path) -> None:
        """Have a folder stay, even if the removals leave it empty."""
        self._transaction.keep_folder(str(live.resolve()))

    def hand_over(self) -> None:
        """Give the transaction all that has been added so far."""
        for root, tree in self._trees.items():
            self._transaction.place(tree, self._real_roots[root])
        self._trees.clear()

    def go_live(self) -> None:
        """Put what has been staged in place now, for a program that later installers must run at its final path.

        It is still undone if the install fails.
        """
        self.hand_over()
        self._transaction.apply()
