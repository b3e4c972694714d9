"""Opens a bundle from a folder or a pack, and finds its files, even those that were renamed or sent again."""

from __future__ import annotations

import hashlib
import os
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Iterator, NamedTuple, Protocol, Sequence

from bundler.archive.names import is_litter
from bundler.errors import IntegrityError, UsageError
from bundler.format.integrity import resend, signature
from bundler.format.integrity.problems import DamageError, FileProblem
from bundler.format.integrity.sums import read_sums
from bundler.format.manifest import INSTALLER, MANIFEST, README, SIGNATURE, SUMS, Manifest, PlannedFile
from bundler.format.manifest_reader import read_manifest
from bundler.format.pack.files import HOW_TO_NAME, PackFiles
from bundler.format.pack.naming import LIST_SUFFIX, is_pack_name, split_name
from bundler.format.pack.reader import PackReader, Password, WrongPassphraseError
from bundler.system import disk, limits, recovery, text
from bundler.system.transaction import STATE


class Medium(Protocol):
    """Where a bundle's files are: a folder or a pack. A name is a relative path with forward slashes."""

    def names(self) -> list[str]:
        """Every file that is there, whether or not it belongs to the bundle."""

    def size(self, name: str) -> int | None:
        """The file's size, or None if there is no such file."""

    def open(self, name: str) -> IO[bytes]:
        """The file's bytes, unverified. It need not be seekable."""


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root

    def names(self) -> list[str]:
        names = []
        for parent, _, files in os.walk(self.root):
            names += [Path(parent, name).relative_to(self.root).as_posix() for name in files]
        return sorted(names)

    def size(self, name: str) -> int | None:
        path = self.root / name
        return path.stat().st_size if path.is_file() else None

    def open(self, name: str) -> IO[bytes]:
        return (self.root / name).open("rb", buffering=0)


class FileLocation(NamedTuple):
    medium: Medium
    name: str


def read_small(medium: Medium, name: str) -> bytes | None:
    """A file that should be small, or as much of it as shows that it is not."""
    if medium.size(name) is None:
        return None
    pieces = []
    room = limits.MANIFEST_BYTES + 1
    with medium.open(name) as file:
        while room and (piece := file.read(min(room, disk.CHUNK))):
            pieces.append(piece)
            room -= len(piece)
    return b"".join(pieces)


def _sha256(data: bytes | None) -> str:
    return hashlib.sha256(data or b"").hexdigest()


