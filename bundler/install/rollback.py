"""`bundle rollback`: undoes the last install, from the files that it set aside."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from bundler.errors import IntegrityError, UsageError
from bundler.events import SILENT, Listener
from bundler.install.options import MOST_LISTED, Change, InstallOptions, Notices
from bundler.install.receipt import Install, Receipt, read_receipt, written_at
from bundler.install.stamps import bytecode_of
from bundler.install.status import compare, find_destinations
from bundler.system import text
from bundler.system.journal import Kept, read_kept
from bundler.system.lock import STATE
from bundler.system.transaction import Transaction

_REVERSED_ACTIONS = {"install": "remove", "remove": "install", "replace": "replace", "repair": "replace"}


@dataclass(frozen=True)
class Rollback:
    """What a rollback did, or would do."""

    destinations: list[Path]
    undone: Install | None  # none if what was kept was only discarded
    current: Install | None  # the last install that stands afterwards
    changes: list[Change]
    kept_size: int  # the room that the set-aside files held


def rollback(
    venv: Path | None = None,
    executable: str | None = None,
    listener: Listener = SILENT,
    *,
    prefix: Path | None = None,
    r_library: Path | None = None,
    discard: bool = False,
    force: bool = False,
    dry_run: bool = False,
) -> Rollback:
    """Undo the last install where these say, whole or not at all. With *discard*, only free what was kept for that."""
    named = find_destinations(InstallOptions(venv=venv, interpreter=executable, prefix=prefix, r_library=r_library))
    leader = _leader_of(named)
    if dry_run:
        return _plan(leader, Notices(listener, force), discard)

    with Transaction(leader, *named, listener=listener) as transaction:
        planned = _plan(leader, Notices(listener, force), discard)
        histories = {root: read_receipt(root).installs for root in planned.destinations}
        folders_made = [root for root, installs in histories.items() if installs and installs[-1].made_folder]
        if discard:
            transaction.forget()
        else:
            _stage_revert(transaction, _required_kept(leader))
        transaction.commit()
    for folder in folders_made if planned.undone else ():
        with suppress(OSError):  # somebody has put a file there
            folder.rmdir()
    return planned


def _leader_of(roots: Sequence[Path]) -> Path:
    """An install that covered several destinations keeps its record in one of them."""
    leaders = {}
    for root in roots:
        installs = read_receipt(root).installs
        led_from = installs[-1].led_from if installs else None
        kept = read_kept(Path(led_from)) if led_from else None
        # The two must name each other, so that no receipt can have a folder changed that it has no part in.
        if led_from and not (kept and str(root) in kept.journal.followers):
            raise UsageError(
                f"the last install into {root} can no longer be undone",
                f"it also went into {led_from}, which keeps nothing for it now",
                hint="install the earlier bundle again",
            )
        leaders[Path(led_from or root)] = root
    if len(leaders) > 1:
        raise UsageError(f"{text.listing(map(str, roots))} had different last installs", hint="name one at a time")
    return next(iter(leaders))


def _plan(leader: Path, notices: Notices, discard: bool) -> Rollback:
    installs = read_receipt(leader).installs
    if discard:
        kept = read_kept(leader)
        return Rollback([leader], None, installs[-1] if installs else None, [], kept.size() if kept else 0)

    kept = _required_kept(leader)
    receipts = {root: read_receipt(root) for root in kept.journal.roots(leader)}
    # A site-packages on another disk is a root of the change, but has no receipt of its own.
    receipts = {root: receipt for root, receipt in receipts.items() if receipt.installs or root == leader}
    _require_last_install_is_kept(receipts, leader)
    _require_unchanged(kept, receipts, notices)
    *earlier, last = installs
    changes = [_reversed(change) for change in last.changes]
    return Rollback(list(receipts), last, earlier[-1] if earlier else None, changes, kept.size())


def _required_kept(leader: Path) -> Kept:
    kept = read_kept(leader)
    if not kept:
        raise UsageError(
            f"{leader} has no install to undo",
            "only the last install is kept, until it is undone or discarded; earlier releases of bundle kept none",
            hint="install the earlier bundle again, with --exact to remove what came since",
        )
    return kept


def _require_last_install_is_kept(receipts: dict[Path, Receipt], leader: Path) -> None:
    """An older install.pyz may have run since, or another install into one of the further destinations."""
    for root, receipt in receipts.items():
        last = receipt.installs[-1] if receipt.installs else None
        expected_leader = None if root == leader else str(leader)
        if not (last and last.date and last.led_from == expected_leader):
            raise IntegrityError(
                f"the last install into {leader} cannot be undone",
                f"the receipt in {root / STATE} has been replaced or lost since",
                hint="install the earlier bundle again; `rollback --discard` frees the room",
            )


def _require_unchanged(kept: Kept, receipts: dict[Path, Receipt], notices: Notices) -> None:
    changed_paths = kept.changed()
    set_aside = {move.parked: move.live for move in kept.journal.moves}
    if damaged := [set_aside[path] for path in changed_paths if path in set_aside]:
        raise IntegrityError(
            f"what the last install into {kept.root} set aside is no longer whole",
            *text.some_lines([f"the old {path} is changed or gone" for path in damaged], MOST_LISTED),
            hint="install the earlier bundle again; `rollback --discard` frees the room",
        )

    reasons = []
    for root, receipt in receipts.items():
        differences, others = compare(root, receipt, SILENT, since=written_at(root))
        for other in others:
            reasons.append(f"{other.installer or 'another tool'} installed {other.name} {other.version}")
        reasons += [f"{difference.path} was {difference.kind}" for difference in differences]
    # The files' times tell of what no receipt covers, such as an activate script that the install only edited.
    reasons = reasons or [f"{path} is not as the install left it" for path in changed_paths]
    if reasons:
        error = IntegrityError(
            f"{kept.root} has changed since the last install",
            *text.some_lines(reasons, MOST_LISTED),
            hint="undo those changes first, or add --force: then any in the folders that the install brought are lost",
        )
        notices.refuse_unless_forced(error)


def _stage_revert(transaction: Transaction, kept: Kept) -> None:
    # Python trusts bytecode if its source has the same size and was written in the same second.
    for bytecode in bytecode_of(move.live for move in kept.journal.moves if move.arriving):
        transaction.remove(bytecode)
    transaction.revert()


def _reversed(change: Change) -> Change:
    action = _REVERSED_ACTIONS.get(change.action, change.action)
    return Change(change.name, action, version=change.previous, previous=change.version)
