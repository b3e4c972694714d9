"""Changes a folder whole or not at all.

New files are staged in ``.bundler/work`` inside the destination, since its parent may be unwritable or another disk.
Going live is then a list of renames (see `renames`), written to a journal first (see `recovery`).
"""

from __future__ import annotations

import itertools
import os
import shutil
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from types import TracebackType
from typing import Sequence

from bundler.events import SILENT, Listener
from bundler.system import disk, recovery
from bundler.system.journal import Journal, Move, is_inside, new_replaced_name, stamp
from bundler.system.lock import STATE, locked
from bundler.system.renames import Renames, with_parents
from bundler.system.signals import unwinding_on_signals

__all__ = ["SCRATCH_DEPTH", "STATE", "Transaction", "merge"]

SCRATCH_DEPTH = len("/.bundler/work/9999/")


def merge(source: Path, destination: Path) -> None:
    """Move what *source* holds into *destination*. For staged trees only: nothing is journalled."""
    destination.mkdir(parents=True, exist_ok=True)
    for entry in list(os.scandir(source)):
        there = destination / entry.name
        if entry.is_dir(follow_symlinks=False) and there.is_dir():
            merge(Path(entry.path), there)
        else:
            os.replace(entry.path, there)


class Transaction:
    """Holds the lock on a destination, and with it on any further ones, from entering to leaving. It commits once.

    A link or a mount that the change leads through becomes a further root by itself, and what is staged for it is
    copied across. Naming it among *others* and staging there saves the copy.

    Unless it is *durable*, it flushes only when old files are at stake, since a flush waits for all that was staged.
    """

    def __init__(self, root: Path, *others: Path, durable: bool = True, listener: Listener = SILENT) -> None:
        self.root = root.resolve()
        self.durable = durable
        self._roots = list(dict.fromkeys([self.root, *(other.resolve() for other in others)]))
        self._listener = listener
        self._held = ExitStack()
        self._numbers = itertools.count()
        self._parking_numbers = itertools.count()
        self._real_folders: dict[str, str] = {}
        self._removals: list[str] = []
        self._placements: list[tuple[str, str]] = []
        self._kept_folders: list[str] = []
        self._journal = Journal(new_replaced_name(), followers=(), moves=())

    def __enter__(self) -> Transaction:
        with ExitStack() as held:
            held.enter_context(unwinding_on_signals())
            # In one order for everybody, so that two runs never wait for each other.
            for root in sorted(self._roots):
                held.enter_context(locked(root, self._listener))
            for root in self._roots:
                recovery.recover(root, self._listener)
                _clear_work(root)
            self._held = held.pop_all()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._held.callback(self._settle_despite_interrupt)
        self._held.__exit__(kind, error, traceback)

    def join(self, root: Path) -> None:
        """Lock a further root too."""
        if root not in self._roots:
            self._held.enter_context(locked(root, self._listener))
            recovery.recover(root, self._listener)
            _clear_work(root)
            self._roots.append(root)

    def scratch(self, root: Path | None = None) -> Path:
        """A new empty folder on the disk of *root*, gone when the transaction ends."""
        folder = (root or self.root) / STATE / recovery.WORK / str(next(self._numbers))
        folder.mkdir(parents=True)
        return folder

    def remove(self, path: str | Path) -> None:
        """At commit, take this file or folder away, and the folders that it leaves empty."""
        self._removals.append(str(path))

    def place(self, staged: Path, destination: Path) -> None:
        """At commit, after the removals, move *staged* to *destination*. Folders merge; files are replaced."""
        self._placements.append((str(staged), str(destination)))

    def keep_folder(self, folder: str) -> None:
        """Have this folder stay, even if the removals leave it empty."""
        self._kept_folders.append(folder)

    @property
    def replaced_folders(self) -> list[Path]:
        """Where what leaves is parked, one in each root."""
        return [root / STATE / self._journal.replaced_name for root in self._roots]

    def apply(self) -> None:
        """Make the removals and placements asked for so far, for a program that must run at its final path.

        Until the commit, a failure or a kill still undoes them. What arrives is the caller's to write in, so anything
        that others put there after a kill is undone with it.
        """
        moves = self._plan_moves()
        self._make([replace(move, stamp=None) if move.arriving else move for move in moves])

    def make_moves(self) -> Sequence[Move]:
        """Make what has been asked for so far, and return every move yet. Until the commit, all can still be undone."""
        if moves := self._plan_moves():
            self._make(moves)
        return self._journal.moves

    def commit(self, *, keep: bool = False, discard: Sequence[str] = ()) -> None:
        """With *keep*, what left stays in `replaced_folders`. Such folders in *discard*, of any change, go."""
        moves = self._plan_moves()
        if not (moves or self._journal.moves):
            return
        own = () if keep else map(str, self.replaced_folders)
        self._journal = replace(self._journal, discard=(*own, *discard))
        self._make(moves)
        recovery.conclude(self._journal, self.root, durable=self.durable)

    def _plan_moves(self) -> list[Move]:
        earlier = self._journal.moves
        pinned = [*map(str, self._roots), *self._kept_folders, *(os.path.dirname(move.live) for move in earlier)]
        renames = Renames(self._real_folder, pinned)
        for path in self._removals:
            renames.remove(path)
        for staged, live in self._placements:
            renames.place(staged, live)
        self._removals, self._placements = [], []
        renames.remove_emptied_folders()

        moves = []
        for live in renames.leaving():
            parked = self._root_of(live) / STATE / self._journal.replaced_name / str(next(self._parking_numbers))
            moves.append(_leaving(live, parked))
        for live, staged in renames.arriving.items():
            moves.append(_arriving(self._on_the_disk_of(live, staged), live))
        return moves

    def _make(self, moves: list[Move]) -> None:
        """Journal these moves and make them. Those within what `apply` brought need no entry: they go if it goes."""
        applied = {move.live for move in self._journal.moves if move.stamp is None}
        journalled, within_applied = [], []
        for move in moves:
            if applied and not applied.isdisjoint(with_parents([move.live])):
                within_applied.append(move)
            else:
                journalled.append(move)
        if any(not move.arriving for move in journalled):
            self.durable = True
        followers = tuple(str(root) for root in self._roots[1:])
        self._journal = replace(self._journal, followers=followers, moves=(*self._journal.moves, *journalled))
        recovery.write_journal(self._journal, self.root, durable=self.durable)
        for move in (*journalled, *within_applied):
            os.rename(move.source, move.destination)
        self._real_folders.clear()

    def _root_of(self, path: str) -> Path:
        holders = [root for root in self._roots if is_inside(path, [root])]
        if not holders:
            raise ValueError(f"{path} is outside the transaction")
        return max(holders, key=lambda root: len(root.parts))

    def _on_the_disk_of(self, live: str, staged: str) -> str:
        """Bring *staged* to where one rename can make it *live*."""
        root = self._root_of(live)
        staged = os.path.join(self._real_folder(os.path.dirname(os.path.abspath(staged))), os.path.basename(staged))
        if self._root_of(staged) == root:
            return staged
        return str(shutil.move(staged, self.scratch(root) / "moved"))

    def _real_folder(self, folder: str) -> str:
        """Resolve the links in *folder*. Where the way leads out of a root or off its disk, that place joins."""
        parent, name = os.path.split(folder)
        if not name:
            return os.path.realpath(folder)
        if folder not in self._real_folders:
            real_parent = self._real_folder(parent)
            real = os.path.realpath(os.path.join(real_parent, name))
            if self._covers(real_parent) and os.path.isdir(real) and not self._can_rename_into(real):
                self.join(Path(real))
            self._real_folders[folder] = real
        return self._real_folders[folder]

    def _covers(self, folder: str) -> bool:
        return is_inside(os.path.join(folder, ""), self._roots)

    def _can_rename_into(self, folder: str) -> bool:
        return self._covers(folder) and disk.same_mount(self._root_of(os.path.join(folder, "")), Path(folder))

    def _settle_despite_interrupt(self) -> None:
        try:
            self._settle()
        except KeyboardInterrupt:
            self._settle()  # it takes a moment, and stopping would leave neither the old state nor the new
            raise

    def _settle(self) -> None:
        recovery.settle(self._journal, self.root)
        for root in self._roots:
            _clear_work(root)


def _leaving(live: str, parked: Path) -> Move:
    return Move(live, str(parked), arriving=False, stamp=stamp(live))


def _arriving(staged: str, live: str) -> Move:
    return Move(live, staged, arriving=True, stamp=stamp(staged))


def _clear_work(root: Path) -> None:
    disk.remove_tree(root / STATE / recovery.WORK)
    for partial in (root / STATE).glob(".*.partial"):
        partial.unlink()
