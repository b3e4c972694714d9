"""The record, kept inside a destination, of what was installed there and which files are its own."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Dict, Mapping, Optional, Tuple

from bundler.format.manifest import bundle_label
from bundler.install.options import Change
from bundler.install.stamps import BYTECODE_FOLDER, Stamp, seems_intact
from bundler.system import records
from bundler.system.transaction import STATE

RECEIPT = f"{STATE}/receipt.json"


@dataclass(frozen=True)
class ReceiptEntry:
    """One installed package of any component."""

    version: str
    sha256: str  # of the bundle's file
    bundle: Optional[str] = None  # the id of the bundle that installed it
    folder: Optional[str] = None  # where the paths in `files` start, from the root. The first release wrote none.
    files: Dict[str, str] = field(default_factory=dict)  # a Stamp for each path
    requested: bool = False
    extras: Optional[Tuple[str, ...]] = None  # those that the user asked for, if that is known
    fingerprint: Optional[str] = None  # of RECORD or DESCRIPTION, which change when another tool reinstalls it
    names_root: Optional[str] = None  # the root's path as its files spell it, if they do
    essential: bool = False  # the destination stands on it, so --exact leaves it

    def paths(self, root: Path) -> list[str]:
        """The absolute paths of its files."""
        folder = os.path.join(root, self.folder or "", "")
        return [os.path.normpath(folder + name) for name in self.files]

    def stamps(self, root: Path) -> dict[str, Stamp]:
        return dict(zip(self.paths(root), map(Stamp.parse, self.files.values())))

    def is_intact(self, root: Path) -> bool:
        """The quick test of its files."""
        installed_at = written_at(root)
        return all(seems_intact(path, stamp, installed_at) for path, stamp in self.stamps(root).items())


def written(stamps: Mapping[str, Stamp]) -> dict[str, str]:
    """The `files` of an entry. Bytecode is nobody's, as Python writes it again whenever it likes."""
    return {name: str(stamp) for name, stamp in stamps.items() if f"{BYTECODE_FOLDER}/" not in name}


@dataclass(frozen=True)
class Install:
    """One install that changed the destination."""

    id: str
    name: Optional[str] = None
    date: Optional[str] = None
    signer: Optional[str] = None  # only if --trust vouched for it
    changes: Tuple[Change, ...] = ()  # but for what it kept
    led_from: Optional[str] = None  # the destination that keeps the means to undo it, if that is another
    made_folder: bool = False

    @property
    def label(self) -> str:
        return bundle_label(self.name, self.id)


@dataclass(frozen=True)
class Receipt:
    bundle: Optional[str] = None  # the id of the last one
    packages: Dict[str, ReceiptEntry] = field(default_factory=dict)  # by `key`
    installs: Tuple[Install, ...] = ()
    neighbours: Tuple[str, ...] = ()  # what lay beside our files before they came, from the root

    def is_neighbour(self, path: Path, root: Path) -> bool:
        return path.relative_to(root).as_posix() in self.neighbours

    def to_bytes(self) -> bytes:
        # With no indent, json uses its C encoder; torch alone has ten thousand files.
        return json.dumps(self, default=vars, sort_keys=True).encode()


def written_at(root: Path) -> int:
    """When the receipt of *root* was written, in nanoseconds by its own disk's clock. Every file in it is older."""
    return (root / RECEIPT).stat().st_mtime_ns


def key(role: str, name: str) -> str:
    return f"{role} {name}"


def split_key(entry_key: str) -> tuple[str, str]:
    """The role and the name."""
    role, _, name = entry_key.partition(" ")
    return role, name


def parse_receipt(data: bytes) -> Receipt:
    """Raises ValueError for one that is damaged."""
    try:
        receipt = records.load(Receipt, json.loads(data))
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error
    for entry in receipt.packages.values():
        for stamp in entry.files.values():
            Stamp.parse(stamp)
    return receipt
