"""Reads a receipt of any release. The first did not list every component's files, or say where they start."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from bundler.install.components.wheels import record_stamps
from bundler.install.neighbours import neighbours_after
from bundler.install.receipt import RECEIPT, Entry, Install, Receipt, parse_receipt, split_key, written
from bundler.install.stamps import Stamp
from bundler.python_env import activation, distributions
from bundler.python_env.interpreter import SCRIPTS

_SITES = ("lib*/python*/site-packages", "lib/python*/dist-packages", "Lib/site-packages")


def read_receipt(root: Path) -> Receipt:
    """With no readable receipt nothing counts as identical, which costs time and nothing else."""
    try:
        receipt = parse_receipt((root / RECEIPT).read_bytes())
    except (FileNotFoundError, ValueError):
        return Receipt()
    if receipt.installs or not receipt.bundle:
        return receipt

    sites = [site for pattern in _SITES for site in root.glob(pattern) if not site.parents[1].is_symlink()]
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
        else:
            in_r_library = (root / "torch" / "DESCRIPTION").is_file()
            entries[entry_key] = replace(entry, folder="torch" if in_r_library else ".")
    neighbours = neighbours_after(Receipt(), entries, root)
    return Receipt(receipt.bundle, entries, installs=(Install(receipt.bundle),), neighbours=neighbours)


def _wheel_entry(entry: Entry, name: str, distribution: distributions.Distribution | None, root: Path) -> Entry:
    """RECORD lists the files, provided that it is the one that was written then."""
    if distribution is None:
        return _vouching_for(entry, root, Path(f"{name}-{entry.version}.dist-info", "RECORD"))
    if distribution.fingerprint != entry.fingerprint:
        return _vouching_for(entry, root, distribution.path.relative_to(root) / "RECORD")
    stamps = record_stamps(distribution.record_entries, crcs={})
    has_scripts = any(f"../{SCRIPTS}/" in path for path in stamps)
    return replace(
        entry,
        folder=distribution.path.parent.relative_to(root).as_posix(),
        files=written(stamps),
        names_root=activation.named_folder(root / SCRIPTS) if has_scripts else None,
    )


def _vouching_for(entry: Entry, root: Path, path: Path) -> Entry:
    """An entry that knows one file alone: the one that its fingerprint was taken from."""
    size = os.path.getsize(root / path) if (root / path).is_file() else 0
    stamps = {path.name: Stamp(size, sha256=entry.fingerprint)}
    return replace(entry, folder=path.parent.as_posix(), files=written(stamps))
