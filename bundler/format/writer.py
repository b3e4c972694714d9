"""Writes a bundle's folder, whole or not at all, and never over other people's files."""

from __future__ import annotations

from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, NoReturn, Sequence

from bundler.archive.names import is_litter
from bundler.errors import BundleError, UsageError
from bundler.events import SILENT, Listener
from bundler.format.bundle import Bundle, Folder
from bundler.format.content import Content
from bundler.format.copying import contents_of, whole_contents
from bundler.format.integrity import resend, signature
from bundler.format.integrity.verify import require_whole
from bundler.format.manifest import MANIFEST, SIGNATURE
from bundler.format.manifest_reader import read_manifest
from bundler.system import disk, text, threads
from bundler.system.transaction import STATE, Transaction

__all__ = ["Content", "new_folder", "refuse_to_sign_pack", "resend_files", "sign", "unpack"]

_COPYING_THREADS = 2  # one reads while the other writes; more would only make a stick seek


def _replaceable_files(folder: Path, also_ours: Sequence[str]) -> list[str]:
    """The files of the earlier bundle in *folder*. Raises if it holds any others."""
    present = [name for name in Folder(folder).names() if not (is_litter(name) or name.startswith(f"{STATE}/"))]
    try:
        ours = {SIGNATURE, *read_manifest((folder / MANIFEST).read_bytes()).paths}
    except (OSError, BundleError):
        ours = set(also_ours)
    if others := [name for name in present if name not in ours]:
        raise UsageError(f"{folder} holds other files", text.some(others), hint="give -o a new or empty folder")
    return present


@contextmanager
def new_folder(folder: Path, listener: Listener = SILENT, also_ours: Sequence[str] = ()) -> Iterator[Path]:
    """Yield a staging folder whose content becomes *folder*, in place of an earlier bundle if one is there."""
    with Transaction(folder, listener=listener) as transaction:
        _replaceable_files(transaction.root, also_ours)  # to refuse before the long work, as well as after it
        staging = transaction.scratch()
        yield staging
        # The manifest leaves first and arrives last: without it, a folder is not taken for a bundle.
        for name in sorted(_replaceable_files(transaction.root, also_ours), key=lambda name: name != MANIFEST):
            transaction.remove(transaction.root / name)
        for entry in sorted(staging.iterdir(), key=lambda entry: entry.name == MANIFEST):
            transaction.place(entry, transaction.root / entry.name)
        transaction.commit()


def _write_folder(bundle: Bundle, contents: list[Content], folder: Path, listener: Listener) -> None:
    if folder.resolve() == bundle.location.resolve():
        raise UsageError(f"{folder} is the bundle itself", hint="give -o a new or empty folder")
    total = sum(content.size for content in contents)
    # Files that were sent again have no manifest among them, so those of an earlier run are known by their hashes.
    written_earlier = [content.path for content in contents if content.is_at(folder / content.path)]
    stop = threads.Stop()
    with new_folder(folder, listener, written_earlier) as staging, bundle.naming_volumes():
        disk.require_space((folder, total), hint="free some space, or give -o a folder on another disk")
        with listener.progress("Copying", total) as advance:

            def save(content: Content) -> None:
                with listener.working_on(content.path):
                    content.save_in(staging, stop.guarding(advance))

            threads.run_all(save, contents, _COPYING_THREADS, stop)


def unpack(bundle: Bundle, folder: Path, listener: Listener = SILENT, *, bases: Sequence[Bundle] = ()) -> None:
    """Write the bundle as a folder, verifying each file on the way. With *bases*, an update is made whole."""
    if any(folder.resolve() == base.location.resolve() for base in bases):
        raise UsageError(f"{folder} is a base of this update", hint="give -o a new or empty folder")
    _write_folder(bundle, whole_contents(bundle, bases, listener), folder, listener)


def resend_files(bundle: Bundle, code: str, folder: Path, listener: Listener = SILENT) -> list[str]:
    """Write just the files that a code from `verify` names."""
    contents = contents_of(bundle, resend.decode(bundle.manifest, code))
    if (folder / MANIFEST).exists():
        raise UsageError(f"{folder} holds a bundle", hint="give -o a new or empty folder")
    _write_folder(bundle, contents, folder, listener)
    return [content.path for content in contents]


def refuse_to_sign_pack(pack: Path) -> NoReturn:
    raise UsageError("a pack is signed while it is written", hint=f"try `bundle pack {text.quoted(pack)} --key ...`")


def sign(bundle: Bundle, key: Path, listener: Listener = SILENT) -> Path:
    """Verify a bundle's folder, then sign its checksum list with an SSH key."""
    if bundle.pack:
        refuse_to_sign_pack(bundle.location)
    bundle.signature = None  # the old one is about to go, whether or not it matches
    require_whole(bundle, listener)
    bundle.signature = signature.sign(bundle.sums_bytes or b"", key)
    disk.write_whole(bundle.location / SIGNATURE, bundle.signature)
    return bundle.location / SIGNATURE
