"""The renames that make up one change to a destination, as they are written down in its `.bundler` folder.

A destination may be a stick that anyone has written to, so a journal that is read is untrusted: it may name only paths
inside its own roots.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Callable, Iterable, Iterator, Optional, Tuple

from bundler.system import disk, records
from bundler.system.lock import STATE

_REPLACED_FOLDER = re.compile(r"replaced-[0-9a-f]{16}")
# Merely using an environment writes here, so it does not count as a change.
_BYTECODE = "__pycache__"


@dataclass(frozen=True)
class Move:
    """One rename, between a name that users see and a parking place under `.bundler` on the same disk."""

    live: str
    parked: str
    arriving: bool  # from parked to live; otherwise it is leaving
    stamp: Optional[str]  # of what is moved, to tell whether others have touched it; None while we may do so ourselves

    @property
    def source(self) -> str:
        return self.parked if self.arriving else self.live

    @property
    def destination(self) -> str:
        return self.live if self.arriving else self.parked

    def is_done(self) -> bool:
        """Judged by the parking place, which no other tool writes to."""
        return os.path.lexists(self.parked) != self.arriving


@dataclass(frozen=True)
class Journal:
    """Its paths are absolute in memory. On disk they are relative where they can be, for a disk mounted elsewhere."""

    replaced_name: str  # of the folder, in each root's `.bundler`, where what leaves is parked
    followers: Tuple[str, ...]  # the roots of the change, besides the one that holds the journal
    moves: Tuple[Move, ...]
    discard: Tuple[str, ...] = ()  # the parking folders to delete once the change has happened

    def roots(self, leader: Path) -> list[Path]:
        return [leader, *map(Path, self.followers)]

    def replaced_folders(self, leader: Path) -> list[Path]:
        return [root / STATE / self.replaced_name for root in self.roots(leader)]

    def to_bytes(self, leader: Path) -> bytes:
        inside = os.path.join(leader, "")
        relative = self._with_paths(lambda path: path[len(inside) :] if path.startswith(inside) else path)
        return json.dumps(relative, default=vars).encode()

    @classmethod
    def read(cls, path: Path, leader: Path) -> Journal:
        """Raises ValueError for what is no journal of ours."""
        try:
            stored = records.load(cls, json.loads(path.read_bytes()))
        except RecursionError as error:
            raise ValueError("it is nested too deeply") from error
        journal = stored._with_paths(lambda name: os.path.normpath(os.path.join(leader, name)))
        journal._require_confined(leader)
        return journal

    def _with_paths(self, convert: Callable[[str], str]) -> Journal:
        moves = (Move(convert(move.live), convert(move.parked), move.arriving, move.stamp) for move in self.moves)
        return replace(self, moves=tuple(moves), discard=tuple(map(convert, self.discard)))

    def _require_confined(self, leader: Path) -> None:
        roots = self.roots(leader)
        states = [root / STATE for root in roots]
        for move in self.moves:
            if not (is_inside(move.live, roots) and is_inside(move.parked, states)):
                raise ValueError(f"it reaches outside {leader}")
        for folder in (*self.replaced_folders(leader), *map(Path, self.discard)):
            if not is_replaced_folder(folder):
                raise ValueError(f"it would have {folder} deleted")


def new_replaced_name() -> str:
    return f"replaced-{os.urandom(8).hex()}"


def is_replaced_folder(folder: Path) -> bool:
    return folder.parent.name == STATE and bool(_REPLACED_FOLDER.fullmatch(folder.name))


def is_inside(path: str, folders: Iterable[Path]) -> bool:
    return any(path.startswith(os.path.join(folder, "")) for folder in folders)


def stamp(path: str) -> str:
    """Changes when a file, or any file under a folder, is written, added or removed. Empty if nothing is there."""
    if not os.path.lexists(path):
        return ""
    facts = "\0".join(sorted(_file_facts(path)))
    return hashlib.sha256(os.fsencode(facts)).hexdigest()[:16]


def _file_facts(top: str) -> Iterator[str]:
    for path in disk.files_under(top, skip=_BYTECODE):
        status = os.lstat(path)
        yield f"{path[len(top) :]} {status.st_size} {status.st_mtime_ns}"


def changed_paths(done: Iterable[Move], pending: Iterable[Move] = ()) -> list[str]:
    """The live paths that are not as they were left by a change that made the moves *done* and no others."""
    expected = {}
    # Of two moves at one path, the one nearest to where the change stopped says what is there.
    for move in reversed(list(pending)):
        expected[move.live] = "" if move.arriving else move.stamp
    for move in done:
        expected[move.live] = move.stamp if move.arriving else ""
    watched = [path for path in expected if {STATE, _BYTECODE}.isdisjoint(path.split(os.sep)[-2:])]
    return sorted(path for path in watched if expected[path] not in (None, stamp(path)))
