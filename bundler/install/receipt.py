"""The receipt: the record, kept inside a destination, of what was installed there and which files are its own.

A format 1 receipt lists no installs, and not every package's files. Reading one fills in what the disk still shows.
"""

from __future__ import annotations

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Collection, Dict, Iterable, Iterator, Mapping, Optional, Tuple

from bundler.errors import IntegrityError
from bundler.format.manifest import bundle_label
from bundler.format.recorded_request import package_key
from bundler.install.options import Change
from bundler.install.requests.record import InstalledRequest
from bundler.install.stamps import BYTECODE_FOLDER, Stamp, record_stamps, seems_intact
from bundler.python_env import activation, distributions
from bundler.python_env.interpreter import SCRIPTS
from bundler.python_env.venvs import is_bookkeeping
from bundler.system import disk, records
from bundler.system.lock import STATE
from bundler.system.renames import with_parents

RECEIPT = f"{STATE}/receipt.json"
_HINT = "check the folder; installing the bundle again writes a new receipt"


@dataclass(frozen=True)
class ReceiptEntry:
    """One installed package of any component."""

    version: str
    sha256: str  # of the bundle's file
    bundle: Optional[str] = None  # the id of the bundle that installed it
    folder: Optional[str] = None  # where the paths in `files` start, from the root. Format 1 has none.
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
    request: Optional[InstalledRequest] = None  # releases up to 0.2.0 kept none

    def to_bytes(self) -> bytes:
        # With no indent, json uses its C encoder; torch alone has ten thousand files.
        return json.dumps(self, default=vars, sort_keys=True).encode()


def written_at(root: Path) -> int:
    """When the receipt of *root* was written, in nanoseconds by its own disk's clock. Every file in it is older."""
    return (root / RECEIPT).stat().st_mtime_ns


def key(role: str, name: str) -> str:
    return package_key(role, name)


def split_key(entry_key: str) -> tuple[str, str]:
    """The role and the name."""
    role, _, name = entry_key.partition(" ")
    return role, name


def owned_paths(entries: Iterable[ReceiptEntry], root: Path) -> set[str]:
    return set(chain.from_iterable(entry.paths(root) for entry in entries))


def watched_folders(owned: Iterable[str], root: Path) -> set[str]:
    """The folders on the way from *root* to each owned file."""
    inside = os.path.join(root, "")
    return {folder for folder in with_parents(map(os.path.dirname, owned)) if (folder + os.sep).startswith(inside)}


def unowned_in(folders: Iterable[str], ours: Collection[str]) -> list[str]:
    """The files and folders that lie directly in *folders*, and are not *ours*."""
    paths = []
    for folder in folders:
        with suppress(OSError):
            for name in os.listdir(folder):
                path = os.path.join(folder, name)
                if path not in ours and name not in (STATE, BYTECODE_FOLDER) and not is_bookkeeping(name):
                    paths.append(path)
    return sorted(paths)


def files_of(top: str) -> Iterator[str]:
    """The files at or under *top*, less bytecode. A folder that cannot be read counts as one."""
    try:
        for path in disk.files_under(top, skip=BYTECODE_FOLDER):
            if not is_bookkeeping(path):
                yield path
    except PermissionError:
        yield top


def neighbours_after(old: Receipt, entries: Mapping[str, ReceiptEntry], root: Path) -> tuple[str, ...]:
    """What status is not to call added, once *entries* are installed. Ask while the old files are still live.

    Only a folder that is entered for the first time brings neighbours, so that no install hides a later addition.
    """
    old_files, new_files = owned_paths(old.packages.values(), root), owned_paths(entries.values(), root)
    old_folders, new_folders = watched_folders(old_files, root), watched_folders(new_files, root)
    ours = old_files | old_folders | new_files | new_folders

    accepted = {os.path.normpath(root / name) for name in old.neighbours}
    accepted.update(unowned_in(new_folders - old_folders, ours))
    return tuple(sorted(Path(path).relative_to(root).as_posix() for path in accepted - ours if os.path.lexists(path)))


