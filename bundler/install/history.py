"""A destination's history: the log of its installs and rollbacks, and the states that it can be rolled back to.

Each install makes a numbered state; state 0 is the destination before any. A state that is kept is stored as its
differences from the live files. Those files lie where a transaction parked them, in a `.bundler/replaced-*` folder, and
several states may share one. So going to any state, back or forward, is one transaction. `recording` keeps this true.

A destination may be a stick that anyone has written to, so a history may name only paths inside its own roots.
"""

from __future__ import annotations

import json
import os
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Callable, Dict, Iterable, NamedTuple, Optional, Tuple

from bundler.install.receipt import RECEIPT, Install
from bundler.system import records
from bundler.system.journal import is_replaced_folder
from bundler.system.lock import STATE

HISTORY = f"{STATE}/history.json"
DEFAULT_KEEP = 3


@dataclass(frozen=True)
class Event:
    action: str  # install or rollback
    date: Optional[str]
    state: int  # the one that it led to
    previous_state: int
    install: Optional[Install] = None


class Saved(NamedTuple):
    """What a state has at one path. A folder's path ends in a separator, and an empty one is stored as that path."""

    owner: str  # the receipt's key for its package; empty for a file of no package, such as the receipt itself
    stored: str = ""  # where the file lies meanwhile; empty if the state has nothing at this path
    signature: str = ""


@dataclass
class State:
    number: int
    files: dict[str, Saved] = field(default_factory=dict)  # by absolute path, with no link in it
    versions: dict[str, str] = field(default_factory=dict)  # of the owners of those paths that it has

    @property
    def owners(self) -> set[str]:
        return {saved.owner for saved in self.files.values()} - {""}

    @property
    def stored(self) -> set[Saved]:
        return {saved for saved in self.files.values() if saved.stored}


@dataclass
class History:
    root: Path  # the destination that holds it. An install may cover others too.
    events: list[Event] = field(default_factory=list)
    states: list[State] = field(default_factory=list)  # the one that was left last comes last
    folders: list[str] = field(default_factory=list)  # the `replaced-*` folders that are its own
    written: dict[str, str] = field(default_factory=dict)  # the signature that each live file of no package was given
    keep: int = DEFAULT_KEEP

    @property
    def current(self) -> int:
        return self.events[-1].state if self.events else 0

    @property
    def roots(self) -> list[Path]:
        return list(dict.fromkeys([self.root, *(Path(folder).parents[1] for folder in self.folders)]))

    def roots_of(self, state: State) -> list[Path]:
        """Its own, and those others in which *state* differs."""
        return [root for root in self.roots if root == self.root or holds_any(root, state.files)]

    def event_that_made(self, number: int) -> Event | None:
        return next((event for event in self.events if event.install and event.state == number), None)

    def install_of(self, number: int) -> Install | None:
        event = self.event_that_made(number)
        return event.install if event else None

    def log_install(self, install: Install) -> None:
        number = max((event.state for event in self.events), default=0) + 1
        self.events.append(Event("install", install.date, number, self.current, install))

    def log_rollback(self, number: int) -> None:
        self.events.append(Event("rollback", now(), number, self.current))

    def replaced_receipts(self, state: State) -> list[Path]:
        """The roots whose receipt was replaced behind this history's back, so that *state* no longer fits them."""
        receipts = {root: str(root / RECEIPT) for root in self.roots}
        affected = [root for root, path in receipts.items() if path in state.files]
        return [root for root in affected if signature(receipts[root]) != self.written.get(receipts[root], "")]

    def to_bytes(self) -> bytes:
        """Paths are relative where they can be, for a destination that is moved."""
        inside = os.path.join(self.root, "")

        def relative(path: str) -> str:
            return path[len(inside) :] if path.startswith(inside) else path

        stored = _StoredHistory(
            tuple(self.events),
            tuple(_stored_state(state, relative) for state in self.states),
            tuple(map(relative, self.folders)),
            {relative(path): value for path, value in self.written.items()},
            self.keep,
        )
        return json.dumps(stored, default=vars).encode()


@dataclass(frozen=True)
class _StoredState:
    number: int
    files: Dict[str, Dict[str, str]]  # for each owner and path, "SIGNATURE STORED", or nothing
    versions: Dict[str, str]


@dataclass(frozen=True)
class _StoredHistory:
    events: Tuple[Event, ...]
    states: Tuple[_StoredState, ...]
    folders: Tuple[str, ...]
    written: Dict[str, str]
    keep: int


def now() -> str:
    return datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def signature(path: str) -> str:
    """A file's size and time, which change when it is written. Empty if nothing is there."""
    try:
        status = os.lstat(path)
    except OSError:
        return ""
    return f"{status.st_size}:{status.st_mtime_ns}"


def holds_any(folder: str | Path, paths: Iterable[str]) -> bool:
    inside = os.path.join(folder, "")
    return any(path.startswith(inside) for path in paths)


def size_of(*states: State) -> int:
    """The room that these take together."""
    signatures = stored_files(states).values()
    return sum(int(signature.partition(":")[0] or 0) for signature in signatures)


def stored_files(states: Iterable[State]) -> dict[str, str]:
    """The signature of each file that is stored for these, by where it lies."""
    signatures = {}
    for state in states:
        signatures.update({saved.stored: saved.signature for saved in state.stored})
    return signatures


def _stored_state(state: State, relative: Callable[[str], str]) -> _StoredState:
    files: dict[str, dict[str, str]] = defaultdict(dict)
    for path, saved in state.files.items():
        files[saved.owner][relative(path)] = saved.stored and f"{saved.signature} {relative(saved.stored)}"
    return _StoredState(state.number, files, state.versions)


def load(root: Path) -> History:
    """With none that is sound, nothing can be rolled back, which costs nothing else."""
    try:
        return _parse((root / HISTORY).read_bytes(), root)
    except (FileNotFoundError, NotADirectoryError, ValueError, RecursionError):
        return History(root)


def _parse(data: bytes, root: Path) -> History:
    stored = records.load(_StoredHistory, json.loads(data))
    history = History(root, list(stored.events), keep=stored.keep)
    history.folders = [os.path.normpath(root / folder) for folder in stored.folders]
    if stored.keep < 0 or not all(is_replaced_folder(Path(folder)) for folder in history.folders):
        raise ValueError("it is no history of ours")

    roots = tuple(os.path.join(folder, "") for folder in history.roots)
    folders = tuple(os.path.join(folder, "") for folder in history.folders)

    def absolute(name: str, within: tuple[str, ...]) -> str:
        path = os.path.normpath(name if os.path.isabs(name) else roots[0] + name)
        if not path.startswith(within):
            raise ValueError(f"it reaches outside {root}")
        return path + os.sep if name.endswith(os.sep) else path

    history.written = {absolute(name, roots): value for name, value in stored.written.items()}
    for stored_state in stored.states:
        state = State(stored_state.number, versions=stored_state.versions)
        for owner, files in stored_state.files.items():
            for name, value in files.items():
                file_signature, _, place = value.partition(" ")
                path = absolute(name, roots)
                place = place and (path if path.endswith(os.sep) else absolute(place, folders))
                state.files[path] = Saved(owner, place, file_signature)
        history.states.append(state)
    size_of(*history.states)  # raises ValueError for a malformed signature
    return history
