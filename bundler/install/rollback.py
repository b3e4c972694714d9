"""`bundle rollback`: takes a destination to an earlier or a later state, from the files that its history keeps."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Mapping, Sequence

from bundler.errors import IntegrityError, UsageError
from bundler.events import SILENT, Listener
from bundler.install import permissions, recording, restoring
from bundler.install.differences import Difference
from bundler.install.history import HISTORY, History, State, signature, size_of
from bundler.install.options import MOST_LISTED, Change, InstallOptions, Notices
from bundler.install.receipt import RECEIPT, Install, Receipt, read_receipt, split_key
from bundler.install.recording import read_history
from bundler.install.status import compare, find_destinations, foreign_packages
from bundler.system import disk, text
from bundler.system.journal import is_inside
from bundler.system.lock import STATE
from bundler.system.transaction import Transaction

_SHORTEST_BUNDLE_ID = 6
_START_AFRESH = "install the bundle that you want again; `rollback --discard` frees the room"


@dataclass(frozen=True)
class Rollback:
    """What a rollback did, or would do."""

    destinations: list[Path]
    undone: Install | None  # the install whose state was left; none if the state is still the same
    current: Install | None  # the install whose state it is in afterwards
    changes: list[Change]
    kept_size: int  # the room that the kept states held beforehand
    state: int  # the number of the state that it is in afterwards


def rollback(
    venv: Path | None = None,
    executable: str | None = None,
    listener: Listener = SILENT,
    *,
    prefix: Path | None = None,
    r_library: Path | None = None,
    to: int | str | None = None,
    discard: bool = False,
    force: bool = False,
    dry_run: bool = False,
) -> Rollback:
    """Undo the last install where these say, whole or not at all; or go *to* a state's number or a bundle's id.

    With *discard*, only free the states that are kept.
    """
    if discard and to is not None:
        raise UsageError("--discard frees every kept state, so it takes no --to", hint="give one or the other")
    named = find_destinations(InstallOptions(venv=venv, interpreter=executable, prefix=prefix, r_library=r_library))
    leader, notices = _leader_of(named), Notices(listener, force)
    if dry_run:
        return _plan(read_history(leader), to, discard, notices)[0]

    with permissions.keeping_readers(leader), Transaction(leader, *named, listener=listener) as transaction:
        if not discard:
            _lock_further_roots(read_history(leader), transaction)
        history = read_history(leader)
        result, restoration = _plan(history, to, discard, notices)
        made_folders = [root for root in history.roots if _was_made_by_an_install(root)]
        if restoration:
            _restore(history, restoration, transaction)
        if discard:
            history.states.clear()
        if restoration or discard:
            recording.commit(history, transaction)
    for folder in made_folders:
        with suppress(OSError):  # it is not empty
            folder.rmdir()
    return result


def _leader_of(roots: Sequence[Path]) -> Path:
    """An install that covered several destinations keeps its history in one of them."""
    leaders = {}
    for root in roots:
        installs = read_receipt(root).installs
        led_from = installs[-1].led_from if installs else None
        # The two must name each other, so that no receipt can have a folder changed that it has no part in.
        if led_from and root not in read_history(Path(led_from)).roots:
            raise UsageError(
                f"the last install into {root} can no longer be undone",
                f"it also went into {led_from}, which keeps nothing for it now",
                hint="install the earlier bundle again",
            )
        leaders[Path(led_from or root)] = root
    if len(leaders) > 1:
        raise UsageError(f"{text.listing(map(str, roots))} had different last installs", hint="name one at a time")
    return next(iter(leaders))


def _was_made_by_an_install(root: Path) -> bool:
    return any(install.made_folder for install in read_receipt(root).installs)


def _lock_further_roots(history: History, transaction: Transaction) -> None:
    for folder in history.folders:
        if os.path.isdir(folder):
            transaction.join(Path(folder).parents[1])


def _plan(
    history: History, to: int | str | None, discard: bool, notices: Notices
) -> tuple[Rollback, restoring.Restoration | None]:
    here, size = history.install_of(history.current), size_of(*history.states)
    state = None if discard else _choose_state(history, to)
    if not state:
        return Rollback([history.root], None, here, [], size, history.current), None

    _require_whole(history, state)
    receipts = {root: read_receipt(root) for root in history.roots_of(state)}
    # A site-packages on another disk is a root of the change, but has no receipt of its own.
    receipts = {root: each for root, each in receipts.items() if str(root / RECEIPT) in state.files or each.installs}
    differences = _require_unchanged(history, state, receipts, notices)
    # State 0 ends the history, so an edited file would be kept nowhere.
    edited = [str(each.path) for each in differences if each.kind == "changed"] if state.number == 0 else []
    foreign = list(chain.from_iterable(foreign_packages(root, receipt) for root, receipt in receipts.items()))
    restoration = restoring.plan(history, state, receipts, foreign, spared=edited)
    for package in restoration.staying:
        name, tool = split_key(package.entry_key)[1], package.installer or "another tool"
        notices.warn(name, f"{name} {package.version} stays, since {tool} installed it")
    if edited := [path for path in edited if not (path in state.files and state.files[path].stored)]:
        notices.warn("edited", f"what was edited stays: {text.some(edited)}")
    there = history.install_of(state.number)
    return Rollback(list(receipts), here, there, restoration.changes, size, state.number), restoration


def _choose_state(history: History, to: int | str | None) -> State | None:
    """None if the destination is in that state already."""
    kept = {state.number: state for state in history.states}
    choices = f"--to takes {text.listing(map(str, sorted(kept)), 'or')}, which `status` describes" if kept else None
    reinstall = "install the earlier bundle again, with --exact to remove what came since"
    if to is not None:
        number = _number_of(str(to).strip(), history)
        if number != history.current and number not in kept:
            raise UsageError(f"{history.root} keeps no state {to}", hint=choices or reinstall)
        return kept.get(number) if number != history.current else None

    event = history.event_that_made(history.current)
    if not (event and event.previous_state in kept):
        for state in filter(history.replaced_receipts, history.states):
            _require_whole(history, state)  # it says what has happened
        why = "the state before its last install is not kept: it was discarded, or is too old, or 0.1.0 installed it"
        raise UsageError(f"{history.root} has no install to undo", why, hint=choices or reinstall)
    if event.previous_state == 0 and len(kept) > 1:
        why = "only the first is left, and undoing that would delete the later states too"
        raise UsageError(f"{history.root} has no install to undo", why, hint=choices)
    return kept[event.previous_state]


def _number_of(word: str, history: History) -> int:
    """A bundle's name or id means the last state that it made, of those within reach. -1 is no state."""
    if word.isdecimal() and len(word) < _SHORTEST_BUNDLE_ID:
        return int(word)
    for number in sorted([history.current, *(state.number for state in history.states)], reverse=True):
        install = history.install_of(number)
        if install and (word == install.name or (len(word) >= _SHORTEST_BUNDLE_ID and install.id.startswith(word))):
            return number
    return -1


