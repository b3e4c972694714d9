"""An opened bundle, whatever it lies in."""

from __future__ import annotations

import hashlib
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Iterator, Protocol, Sequence

from bundler.archive.names import is_litter
from bundler.errors import IntegrityError, UsageError
from bundler.format.folder import Folder
from bundler.format.integrity import resend, signature
from bundler.format.integrity.problems import DamageError, Problem
from bundler.format.integrity.sums import read_sums
from bundler.format.manifest import INSTALLER, MANIFEST, SIGNATURE, SUMS, Manifest, PlannedFile
from bundler.format.manifest_reader import read_manifest
from bundler.format.pack.files import LIST_SUFFIX, PackFiles
from bundler.format.pack.reader import PackReader, Password, WrongPassphraseError
from bundler.format.pack.volumes import split_name
from bundler.system import disk, limits, text
from bundler.system.transaction import STATE


class Medium(Protocol):
    def names(self) -> list[str]: ...
    def size(self, name: str) -> int | None: ...
    def open(self, name: str) -> IO[bytes]: ...


def read_small(medium: Medium, name: str) -> bytes | None:
    if medium.size(name) is None:
        return None
    pieces, room = [], limits.MANIFEST_BYTES + 1
    with medium.open(name) as file:
        while room and (piece := file.read(min(room, disk.CHUNK))):
            pieces.append(piece)
            room -= len(piece)
    return b"".join(pieces)


class Bundle:
    """Use :func:`open_bundle`. Only the manifest has been checked; a file is checked by whoever reads it."""

    def __init__(self, location: Path, medium: Medium, resent: Sequence[Medium]) -> None:
        self.location = location
        self.medium = medium
        self._resent = resent
        self._stray_hashes: dict[tuple[int, str], str] = {}
        self.trust: Path | None = None
        self.signer: str | None = None
        self.signature = self._small(SIGNATURE)
        self.sums_bytes = self._small(SUMS) or self._renamed_sums()
        self.sums_fault: IntegrityError | None = None
        self.sums: dict[str, str] = {}
        try:
            self.sums = read_sums(self.sums_bytes or b"", SUMS)
        except IntegrityError as error:
            self.sums_fault = error
        data = self._small(MANIFEST)
        if data is None and MANIFEST in self.sums:
            data = self._renamed_manifest()
        if data is None:
            raise self._without_manifest(Problem(MANIFEST, "missing"))
        self.manifest_sha256 = hashlib.sha256(data).hexdigest()
        try:
            self.manifest = read_manifest(data)
        except IntegrityError as error:
            if self.sums.get(MANIFEST) == self.manifest_sha256:
                raise
            raise self._without_manifest(Problem(MANIFEST, "altered", error.why[0])) from None

    def _without_manifest(self, problem: Problem) -> DamageError:
        """Go by the checksum list, so that whatever else was lost comes on the same trip."""
        found = set()
        for medium in (*self._resent, self.medium) if self.sums else ():
            for name in medium.names():
                with suppress(IntegrityError, OSError), medium.open(name) as file:
                    found.add(disk.digest(file)[0])
        problems = [problem] + [
            Problem(path, "missing" if self.medium.size(path) is None else "altered")
            for path, sha256 in self.sums.items()
            if sha256 not in found and path != MANIFEST
        ]
        names = [each.path for each in problems] + ([] if self.sums else [SUMS])
        return DamageError("the bundle is not whole", problems, resend.hint(text.quoted(",".join(names))))

    @property
    def pack(self) -> PackReader | None:
        return self.medium if isinstance(self.medium, PackReader) else None

    def _small(self, name: str) -> bytes | None:
        return next(filter(None, (read_small(medium, name) for medium in (*self._resent, self.medium))), None)

    def _renamed_sums(self) -> bytes | None:
        """No hash is known for the checksum list, but only it has the manifest's."""
        line = f"{hashlib.sha256(self._small(MANIFEST) or b'').hexdigest()}  {MANIFEST}".encode()
        strays = (read_small(self.medium, name) for name in self.medium.names() if "/" not in name)
        return next((data for data in strays if data and line in data), None)

    def _renamed_manifest(self) -> bytes | None:
        strays = (read_small(self.medium, name) for name in self.medium.names() if name not in self.sums)
        return next((data for data in strays if hashlib.sha256(data or b"").hexdigest() == self.sums[MANIFEST]), None)

    @cached_property
    def strays(self) -> list[str]:
        """The files that lie in the bundle and are no part of it."""
        ours = {*self.manifest.paths, SIGNATURE}
        return [name for name in self.medium.names() if name not in ours]

    def locate(self, path: str, size: int | None, sha256: str | None) -> tuple[Medium, str] | None:
        """Where a file is: sent again, in its place, or under another name. Its content is not yet checked."""
        for medium in self._resent:
            if found := self._by_hash(medium, medium.names(), size, sha256):
                return found
        here = self.medium.size(path)
        if here is not None and size in (None, here):
            return self.medium, path
        return self._by_hash(self.medium, self.strays, size, sha256) or (None if here is None else (self.medium, path))

    def _by_hash(
        self, medium: Medium, names: Sequence[str], size: int | None, sha256: str | None
    ) -> tuple[Medium, str] | None:
        for name in names if sha256 else ():
            actual = medium.size(name)
            if (
                is_litter(name)
                or actual is None
                or (actual > limits.MANIFEST_BYTES if size is None else actual != size)
            ):
                continue
            if (id(medium), name) not in self._stray_hashes:
                with medium.open(name) as file:
                    self._stray_hashes[id(medium), name] = disk.digest(file)[0]
            if self._stray_hashes[id(medium), name] == sha256:
                return medium, name
        return None

    def open(self, file: PlannedFile) -> IO[bytes]:
        found = self.locate(file.path, file.size, file.sha256)
        if not found:
            raise IntegrityError(f"{file.path} is missing", hint="`verify` lists every damaged file")
        return found[0].open(found[1])

    def require_intact_manifest(self) -> None:
        """Refuse a manifest that the checksum list, or its own id, contradicts."""
        if self.sums_fault:
            raise self.sums_fault
        listed = self.sums.get(MANIFEST) if self.sums_bytes else self.manifest_sha256
        if listed != self.manifest_sha256 or self.manifest.id != self.manifest.identity():
            raise IntegrityError(
                f"{MANIFEST} is altered",
                f"it does not match {SUMS} or its own id",
                hint=f"copy {MANIFEST} and {SUMS} again from where the bundle was fetched",
            )

    def require_signature(self, trust: Path) -> None:
        """Refuse the bundle unless a key in *trust* vouches for its manifest and for every file that it carries."""
        self.trust = trust
        outer = self.pack.files if self.pack else None
        outer_signature = outer.find(outer.name + LIST_SUFFIX + ".sig") if outer and outer.listed else None
        try:
            self.signer = signature.signer_of(self.sums_bytes or b"", self.signature, trust, SUMS)
        except IntegrityError:
            # Whoever packed it may have signed the outside only. That covers nothing that was sent separately.
            if not (self.pack and outer and outer_signature) or self._small(SUMS) != read_small(self.medium, SUMS):
                raise
            name = outer.name + LIST_SUFFIX
            self.signer = signature.signer_of(outer.list_bytes, outer_signature.read_bytes(), trust, name)
            self.pack.blame_volumes()
        hashes = {MANIFEST: self.manifest_sha256, **{file.path: file.sha256 for file in self.manifest.carried}}
        if uncovered := [path for path, sha256 in hashes.items() if self.sums.get(path) != sha256]:
            raise IntegrityError(
                "the signature does not cover these files as they are now", *uncovered, hint="do not install it"
            )

    @contextmanager
    def naming_volumes(self) -> Iterator[None]:
        """Turn damage found inside a pack into the names of the volumes at fault, when they can be told."""
        try:
            yield
        except IntegrityError:
            if self.pack:
                self.pack.blame_volumes()
            raise


