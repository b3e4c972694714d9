"""The record, kept inside a destination, of what was installed there."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Dict, Optional

from bundler.system import records
from bundler.system.transaction import STATE, Transaction

_NAME = "receipt.json"


@dataclass(frozen=True)
class Entry:
    version: str
    sha256: str  # of the bundle's file
    requested: bool = False
    fingerprint: Optional[str] = None  # of RECORD or DESCRIPTION, which change when another tool reinstalls it
    files: Dict[str, str] = field(default_factory=dict)  # of an unpacked archive: "size crc" by path


@dataclass(frozen=True)
class Receipt:
    bundle: Optional[str] = None
    packages: Dict[str, Entry] = field(default_factory=dict)  # by "role name"


def key(role: str, name: str) -> str:
    return f"{role} {name}"


def read_receipt(root: Path) -> Receipt:
    """With no readable receipt nothing counts as identical, which costs time and nothing else."""
    try:
        return records.load(Receipt, json.loads((root / STATE / _NAME).read_bytes()))
    except (FileNotFoundError, ValueError):
        return Receipt()


class Receipts:
    """The receipts of a transaction's destinations, rewritten with it."""

    def __init__(self, bundle_id: str | None) -> None:
        self._id = bundle_id
        self._old: dict[Path, Receipt] = {}
        self._new: dict[Path, dict[str, Entry]] = {}

    def of(self, root: Path) -> dict[str, Entry]:
        """The entries for *root*. Change them in place."""
        if root not in self._old:
            self._old[root] = read_receipt(root)
            self._new[root] = dict(self._old[root].packages)
        return self._new[root]

    def stage(self, transaction: Transaction) -> None:
        for root, entries in self._new.items():
            receipt = Receipt(self._id, entries)
            if receipt != self._old[root]:
                staged = transaction.scratch(root) / _NAME
                staged.write_text(json.dumps(dataclasses.asdict(receipt), indent=1, sort_keys=True))
                transaction.place(staged, root / STATE / _NAME)
