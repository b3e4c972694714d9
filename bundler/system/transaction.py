"""Changes a folder whole or not at all.

New files are staged in ``.bundler/work`` inside the destination, since its parent may be unwritable or another disk.
Going live is then a list of renames, written to a journal first:

* while ``journal`` exists the change has not happened, and whoever finds it undoes the renames;
* renaming it to ``committed`` is the one step that makes the change happen; only tidying is left.

Undoing and tidying can both be cut short and repeated.
"""

from __future__ import annotations

import itertools
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Iterator

from filelock import FileLock, Timeout

from bundler.errors import BundleError
from bundler.events import SILENT, Listener, Note
from bundler.system import disk

STATE = ".bundler"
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
    """Holds the lock on a destination, and with it on any further ones, from entering to leaving.

    Unless it is *durable*, it flushes only when old files are at stake, since a flush waits behind all that was staged.
    """

    def __init__(self, root: Path, *others: Path, durable: bool = True, listener: Listener = SILENT) -> None:
        self.root = root.resolve()
        self._durable = durable
        self._roots = list(dict.fromkeys([self.root, *(other.resolve() for other in others)]))
        self._listener = listener
        self._journal = self.root / STATE / "journal"
        self._committed = self.root / STATE / "committed"
        self._numbers = itertools.count()
        self._locks: list[FileLock] = []
        self._made: list[Path] = []
        self._removals: dict[str, None] = {}
        self._placements: list[tuple[str, str]] = []

    def __enter__(self) -> Transaction:
        try:
            for root in sorted(self._roots):
                self._lock(root)
            for root in self._roots:
                if _recover(root):
                    self._listener.note(Note("recovery", f"undid a change to {root} that had been cut short"))
            self._clear_work()
        except BaseException:
            self._release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._settle()
        except KeyboardInterrupt:
            self._settle()  # it takes a moment, and stopping would leave neither the old state nor the new
            raise
        finally:
            self._release()

    def _settle(self) -> None:
        _recover(self.root)
        self._clear_work()

    def scratch(self, root: Path | None = None) -> Path:
        """A new empty folder on the disk of *root*, gone when the transaction ends."""
        folder = (root or self.root) / STATE / "work" / str(next(self._numbers))
        folder.mkdir(parents=True)
        return folder

    def remove(self, path: str | Path) -> None:
        """At commit, take this file or folder away, and the folders that it leaves empty."""
        self._removals[str(path)] = None

    def place(self, staged: Path, destination: Path) -> None:
        """At commit, after the removals, move *staged* to *destination*. Folders merge; files are replaced."""
        self._placements.append((str(staged), str(destination)))

    def commit(self) -> None:
        if not (self._removals or self._placements):
            return
        asides = {root: self.scratch(root) for root in self._roots}
        leaving = {path: None for path in self._removals if os.path.lexists(path)}
        arriving = [move for staged, live in self._placements for move in _arrivals(staged, live, leaving)]
        deepest_first = sorted(self._roots, key=lambda root: -len(root.parts))
        moves = []
        for number, path in enumerate(leaving):
            root = next(root for root in deepest_first if path.startswith(os.path.join(root, "")))
            moves.append((path, os.path.join(asides[root], str(number))))
        moves += arriving
        inside = os.path.join(self.root, "")
        # Relative where possible, so that the journal still holds when the folder is mounted elsewhere.
        entries = [[path[len(inside) :] if path.startswith(inside) else path for path in move] for move in moves]
        journal = {"moves": entries, "removed": len(leaving), "others": [str(root) for root in self._roots[1:]]}
        durable = self._durable or bool(leaving)
        disk.write_whole(self._journal, json.dumps(journal).encode(), durable=durable)
        for other in self._roots[1:]:
            disk.write_whole(other / STATE / "leader", os.fsencode(self.root))
        for source, destination in moves:
            # A file inside a folder that has just left is gone already.
            if os.path.lexists(source):
                os.rename(source, destination)
        os.replace(self._journal, self._committed)
        if durable:
            disk.flush_folder(self.root)

    def _lock(self, root: Path) -> None:
        disk.require_folder(root)
        self._made += [folder for folder in (root, *root.parents) if not folder.exists()]
        (root / STATE).mkdir(parents=True, exist_ok=True)
        lock = FileLock(root / STATE / "lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            self._listener.step(f"Waiting for another run that is changing {root}")
            lock.acquire()
        except NotImplementedError:  # Lustre, unless it is mounted with flock
            self._listener.note(Note("lock", f"{root} is on a disk with no locks, so run one at a time there", True))
        self._locks.append(lock)

    def _clear_work(self) -> None:
        for root in self._roots:
            disk.remove_tree(root / STATE / "work")
            for partial in (root / STATE).glob(".*.partial"):
                partial.unlink()

    def _release(self) -> None:
        """Unlock, and leave no trace in a destination that keeps no state of ours."""
        for lock in self._locks:
            path = Path(lock.lock_file)
            with suppress(OSError):
                if os.listdir(path.parent) == [path.name]:
                    path.unlink()
            lock.release()
        for folder in [root / STATE for root in self._roots] + sorted(self._made, reverse=True):
            with suppress(OSError):
                folder.rmdir()


def _arrivals(staged: str, live: str, leaving: dict[str, None]) -> Iterator[tuple[str, str]]:
    """The fewest renames that merge *staged* into *live*. What is in their way joins *leaving*."""
    staged_folder = os.path.isdir(staged) and not os.path.islink(staged)
    if live in leaving or not os.path.lexists(live):
        yield staged, live
    elif staged_folder and os.path.isdir(live):
        for name in sorted(os.listdir(staged)):
            yield from _arrivals(os.path.join(staged, name), os.path.join(live, name), leaving)
    else:
        for folder, _, names in os.walk(live) if not os.path.islink(live) else ():
            if any(os.path.join(folder, name) not in leaving for name in names):
                raise BundleError(f"the folder {live} is in the way of a file", hint="move it away and try again")
        leaving[live] = None
        yield staged, live


def _recover(root: Path) -> bool:
    """Settle what an earlier transaction left in *root*. Return whether a change had to be undone."""
    journal, committed, leader = (root / STATE / name for name in ("journal", "committed", "leader"))
    if leader.exists():
        undone = _recover(Path(os.fsdecode(leader.read_bytes())))
        leader.unlink(missing_ok=True)
        return undone
    record = journal if journal.exists() else committed
    if not record.exists():
        return False
    try:
        data = json.loads(record.read_bytes())
    except ValueError:  # a power cut caught it unflushed, so it had moved no old file aside
        data = {"moves": [], "removed": 0, "others": []}
    moves = [(os.path.join(root, source), os.path.join(root, destination)) for source, destination in data["moves"]]
    if record is journal:
        for source, destination in reversed(moves):
            if os.path.lexists(destination) and not os.path.lexists(source):
                os.rename(destination, source)
    else:
        _prune({os.path.dirname(source) for source, _ in moves[: data["removed"]]}, {str(root), *data["others"]})
    for other in data["others"]:
        Path(other, STATE, "leader").unlink(missing_ok=True)
    record.unlink()
    return record is journal


def _prune(folders: set[str], roots: set[str]) -> None:
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            while folder not in roots:
                with suppress(FileNotFoundError):
                    os.rmdir(folder)
                folder = os.path.dirname(folder)