def read_receipt(root: Path) -> Receipt:
    """With no readable receipt nothing counts as identical, which costs time and nothing else."""
    try:
        return require_receipt(root)
    except IntegrityError:
        return Receipt()


def parse_receipt(path: Path) -> Receipt:
    """As it was written, with nothing filled in."""
    try:
        receipt = records.load(Receipt, json.loads(path.read_bytes()))
        for stamp in chain.from_iterable(entry.files.values() for entry in receipt.packages.values()):
            Stamp.parse(stamp)
    except (ValueError, RecursionError) as error:
        raise IntegrityError(f"{path} is damaged", str(error), hint=_HINT) from error
    return receipt


def require_receipt(root: Path) -> Receipt:
    try:
        receipt = parse_receipt(root / RECEIPT)
    except FileNotFoundError as error:
        raise IntegrityError(f"{root} has no record of an install", f"{RECEIPT} is missing", hint=_HINT) from error
    if receipt.installs:
        return receipt
    if not receipt.bundle:
        raise IntegrityError(f"{root / RECEIPT} is damaged", "it names no bundle", hint=_HINT)
    entries = _format_1_entries(receipt, root)
    return Receipt(receipt.bundle, entries, (Install(receipt.bundle),), _format_1_neighbours(entries, root))


def _format_1_entries(receipt: Receipt, root: Path) -> dict[str, ReceiptEntry]:
    """Entries of later roles are left out: an old install.pyz that rewrites a receipt drops where their files are."""
    sites = distributions.sites_under(root)
    present = {distribution.name: distribution for distribution in distributions.installed(sites)}
    entries = {}
    for entry_key, entry in receipt.packages.items():
        role, name = split_key(entry_key)
        if role == "wheel":
            entries[entry_key] = _format_1_wheel(entry, name, present.get(name), root)
        elif role == "r-package":
            entries[entry_key] = _with_one_file(entry, root, Path(name, "DESCRIPTION"))
        elif role == "tree":
            entries[entry_key] = replace(entry, folder=name)
        elif role in ("libtorch", "lantern"):
            in_r_library = (root / "torch" / "DESCRIPTION").is_file()
            entries[entry_key] = replace(entry, folder="torch" if in_r_library else ".")
    return entries


def _format_1_neighbours(entries: dict[str, ReceiptEntry], root: Path) -> tuple[str, ...]:
    """No list was kept, so the files' times must tell what came after the install."""
    installed_at = written_at(root)

    def came_first(name: str) -> bool:
        return all(os.lstat(path).st_mtime_ns <= installed_at for path in files_of(str(root / name)))

    return tuple(filter(came_first, neighbours_after(Receipt(), entries, root)))


def _format_1_wheel(
    entry: ReceiptEntry, name: str, distribution: distributions.Distribution | None, root: Path
) -> ReceiptEntry:
    """RECORD lists the files, provided that it is the one that was written then."""
    if distribution is None:
        return _with_one_file(entry, root, Path(f"{name}-{entry.version}.dist-info", "RECORD"))
    if distribution.fingerprint != entry.fingerprint:
        return _with_one_file(entry, root, distribution.path.relative_to(root) / "RECORD")
    stamps = record_stamps(distributions.parse_record(distribution.record), crcs={})
    stamps[f"{distribution.path.name}/RECORD"] = Stamp.of(distribution.record)
    has_scripts = any(f"../{SCRIPTS}/" in path for path in stamps)
    return replace(
        entry,
        folder=distribution.path.parent.relative_to(root).as_posix(),
        files=written(stamps),
        names_root=activation.named_folder(root / SCRIPTS) if has_scripts else None,
    )


def _with_one_file(entry: ReceiptEntry, root: Path, path: Path) -> ReceiptEntry:
    """An entry that knows one file alone: the one that its fingerprint was taken from."""
    size = os.path.getsize(root / path) if (root / path).is_file() else 0
    stamps = {path.name: Stamp(size, sha256=entry.fingerprint)}
    return replace(entry, folder=path.parent.as_posix(), files=written(stamps))
