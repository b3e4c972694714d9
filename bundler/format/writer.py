"""Writes a bundle's folder, whole or not at all, and never over other people's files."""

from __future__ import annotations

import io
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import IO, Callable, Iterator, NoReturn, Sequence

from bundler.archive.names import is_litter
from bundler.archive.unpacker import AlteredError
from bundler.errors import BundleError, UsageError
from bundler.events import SILENT, Advance, Listener, ignore_progress
from bundler.format.bundle import Bundle
from bundler.format.folder import Folder
from bundler.format.integrity import resend, signature
from bundler.format.integrity.verify import damage, expected_files, presence_problem, require_whole
from bundler.format.manifest import MANIFEST, SIGNATURE, SUMS, PlannedFile
from bundler.format.manifest_reader import read_manifest
from bundler.system import disk, text, threads
from bundler.system.transaction import STATE, Transaction


@dataclass(frozen=True)
class Content:
    """A file to be written into a bundle, and where to read it."""

    path: str
    size: int
    sha256: str
    open: Callable[[], IO[bytes]]

    @classmethod
    def of(cls, path: str, data: bytes) -> Content:
        return cls(path, len(data), sha256(data).hexdigest(), lambda: io.BytesIO(data))

    def copy_to(self, write: Callable[[bytes], object], advance: Advance = ignore_progress) -> None:
        with self.open() as source:
            actual = disk.digest(source, write, advance)[0]
        if actual != self.sha256:
            raise AlteredError(self.path, self.sha256, actual)

    def save_in(self, folder: Path, advance: Advance = ignore_progress) -> None:
        path = folder / self.path
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            self.copy_to(partial(disk.write_through, file), advance)
            disk.flush(file)


def contents_of(bundle: Bundle, only: Sequence[str] | None = None) -> list[Content]:
    """The files of a bundle under their right names, and no litter."""
    bundle.require_intact_manifest()
    if not bundle.sums_bytes:
        raise BundleError(f"{SUMS} is missing from {bundle.location}", hint="`verify` gives a code to have it resent")
    files = [file for file in expected_files(bundle) if only is None or file.path in only]
    problems = [presence_problem(bundle, file) for file in files]
    if harmful := [problem for problem in problems if problem and problem.harmful]:
        raise damage(bundle, harmful)
    found = [Content(file.path, _size(bundle, file), file.sha256 or "", partial(bundle.open, file)) for file in files]
    if only is None or SUMS in only:
        found.append(Content.of(SUMS, bundle.sums_bytes))
        found += [Content.of(SIGNATURE, bundle.signature)] if bundle.signature else []
    return found


def _size(bundle: Bundle, file: PlannedFile) -> int:
    found = bundle.locate(file.path, file.size, file.sha256)
    return (found and found[0].size(found[1])) or 0


def _earlier_bundle(folder: Path, also_ours: Sequence[str]) -> list[str]:
    """The files in *folder* that may be replaced. Raises if it holds any others."""
    present = [name for name in Folder(folder).names() if not (is_litter(name) or name.startswith(f"{STATE}/"))]
    try:
        ours = {SIGNATURE, *read_manifest((folder / MANIFEST).read_bytes()).paths}
    except (OSError, BundleError):
        ours = set(also_ours)
    if others := [name for name in present if name not in ours]:
        more = f" and {len(others) - 3} more" if len(others) > 3 else ""
        raise UsageError(
            f"{folder} holds other files", ", ".join(others[:3]) + more, hint="give -o a new or empty folder"
        )
    return present


@contextmanager
def new_folder(folder: Path, listener: Listener = SILENT, also_ours: Sequence[str] = ()) -> Iterator[Path]:
    """Yield a staging folder whose content becomes *folder*, in place of an earlier bundle if one is there."""
    with Transaction(folder, listener=listener) as transaction:
        _earlier_bundle(transaction.root, also_ours)
        staging = transaction.scratch()
        yield staging
        # The manifest leaves first and arrives last: without it, a folder is not taken for a bundle.
        for name in sorted(_earlier_bundle(transaction.root, also_ours), key=lambda name: name != MANIFEST):
            transaction.remove(transaction.root / name)
        for entry in sorted(staging.iterdir(), key=lambda entry: entry.name == MANIFEST):
            transaction.place(entry, transaction.root / entry.name)
        transaction.commit()


def _write_folder(bundle: Bundle, contents: list[Content], folder: Path, listener: Listener) -> None:
    total = sum(content.size for content in contents)
    if folder.resolve() == bundle.location.resolve():
        raise UsageError(f"{folder} is the bundle itself", hint="give -o a new or empty folder")
    # What an earlier run of this same command wrote, having no manifest, is known by its hash.
    again = [
        each.path
        for each in contents
        if (folder / each.path).is_file() and disk.sha256_of(folder / each.path) == each.sha256
    ]
    with new_folder(folder, listener, again) as staging, bundle.naming_volumes():
        disk.require_space((folder, total), hint="free some space, or give -o a folder on another disk")
        with listener.progress("Copying", total) as advance:
            stop = threads.Stop()
            threads.run_all(lambda content: content.save_in(staging, stop.guarding(advance)), contents, 2, stop)


def unpack(bundle: Bundle, folder: Path, listener: Listener = SILENT) -> None:
    """Write the bundle as a folder, verifying each file on the way."""
    _write_folder(bundle, contents_of(bundle), folder, listener)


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
