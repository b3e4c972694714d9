"""Reads a receipt of any release. The first did not list every component's files, or say where they start."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from bundler.errors import IntegrityError
from bundler.install.components.wheels import record_stamps
from bundler.install.neighbours import files_of, neighbours_after
from bundler.install.receipt import (
    RECEIPT,
    Install,
    Receipt,
    ReceiptEntry,
    parse_receipt,
    split_key,
    written,
    written_at,
)
from bundler.install.stamps import Stamp
from bundler.python_env import activation, distributions
from bundler.python_env.interpreter import SCRIPTS


def read_receipt(root: Path) -> Receipt:
    """With no readable receipt nothing counts as identical, which costs time and nothing else."""
    try:
        return require_receipt(root)
    except IntegrityError:
        return Receipt()


def require_receipt(root: Path) -> Receipt:
    hint = "check the folder; installing the bundle again writes a new receipt"
    try:
        receipt = parse_receipt((root / RECEIPT).read_bytes())
    except FileNotFoundError as error:
        raise IntegrityError(f"{root} has no record of an install", f"{RECEIPT} is missing", hint=hint) from error
    except ValueError as error:
        raise IntegrityError(f"{root / RECEIPT} is damaged", str(error), hint=hint) from error
    if receipt.installs:
        return receipt
    if not receipt.bundle:
        raise IntegrityError(f"{root / RECEIPT} is damaged", "it names no bundle", hint=hint)
    entries = _completed_entries(receipt, root)
    return Receipt(receipt.bundle, entries, (Install(receipt.bundle),), _neighbours_back_then(entries, root))


def _completed_entries(receipt: Receipt, root: Path) -> dict[str, ReceiptEntry]:
    """Entries of later roles are left out: an old install.pyz that rewrites a receipt drops where their files are."""
    sites = distributions.sites_under(root)
    present = {distribution.name: distribution for distribution in distributions.installed(sites)}
    entries = {}
    for entry_key, entry in receipt.packages.items():
        role, name = split_key(entry_key)
        if role == "wheel":
            entries[entry_key] = _wheel_entry(entry, name, present.get(name), root)
        elif role == "r-package":
            entries[entry_key] = _vouching_for(entry, root, Path(name, "DESCRIPTION"))
        elif role == "tree":
            entries[entry_key] = replace(entry, folder=name)
        elif role in ("libtorch", "lantern"):
            in_r_library = (root / "torch" / "DESCRIPTION").is_file()
            entries[entry_key] = replace(entry, folder="torch" if in_r_library else ".")
    return entries


def _neighbours_back_then(entries: dict[str, ReceiptEntry], root: Path) -> tuple[str, ...]:
    """No list was kept, so the files' times must tell what came after the install."""
    installed_at = written_at(root)
    return tuple(
        name
        for name in neighbours_after(Receipt(), entries, root)
        if all(os.lstat(path).st_mtime_ns <= installed_at for path in files_of(str(root / name)))
    )


def _wheel_entry(
    entry: ReceiptEntry, name: str, distribution: distributions.Distribution | None, root: Path
) -> ReceiptEntry:
    """RECORD lists the files, provided that it is the one that was written then."""
    if distribution is None:
        return _vouching_for(entry, root, Path(f"{name}-{entry.version}.dist-info", "RECORD"))
    if distribution.fingerprint != entry.fingerprint:
        return _vouching_for(entry, root, distribution.path.relative_to(root) / "RECORD")
    stamps = record_stamps(distribution.record_entries, crcs={})
    own_size = (distribution.path / "RECORD").stat().st_size
    stamps[f"{distribution.path.name}/RECORD"] = Stamp(own_size, sha256=entry.fingerprint)
    has_scripts = any(f"../{SCRIPTS}/" in path for path in stamps)
    return replace(
        entry,
        folder=distribution.path.parent.relative_to(root).as_posix(),
        files=written(stamps),
        names_root=activation.named_folder(root / SCRIPTS) if has_scripts else None,
    )


def _vouching_for(entry: ReceiptEntry, root: Path, path: Path) -> ReceiptEntry:
    """An entry that knows one file alone: the one that its fingerprint was taken from."""
    size = os.path.getsize(root / path) if (root / path).is_file() else 0
    stamps = {path.name: Stamp(size, sha256=entry.fingerprint)}
    return replace(entry, folder=path.parent.as_posix(), files=written(stamps))