class Bundle:
    """Use :func:`open_bundle`. Only the manifest has been checked; a file is checked by whoever reads it."""

    def __init__(self, location: Path, medium: Medium, resent: Sequence[Medium]) -> None:
        self.location = location
        self.medium = medium
        self._resent = resent
        self._hashes: dict[FileLocation, str] = {}
        self.trust: Path | None = None
        self.signer: str | None = None
        self.signature = self._read_small(SIGNATURE)

        self.sums_bytes = self._read_small(SUMS) or self._renamed_sums()
        self.sums_fault: IntegrityError | None = None
        self.sums: dict[str, str] = {}
        try:
            self.sums = read_sums(self.sums_bytes or b"", SUMS)
        except IntegrityError as error:
            self.sums_fault = error

        manifest_bytes = self._read_small(MANIFEST) or self._renamed_manifest()
        if manifest_bytes is None:
            raise self._damage_without_manifest(FileProblem(MANIFEST, "missing"))
        self.manifest_sha256 = _sha256(manifest_bytes)
        try:
            self.manifest = read_manifest(manifest_bytes)
        except IntegrityError as error:
            if self.sums.get(MANIFEST) == self.manifest_sha256:
                raise  # it was written so, and another copy would be no better
            raise self._damage_without_manifest(FileProblem(MANIFEST, "altered", error.why[0])) from error

    @property
    def pack(self) -> PackReader | None:
        return self.medium if isinstance(self.medium, PackReader) else None

    @property
    def is_encrypted(self) -> bool:
        return bool(self.pack and self.pack.encrypted)

    @cached_property
    def extra_files(self) -> list[str]:
        """The files that lie in the bundle and are no part of it."""
        ours = {*self.manifest.paths, SIGNATURE}
        return [name for name in self.medium.names() if name not in ours]

    def _read_small(self, name: str) -> bytes | None:
        for medium in (*self._resent, self.medium):
            if data := read_small(medium, name):
                return data
        return None

    def _renamed_sums(self) -> bytes | None:
        """No hash is known for the checksum list, but only it has the manifest's."""
        manifest_line = f"{_sha256(self._read_small(MANIFEST))}  {MANIFEST}".encode()
        for name in self.medium.names():
            data = None if "/" in name else read_small(self.medium, name)
            if data and manifest_line in data:
                return data
        return None

    def _renamed_manifest(self) -> bytes | None:
        if MANIFEST not in self.sums:
            return None
        for name in self.medium.names():
            data = None if name in self.sums else read_small(self.medium, name)
            if _sha256(data) == self.sums[MANIFEST]:
                return data
        return None

    def _damage_without_manifest(self, manifest_problem: FileProblem) -> DamageError:
        """Go by the checksum list, so that whatever else was lost comes on the same trip."""
        present_hashes = self._hashes_of_all_files() if self.sums else set()
        problems = [manifest_problem]
        for path, sha256 in self.sums.items():
            if path != MANIFEST and sha256 not in present_hashes:
                problems.append(FileProblem(path, "missing" if self.medium.size(path) is None else "altered"))
        lost = [problem.path for problem in problems]
        if not self.sums:
            lost.append(SUMS)
        return DamageError("the bundle is not whole", problems, resend.hint(text.quoted(",".join(lost))))

    def _hashes_of_all_files(self) -> set[str]:
        hashes = set()
        for medium in (*self._resent, self.medium):
            for name in medium.names():
                with suppress(IntegrityError, OSError):
                    hashes.add(self._sha256_at(FileLocation(medium, name)))
        return hashes

    def _sha256_at(self, location: FileLocation) -> str:
        if location not in self._hashes:
            with location.medium.open(location.name) as file:
                self._hashes[location], _ = disk.digest(file)
        return self._hashes[location]

    def locate(self, file: PlannedFile) -> FileLocation | None:
        """Where a file is: sent again, in its place, or under another name. Its content is not yet checked."""
        for medium in self._resent:
            if sent_again := self._find_by_hash(medium, medium.names(), file):
                return sent_again
        size_in_place = self.medium.size(file.path)
        in_place = None if size_in_place is None else FileLocation(self.medium, file.path)
        if in_place and file.size in (None, size_in_place):
            return in_place
        return self._find_by_hash(self.medium, self.extra_files, file) or in_place

    def _find_by_hash(self, medium: Medium, names: Sequence[str], file: PlannedFile) -> FileLocation | None:
        if not file.sha256:
            return None
        for name in names:
            actual_size = medium.size(name)
            if is_litter(name) or actual_size is None:
                continue
            # Only the generated files have no known size, and those are small.
            could_be_it = actual_size <= limits.MANIFEST_BYTES if file.size is None else actual_size == file.size
            if could_be_it and self._sha256_at(FileLocation(medium, name)) == file.sha256:
                return FileLocation(medium, name)
        return None

    def require(self, file: PlannedFile) -> FileLocation:
        if location := self.locate(file):
            return location
        raise IntegrityError(f"{file.path} is missing", hint="`verify` lists every damaged file")

    def open(self, file: PlannedFile) -> IO[bytes]:
        medium, name = self.require(file)
        return medium.open(name)

    def require_intact_manifest(self) -> None:
        """Refuse a manifest that the checksum list, or its own id, contradicts."""
        if self.sums_fault:
            raise self.sums_fault
        contradicts_sums = self.sums_bytes and self.sums.get(MANIFEST) != self.manifest_sha256
        if contradicts_sums or self.manifest.id != self.manifest.identity():
            raise IntegrityError(
                f"{MANIFEST} is altered",
                f"it does not match {SUMS} or its own id",
                hint=f"copy {MANIFEST} and {SUMS} again from where the bundle was fetched",
            )

    def require_signature(self, trust: Path) -> None:
        """Refuse the bundle unless a key in *trust* vouches for its manifest and for every file that it carries."""
        self.trust = trust
        try:
            self.signer = signature.signer_of(self.sums_bytes or b"", self.signature, trust, SUMS)
        except IntegrityError:
            self.signer = self._signer_of_pack(trust)
            if not self.signer:
                raise
        hashes = {MANIFEST: self.manifest_sha256, **{file.path: file.sha256 for file in self.manifest.carried}}
        if uncovered := [path for path, sha256 in hashes.items() if self.sums.get(path) != sha256]:
            raise IntegrityError(
                "the signature does not cover these files as they are now", *uncovered, hint="do not install it"
            )

    def _signer_of_pack(self, trust: Path) -> str | None:
        """Whoever packed it may have signed the volumes only. That covers no checksum list that was sent separately."""
        if not (self.pack and self.pack.files.listed):
            return None
        files = self.pack.files
        outer_signature = files.list_signature()
        if outer_signature is None or self._read_small(SUMS) != read_small(self.medium, SUMS):
            return None
        signer = signature.signer_of(files.list_bytes, outer_signature, trust, files.list_name)
        self.pack.require_intact_volumes()
        return signer

    @contextmanager
    def naming_volumes(self) -> Iterator[None]:
        """Turn damage found inside a pack into the names of the volumes at fault, when they can be told."""
        try:
            yield
        except IntegrityError:
            if self.pack:
                self.pack.require_intact_volumes()
            raise


