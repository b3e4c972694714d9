"""Keeps a destination's history true as installs and rollbacks change it, and frees the files that no state needs.

Between two changes, pip or the user may have changed the files too. So each file is noted with its package, and a state
gets the files of another tool's package either all together or not at all.
"""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Iterable, Iterator, Mapping, Sequence

from bundler.errors import IntegrityError
from bundler.install import history as histories
from bundler.install.history import HISTORY, History, Saved, State, holds_any, signature, stored_files
from bundler.install.installer import Entries, ForeignPackage
from bundler.install.options import Change
from bundler.install.receipt import RECEIPT, Install, Receipt, ReceiptEntry, parse_receipt, read_receipt, split_key
from bundler.install.stamps import is_bytecode, source_of
from bundler.system import disk
from bundler.system.journal import Journal, Move, stamp
from bundler.system.lock import STATE
from bundler.system.transaction import Transaction

_KEPT_BY_FORMAT_2 = f"{STATE}/kept.json"  # the journal of the one install that 0.2.0 could undo
_MATCHES_NO_FILE = "0:unknown"  # so that whatever is there counts as changed


@dataclass
class Inventory:
    """Which package each file belongs to, by paths with no link in them, and the version of each package."""

    owners: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    foreign: set[str] = field(default_factory=set)  # the packages that another tool installed

    @classmethod
    def of(
        cls, entries: Mapping[Path, Mapping[str, ReceiptEntry]], foreign: Iterable[ForeignPackage] = ()
    ) -> Inventory:
        inventory, real = cls(), disk.RealPaths()
        for root, packages in entries.items():
            for entry_key, entry in packages.items():
                inventory.owners.update(dict.fromkeys(map(real.path, entry.paths(root)), entry_key))
                if entry.sha256:  # the venv itself is no package
                    inventory.versions[entry_key] = entry.version
        for package in foreign:
            inventory.owners.update(dict.fromkeys(map(real.path, package.paths), package.entry_key))
            inventory.versions[package.entry_key] = package.version
            inventory.foreign.add(package.entry_key)
        return inventory

    def add_replaced(self, changes: Sequence[Change], later: Inventory) -> None:
        """An install also knows the versions that it replaced and no receipt listed, as of an R package."""
        previous = {change.name: change.previous for change in changes if change.previous}
        for entry_key in later.versions:
            if version := previous.get(split_key(entry_key)[1]):
                self.versions.setdefault(entry_key, version)


def read_history(root: Path, receipt: Receipt | None = None) -> History:
    """That of *root*, with whatever the installer of an earlier release has done there since.

    A caller that has read the *receipt* can save reading it again.
    """
    history, receipt = histories.load(root), receipt or read_receipt(root)
    logged = {(event.install.id, event.date) for event in history.events if event.install}
    unlogged = [install for install in receipt.installs if (install.id, install.date) not in logged]
    for install in unlogged[:-1]:
        history.log_install(install)
    with suppress(FileNotFoundError, NotADirectoryError, ValueError):
        journal = Journal.read(root / _KEPT_BY_FORMAT_2, root)
        history.folders += map(str, journal.replaced_folders(root))
        if unlogged:
            _record_format_2_install(history, journal, unlogged[-1].changes)
    for install in unlogged[-1:]:
        history.log_install(install)
    return history


def record_install(
    history: History, moves: Sequence[Move], before: Inventory, entries: Entries, install: Install | None
) -> None:
    """*entries* are the new receipts'. A run that changed no package has no *install*, and makes no new state."""
    after = Inventory.of(entries)
    before.add_replaced(install.changes if install else (), after)
    record(history, moves, before, after.owners, leaves_state=bool(install))
    if install:
        history.log_install(install)


def record(
    history: History,
    moves: Sequence[Move],
    before: Inventory,
    owners_after: Mapping[str, str],
    *,
    leaves_state: bool = True,
) -> None:
    """Bring every kept state up to date with *moves*, which have been made. Log the event afterwards.

    With *leaves_state*, the state that was live is kept too.
    """
    left, arrived = _files_moved(moves)

    def owner_of(path: str) -> str:
        source = source_of(path)
        owner = before.owners.get(source, "")
        return owner if owner in before.foreign else owners_after.get(source, owner)

    earlier = {path: Saved(owner_of(path)) for path in arrived}
    for path, parked in left.items():
        earlier[path] = Saved(owner_of(path), parked, signature(parked))
    earlier.update({folder: Saved("", folder) for folder in _folders_that_were_empty(moves) if not is_bytecode(folder)})
    # A file of the user's that was only copied over, as those among the programs are, is no part of any state.
    for path in arrived & left.keys():
        if not earlier[path].owner and earlier[path].signature == signature(path):
            del earlier[path]

    receipt = str(history.root / RECEIPT)
    if receipt in earlier and earlier[receipt].signature != history.written.get(receipt, ""):
        history.states.clear()  # something has changed the destination, and left no record of how
    if leaves_state:
        history.states.append(State(history.current))
    for state in history.states:
        _extend(state, earlier, arrived, before)
    for path, saved in earlier.items():
        if not (saved.owner or path.endswith(os.sep) or is_bytecode(path)):
            history.written[path] = signature(path)


