"""Carries out a journal, and settles one that a kill or a power cut left behind.

* While ``journal`` exists the change has not happened, and whoever finds it undoes the renames.
* Renaming it to ``committed`` is the one step that makes the change happen; only tidying is left.
* Each further root of the change holds a ``leader`` file, which names the root with the journal. The two must name each
  other to be believed, so nothing written on a stick reaches beyond the stick.

Undoing and tidying can both be cut short and repeated.
"""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from bundler.errors import IntegrityError
from bundler.events import Listener, Note
from bundler.system import disk, text
from bundler.system.journal import Journal, changed_paths, new_replaced_name
from bundler.system.lock import STATE

WORK = "work"
_JOURNAL = "journal"
_COMMITTED = "committed"
_LEADER = "leader"


def write_journal(journal: Journal, leader: Path, *, durable: bool) -> None:
    """Write the journal, before its moves are made. If it is *durable*, all that they rely on is on the device."""
    roots = journal.roots(leader)
    for follower in journal.followers:
        disk.write_whole(Path(follower, STATE, _LEADER), os.fsencode(leader), durable=durable)
    if durable:
        disk.flush_trees([str(root / STATE / WORK) for root in roots])
    disk.write_whole(leader / STATE / _JOURNAL, journal.to_bytes(leader), durable=durable)
    for folder in journal.replaced_folders(leader):
        folder.mkdir(exist_ok=True)
    if durable:
        disk.flush_folders([*(root / STATE for root in roots), *roots])


def conclude(journal: Journal, leader: Path, *, durable: bool) -> None:
    """Make the change happen, once all its moves are made."""
    state = leader / STATE
    if durable:
        disk.flush_trees([move.live for move in journal.moves if move.stamp is None])
        _flush_renames(journal)
    os.replace(state / _JOURNAL, state / _COMMITTED)
    if durable:
        disk.flush_folders([state])


def settle(journal: Journal, leader: Path) -> None:
    """Undo the change, or tidy up after it, by how far it got."""
    state = leader / STATE
    if (state / _JOURNAL).exists():
        _undo(journal, leader)
    elif (state / _COMMITTED).exists():
        for folder in map(Path, journal.discard):
            if os.path.realpath(folder) == str(folder):
                disk.remove_tree(folder)
    _close(journal, leader)


def recover(root: Path, listener: Listener) -> None:
    """Settle what an earlier run left in *root*."""
    state = root / STATE
    if (state / _LEADER).is_file():
        _recover_through_leader(root, listener)
    record = _record_in(root)
    if not record:
        return
    try:
        journal = Journal.read(record, root)
    except ValueError as error:
        _disregard(record, str(error), listener)
        return
    _require_followers(journal, root)
    if record.name == _COMMITTED:
        settle(journal, root)
    elif changed := _changed_since(journal):
        _abandon(journal, root, changed, listener)
    else:
        settle(journal, root)
        listener.note(Note("recovery", f"undid a change to {root} that had been cut short"))


def is_cut_short(root: Path) -> bool:
    """Whether a change to *root* is under way, or was stopped half-way."""
    return any((root / STATE / name).is_file() for name in (_JOURNAL, _LEADER))


def _record_in(root: Path) -> Path | None:
    for name in (_JOURNAL, _COMMITTED):
        if (root / STATE / name).is_file():
            return root / STATE / name
    return None


def _leader_of(follower: Path) -> Path | None:
    try:
        return Path(os.fsdecode((follower / STATE / _LEADER).read_bytes()))
    except OSError:
        return None


def _recover_through_leader(follower: Path, listener: Listener) -> None:
    leader = _leader_of(follower)
    if leader and leader != follower and _leads(leader, follower) and not _leader_of(leader):
        recover(leader, listener)
    (follower / STATE / _LEADER).unlink(missing_ok=True)


def _leads(leader: Path, follower: Path) -> bool:
    try:
        record = _record_in(leader)
        return record is not None and str(follower) in Journal.read(record, leader).followers
    except (OSError, ValueError):
        return False


def _require_followers(journal: Journal, leader: Path) -> None:
    for follower in journal.followers:
        if _leader_of(Path(follower)) != leader:
            raise IntegrityError(
                f"{leader} records a change that was cut short, and it cannot be settled",
                f"the change also covers {follower}, which knows nothing of it",
                hint=f"mount that folder if it is away; otherwise delete {_record_in(leader)}",
            )


def _changed_since(journal: Journal) -> list[str]:
    done = [move for move in journal.moves if move.is_done()]
    return changed_paths(done, [move for move in journal.moves if not move.is_done()])


def _undo(journal: Journal, leader: Path) -> None:
    for move in reversed(journal.moves):
        if not (move.is_done() and os.path.lexists(move.destination)):
            continue
        # Checked at each move and not beforehand, since an earlier move may have put the link there.
        for folder in map(os.path.dirname, (move.live, move.parked)):
            if os.path.realpath(folder) != folder:
                raise IntegrityError(
                    f"{leader} records a change that was cut short, and it cannot be undone",
                    f"it leads through a link, at {folder}",
                    hint=f"delete {leader / STATE / _JOURNAL}",
                )
        # Bytecode that was written in the meantime may be in the way.
        disk.remove_tree(Path(move.source))
        os.makedirs(os.path.dirname(move.source), exist_ok=True)
        os.replace(move.destination, move.source)
    _flush_renames(journal)
    _remove_empty(journal.replaced_folders(leader))


def _flush_renames(journal: Journal) -> None:
    paths = [move.live for move in journal.moves] + [move.parked for move in journal.moves]
    disk.flush_folders(set(map(os.path.dirname, paths)))


def _remove_empty(folders: list[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def _close(journal: Journal, leader: Path) -> None:
    """The record goes first: a follower with no journal to lead to is harmless, and the reverse is not."""
    if record := _record_in(leader):
        record.unlink()
        if record.name == _JOURNAL:
            # Were it to come back after its staged files have gone, it would read as a change to undo.
            disk.flush_folders([record.parent])
    for follower in journal.followers:
        Path(follower, STATE, _LEADER).unlink(missing_ok=True)


def _abandon(journal: Journal, leader: Path, changed: list[str], listener: Listener) -> None:
    """Undoing any part would lay old files among those that someone has put there since."""
    _remove_empty(journal.replaced_folders(leader))
    _close(journal, leader)
    words = f"a change to {leader} was cut short, and is not undone because {changed[0]} has changed since"
    if left := [str(folder) for folder in journal.replaced_folders(leader) if folder.exists()]:
        words += f"; the files that it had taken away are in {text.listing(left)}, which you may delete"
    listener.note(Note("recovery", words, warning=True))


def _disregard(record: Path, reason: str, listener: Listener) -> None:
    # An empty one is what a power cut leaves of an unflushed journal, and that had no old files at stake.
    if record.name == _JOURNAL and record.stat().st_size:
        words = f"{record} was not followed, as it is no journal that this version wrote ({reason})"
        work = record.parent / WORK
        if work.is_dir() and any(disk.files_under(str(work))):
            saved = work.rename(record.parent / new_replaced_name())
            words += f"; the files that lay beside it are in {saved}, which you may delete"
        listener.note(Note("recovery", words, warning=True))
    record.unlink()