def _is_bundle(folder: Path) -> bool:
    try:
        return (folder / MANIFEST).is_file() or ((folder / SUMS).is_file() and (folder / README).is_file())
    except PermissionError:
        return False


def find_bundle(folder: Path) -> Path:
    """*folder* itself if it is a bundle, or else the only bundle or pack in it."""
    is_being_written = (folder / STATE / recovery.WORK).exists() and not _is_bundle(folder)
    if is_being_written or recovery.is_cut_short(folder):
        raise IntegrityError(f"{folder} is not a finished bundle", hint="run the command that was writing it again")
    if _is_bundle(folder):
        return folder
    candidates = _bundles_in(folder)
    if len(candidates) == 1:
        return candidates[0]
    what = f"there are several bundles in {folder}" if candidates else f"there is no bundle in {folder}"
    raise UsageError(what, *(candidate.name for candidate in candidates), hint=HOW_TO_NAME)


def _bundles_in(folder: Path) -> list[Path]:
    entries = [entry for entry in sorted(folder.iterdir()) if not is_litter(entry.name)]
    bundles = [entry for entry in entries if entry.is_dir() and _is_bundle(entry)]
    listed_packs = [entry.with_suffix("") for entry in entries if entry.name.lower().endswith(f".zip{LIST_SUFFIX}")]
    if bundles or listed_packs:
        return bundles + listed_packs
    # A zip with no checksum list may be anybody's, so it counts only when there is nothing better.
    one_volume_of = {split_name(entry.name)[0]: entry for entry in entries if entry.is_file()}
    return [volume for name, volume in one_volume_of.items() if is_pack_name(name)]


def open_bundle(
    path: Path, *, also: Sequence[Path] = (), password: Password | None = None, trust: Path | None = None
) -> Bundle:
    """Open a folder, a zip or any of its volumes.

    *also* are other folders that hold volumes, or files that were sent again. *password* is called only if the pack
    is encrypted. With *trust*, a public key or allowed-signers file, anything that it does not vouch for is refused.
    """
    for folder in also:
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder", hint="--also takes a folder of volumes or re-sent files")
    if path.name in (MANIFEST, INSTALLER, SUMS) and path.is_file():
        path = path.parent
    if path.is_dir():
        path = find_bundle(path)
    resent = [Folder(folder) for folder in also]
    if path.is_dir():
        bundle = Bundle(path, Folder(path), resent)
    else:
        bundle = _open_pack(path, PackReader(PackFiles(path, also), password), resent)
    if trust:
        bundle.require_signature(trust)
    return bundle


def _open_pack(path: Path, pack: PackReader, resent: Sequence[Medium]) -> Bundle:
    try:
        return Bundle(path, pack, resent)
    except WrongPassphraseError:
        raise
    except IntegrityError:
        pack.require_intact_volumes()
        raise


def open_manifest(path: Path, password: Password | None = None) -> Manifest:
    """The manifest of a bundle, or a manifest on its own."""
    if path.suffix.lower() == ".json" and path.is_file():
        return read_manifest(read_small(Folder(path.parent), path.name) or b"")
    bundle = open_bundle(path, password=password)
    bundle.require_intact_manifest()
    return bundle.manifest