def _files_moved(moves: Sequence[Move]) -> tuple[dict[str, str], set[str]]:
    """Where each file that left is parked, and the files and folders that arrived."""
    left: dict[str, str] = {}
    arrived: set[str] = set()
    for move in moves:
        if move.arriving:
            arrived.update(disk.files_under(move.live), _folders_under(move.live))
        else:
            for parked in disk.files_under(move.parked):
                left.setdefault(move.live + parked[len(move.parked) :], parked)
    return left, arrived


def _folders_that_were_empty(moves: Sequence[Move]) -> Iterator[str]:
    """Any other folder comes back with its files."""
    arriving = {move.live for move in moves if move.arriving}
    leaving = [move for move in moves if not move.arriving]
    for move in leaving:
        empty = (folder for folder in _folders_under(move.parked) if not os.listdir(folder))
        yield from (move.live + folder[len(move.parked) :] for folder in empty)
    for folder in set(map(os.path.dirname, arriving)) - {os.path.dirname(move.live) for move in leaving}:
        if os.path.isdir(folder) and all(os.path.join(folder, name) in arriving for name in os.listdir(folder)):
            yield folder + os.sep


def _folders_under(top: str) -> Iterator[str]:
    if disk.is_real_folder(top):
        yield from (folder + os.sep for folder, _, _ in os.walk(top))


def _extend(state: State, earlier: Mapping[str, Saved], arrived: set[str], before: Inventory) -> None:
    """Where *state* did not differ from the live files, it has what was there before the change."""
    differed_already = state.owners
    for path, saved in earlier.items():
        # What pip or Python wrote for a package since that package last changed is later than this state.
        is_unlisted = saved.owner in before.foreign or path not in before.owners
        state.files.setdefault(path, Saved(saved.owner) if is_unlisted and saved.owner in differed_already else saved)
        if not (state.files[path].stored or path in arrived):
            del state.files[path]
    for owner in (state.owners - differed_already) & before.versions.keys():
        state.versions[owner] = before.versions[owner]
    _drop_unneeded_versions(state)


def _drop_unneeded_versions(state: State) -> None:
    state.versions = {owner: state.versions[owner] for owner in sorted(state.owners & state.versions.keys())}


def record_return(history: History, restored: State) -> None:
    """*restored* is live again, so where another state has the same, that one no longer differs."""
    for state in history.states:
        for path, saved in restored.files.items():
            is_same = path in state.files and state.files[path].stored == saved.stored
            if is_same and (saved.stored or not os.path.lexists(path)):
                del state.files[path]
        _drop_unneeded_versions(state)
    history.log_rollback(restored.number)


def _record_format_2_install(history: History, journal: Journal, changes: Sequence[Change]) -> None:
    """Time has passed since these moves. The journal's stamps tell which files are no longer as it left them."""
    parked = {move.live: move.parked for move in journal.moves if not move.arriving}
    old, new = {}, {}
    for root in journal.roots(history.root):
        old_receipt = Receipt()
        with suppress(KeyError, OSError, IntegrityError):
            old_receipt = parse_receipt(Path(parked[str(root / RECEIPT)]))
        old[root], new[root] = old_receipt.packages, read_receipt(root).packages
    before, after = Inventory.of(old), Inventory.of(new)
    before.add_replaced(changes, after)
    record(history, journal.moves, before, after.owners)

    for move in journal.moves:
        if stamp(move.destination) == move.stamp:
            continue
        if move.arriving:
            touched = history.written.keys() & set(disk.files_under(move.live))
            history.written.update(dict.fromkeys(touched, _MATCHES_NO_FILE))
        else:
            history.states[-1].files[move.live] = Saved("", move.parked, _MATCHES_NO_FILE)


def commit(history: History, transaction: Transaction) -> None:
    """Commit *transaction* with *history*, less the states beyond its limit. One with no events is deleted."""
    history.states = history.states[max(0, len(history.states) - history.keep) :]
    paths = set(chain.from_iterable(state.files for state in history.states))
    history.written = {path: value for path, value in history.written.items() if path in paths}
    needed = set(stored_files(history.states))
    folders = list(dict.fromkeys([*history.folders, *map(str, transaction.replaced_folders)]))
    history.folders = _folders_to_keep(folders, needed, paths, history.root)

    transaction.remove(history.root / _KEPT_BY_FORMAT_2)
    if history.events:
        staged = transaction.scratch() / "history"
        staged.write_bytes(history.to_bytes())
        transaction.place(staged, history.root / HISTORY)
    else:
        transaction.remove(history.root / HISTORY)
    transaction.commit(keep=True, discard=[folder for folder in folders if folder not in history.folders])

    # If this is cut short, the next change finishes it.
    for folder in history.folders:
        if os.path.realpath(folder) == folder:
            for path in set(disk.files_under(folder)) - needed:
                with suppress(OSError):
                    os.unlink(path)


def _folders_to_keep(folders: Sequence[str], needed: set[str], paths: set[str], leader: Path) -> list[str]:
    """A further root keeps one even if it is empty: its random name proves that the root took part."""
    last_of_root = {Path(folder).parents[1]: folder for folder in folders}
    proofs = [folder for root, folder in last_of_root.items() if root != leader and holds_any(root, paths)]
    return [folder for folder in folders if folder in proofs or holds_any(folder, needed)]
