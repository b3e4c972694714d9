"""Works out the files that a rollback removes and puts back, and stages them.

It removes only what a receipt lists, or what an install or a rollback wrote and nobody has touched. Another tool's
package goes whole, if it stands where the state has a package, and otherwise stays whole.
"""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Collection, Mapping, Sequence

from bundler.install.history import History, State, signature
from bundler.install.installer import ForeignPackage
from bundler.install.options import Change
from bundler.install.receipt import Receipt, split_key
from bundler.install.recording import Inventory
from bundler.install.staging import Staging
from bundler.install.stamps import bytecode_of, is_bytecode
from bundler.system import disk
from bundler.system.transaction import Transaction


@dataclass(frozen=True)
class Restoration:
    state: State
    live: Inventory
    leaving: Sequence[str]
    changes: list[Change]
    staying: Sequence[ForeignPackage]  # of the packages in which the state differs


def plan(
    history: History,
    state: State,
    receipts: Mapping[Path, Receipt],
    foreign: Sequence[ForeignPackage],
    spared: Collection[str],
) -> Restoration:
    """The *spared* files stay, unless the state has others in their place."""
    real = disk.RealPaths()
    replaced, staying = [], []
    for package in foreign:
        is_listed = any(real.path(path) in state.files for path in disk.files_under(str(package.marker)))
        if package.entry_key in state.versions or is_listed:
            replaced.append(package)
        else:
            staying.append(package)
    live = Inventory.of({root: receipt.packages for root, receipt in receipts.items()}, replaced)
    protected = set(map(real.path, chain(spared, *(package.paths for package in staying))))

    def is_ours(path: str) -> bool:
        return path in live.owners or is_bytecode(path) or signature(path) == history.written.get(path)

    absent = [path for path, saved in state.files.items() if not (saved.stored or path.endswith(os.sep))]
    leaving = [*filter(is_ours, absent), *(path for path, owner in live.owners.items() if owner in live.foreign)]
    leaving = [path for path in leaving if path not in protected]

    owners = state.owners
    staying = [package for package in staying if package.entry_key in owners]
    changing = owners - {package.entry_key for package in staying}
    return Restoration(state, live, leaving, _changes(changing, live.versions, state.versions), staying)


def _changes(owners: Collection[str], old: Mapping[str, str], new: Mapping[str, str]) -> list[Change]:
    changes = []
    for owner in owners:
        if owner in old or owner in new:
            action = "install" if owner not in old else "replace" if owner in new else "remove"
            changes.append(Change(split_key(owner)[1], action, version=new.get(owner), previous=old.get(owner)))
    return sorted(changes, key=lambda change: (change.name, change.action))


def damaged(state: State) -> list[str]:
    """The paths whose stored file is changed or gone. Python writes bytecode again, so that does not count."""
    files = {path: saved for path, saved in state.files.items() if saved.signature and not is_bytecode(path)}
    real = disk.RealPaths()
    return [
        path
        for path, saved in files.items()
        if signature(saved.stored) != saved.signature or real.path(saved.stored) != saved.stored
    ]


def stage(restoration: Restoration, transaction: Transaction, roots: Sequence[Path]) -> None:
    files = restoration.state.files
    staging = Staging(transaction, roots)
    staging.remove_files(restoration.leaving)
    # Python trusts bytecode if its source has the same size and was written in the same second.
    for bytecode in bytecode_of(path for path, saved in files.items() if saved.stored):
        staging.remove(bytecode)

    for path, saved in files.items():
        if not path.endswith(os.sep):
            if saved.stored and signature(saved.stored) == saved.signature:
                _link(saved.stored, staging.staged(Path(path)))
        elif saved.stored:
            staging.staged(Path(path)).mkdir(parents=True, exist_ok=True)
            if disk.is_real_folder(path.rstrip(os.sep)):
                transaction.keep_folder(path.rstrip(os.sep))
        elif disk.is_real_folder(path.rstrip(os.sep)) and not os.listdir(path):
            staging.remove(path)
    staging.hand_over()


def _link(stored: str, staged: Path) -> None:
    """The stored file stays until the commit, so that a rollback which is cut short loses nothing."""
    staged.parent.mkdir(parents=True, exist_ok=True)
    if not os.path.islink(stored):
        with suppress(OSError):  # a disk with no hard links, or another user's file
            os.link(stored, staged)
    if not os.path.lexists(staged):
        shutil.copy2(stored, staged, follow_symlinks=False)