def _is_bundle(folder: Path) -> bool:
    try:
        return (folder / MANIFEST).is_file() or ((folder / SUMS).is_file() and (folder / "README.txt").is_file())
    except PermissionError:
        return False


def find_bundle(folder: Path) -> Path:
    """*folder* itself if it is a bundle, or else the only bundle or pack in it."""
    if (folder / STATE / "journal").exists() or ((folder / STATE / "work").exists() and not _is_bundle(folder)):
        raise IntegrityError(f"{folder} is not a finished bundle", hint="run the command that was writing it again")
    if _is_bundle(folder):
        return folder
    entries = [entry for entry in sorted(folder.iterdir()) if not is_litter(entry.name)]
    zips = {split_name(entry.name)[0]: entry for entry in entries if entry.is_file()}
    listed = [entry.with_suffix("") for entry in entries if entry.name.lower().endswith(f".zip{LIST_SUFFIX}")]
    found = [entry for entry in entries if entry.is_dir() and _is_bundle(entry)] + listed
    found = found or [entry for name, entry in zips.items() if name.lower().endswith(".zip")]
    if len(found) != 1:
        raise UsageError(
            f"there {'are several bundles' if found else 'is no bundle'} in {folder}",
            *(entry.name for entry in found),
            hint="name the bundle's folder, its zip or a volume",
        )
    return found[0]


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
    path = find_bundle(path) if path.is_dir() else path
    resent = [Folder(folder) for folder in also]
    if path.is_dir():
        bundle = Bundle(path, Folder(path), resent)
    else:
        pack = PackReader(PackFiles(path, also), password)
        try:
            bundle = Bundle(path, pack, resent)
        except WrongPassphraseError:
            raise
        except IntegrityError:
            pack.blame_volumes()
            raise
    if trust:
        bundle.require_signature(trust)
    return bundle


def open_manifest(path: Path, password: Password | None = None) -> Manifest:
    """The manifest of a bundle, or a manifest on its own."""
    if path.suffix.lower() == ".json" and path.is_file():
        return read_manifest(read_small(Folder(path.parent), path.name) or b"")
    bundle = open_bundle(path, password=password)
    bundle.require_intact_manifest()
    return bundle.manifest