def _require_whole(history: History, state: State) -> None:
    """Not even --force goes past these."""
    roots, real = history.roots_of(state), disk.RealPaths()
    further = [folder for folder in map(Path, history.folders) if folder.parents[1] in roots[1:]]
    reasons = [f"{folder} is missing" for folder in further if not folder.is_dir()]
    # An older install.pyz may have run since, or another install into one of the further destinations.
    for root in history.replaced_receipts(state):
        reasons.append(f"the receipt in {root / STATE} has been replaced or lost since")
    for folder in sorted({os.path.dirname(path.rstrip(os.sep)) for path in state.files}):
        if not is_inside(os.path.join(real.folder(folder), ""), roots):
            reasons.append(f"{folder} has become a link to somewhere else")
    if reasons:
        what = f"the changes to {history.root} since state {state.number} cannot be undone"
        raise IntegrityError(what, *text.some_lines(reasons, MOST_LISTED), hint=_START_AFRESH)
    if damaged := restoring.damaged(state):
        raise IntegrityError(
            f"what {history.root} keeps of state {state.number} is no longer whole",
            *text.some_lines([f"the old {path} is changed or gone" for path in damaged], MOST_LISTED),
            hint=_START_AFRESH,
        )


def _require_unchanged(
    history: History, state: State, receipts: Mapping[Path, Receipt], notices: Notices
) -> list[Difference]:
    """Refuse, unless forced, if something was changed since the last install or rollback. Return those files."""
    written = [path for path in (history.root / HISTORY, history.root / RECEIPT) if path.exists()]
    since = max(path.stat().st_mtime_ns for path in written) if state.number else 0
    reasons, changed = [], []
    for root, receipt in receipts.items():
        differences, others = compare(root, receipt, SILENT, since=since)
        reasons += [other.describe() for other in others if other.added]
        reasons += [f"{difference.path} was {difference.kind}" for difference in differences]
        changed += differences
    # The files' times tell of what no receipt covers, such as an activate script that the install only edited.
    touched = [path for path, value in history.written.items() if path in state.files and signature(path) != value]
    reasons = reasons or [f"{path} is not as the install left it" for path in touched]
    if reasons:
        error = IntegrityError(
            f"{history.root} has changed since the last install",
            *text.some_lines(reasons, MOST_LISTED),
            hint="undo those changes first, or add --force. Files that you added stay either way.",
        )
        notices.refuse_unless_forced(error)
    return changed


def _restore(history: History, restoration: restoring.Restoration, transaction: Transaction) -> None:
    state = restoration.state
    restoring.stage(restoration, transaction, history.roots_of(state))
    moves = transaction.make_moves()
    if state.number == 0:
        history.states.clear()
        history.events.clear()
        return
    history.states.remove(state)
    owners = {path: saved.owner for path, saved in state.files.items() if saved.stored}
    recording.record(history, moves, restoration.live, owners)
    recording.record_return(history, state)
