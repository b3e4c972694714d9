"""Writes a bundle as one stored zip64, or as volumes of it, with the installer and a checksum list beside them."""

from __future__ import annotations

import glob
import re
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator, Sequence

from bundler.archive.names import portable
from bundler.errors import IntegrityError, UsageError
from bundler.events import SILENT, Listener, Note
from bundler.format import readme
from bundler.format.bundle import Bundle
from bundler.format.integrity import signature
from bundler.format.integrity.sums import read_sums, write_sums
from bundler.format.manifest import INSTALLER, MANIFEST, SIGNATURE, SUMS
from bundler.format.pack import filesystem, passphrase
from bundler.format.pack.files import LIST_SUFFIX
from bundler.format.pack.reader import aes
from bundler.format.pack.volumes import VolumeWriter, split_name, volume_name
from bundler.format.writer import Content, contents_of
from bundler.system import disk, limits, text
from bundler.system.transaction import Transaction

_NAMED_SIZES = {"fat32": filesystem.FAT32_LIMIT, "dvd": 4_690_000_000}
_OVERHEAD_PER_MEMBER = 1024


@dataclass(frozen=True)
class PackOptions:
    split: int | None = None  # the most bytes in one volume
    passphrase: str | None = None
    key: Path | None = None  # an SSH private key to sign with


def parse_size(words: str) -> int:
    """``4G`` is 4,000,000,000 bytes, so that it fits FAT32; ``4GiB`` is 2**32."""
    words = words.strip().lower()
    if match := re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) *(?:([kmgt])(i?))?b?", words):
        power = "kmgt".index(match[2]) + 1 if match[2] else 0
        if size := int(float(match[1]) * (1024 if match[3] else 1000) ** power):
            return size
    elif words in _NAMED_SIZES:
        return _NAMED_SIZES[words]
    raise UsageError(f"{words!r} is not a size", hint="try 4G, 700M, 2GiB, fat32 or dvd")


class PackWriter:
    """Use :func:`new_pack`."""

    def __init__(self, transaction: Transaction, name: str, options: PackOptions, listener: Listener) -> None:
        self._transaction, self._name, self._options, self._listener = transaction, name, options, listener
        self._folder = transaction.root
        self._stem = name[: -len(".zip")]
        self._earlier = self._earlier_files()
        self.written: list[Path] = []

    def _listed_in(self, path: Path) -> dict[str, str]:
        try:
            return read_sums(path.read_bytes(), path.name)
        except (OSError, IntegrityError):
            return {}

    def _earlier_files(self) -> list[Path]:
        """The files of an earlier pack of this name. A zip that is not one is never overwritten."""
        listing = self._folder / (self._name + LIST_SUFFIX)
        volumes = [path for path in self._folder.iterdir() if split_name(path.name)[0] == self._name]
        taken = [*volumes, *self._folder.glob(glob.escape(f"{self._stem}.README.txt"))]
        if taken and not self._listed_in(listing):
            raise UsageError(
                f"{min(taken)} exists, and has no {listing.name} to show that it is part of a pack",
                hint="remove it, or give -o another name",
            )
        return [listing, listing.with_name(f"{listing.name}.sig"), *volumes]

    def _installer_name(self, installer: Content) -> str:
        """Plain install.pyz, unless that is taken by something that does not belong to this pack alone."""
        path = self._folder / INSTALLER
        if not path.exists() or disk.sha256_of(path) == installer.sha256:
            return INSTALLER
        owners = [each.name for each in self._folder.glob(f"*{LIST_SUFFIX}") if INSTALLER in self._listed_in(each)]
        return INSTALLER if owners == [self._name + LIST_SUFFIX] else f"{self._stem}.{INSTALLER}"

    def _volume_size(self, total: int) -> int | None:
        split = self._options.split
        if min(total, split or total) > filesystem.FAT32_LIMIT and filesystem.is_fat(self._folder):
            self._listener.note(Note("split", "the destination is FAT32, so the pack is split into 4 GB volumes"))
            split = filesystem.FAT32_LIMIT
        if split and total > split * limits.VOLUMES:
            raise UsageError(f"this would take more than {limits.VOLUMES} volumes", hint="give a larger --split")
        return split

    def _zip(self, contents: Sequence[Content], file: Any) -> None:
        if self._options.passphrase is None:
            archive, member = zipfile.ZipFile(file, "w"), zipfile.ZipInfo
        else:
            archive = aes().AESZipFile(file, "w", encryption=aes().WZ_AES)
            archive.setpassword(self._options.passphrase.encode(errors="surrogateescape"))
            member = aes().AESZipFile.zipinfo_cls
        with archive, self._listener.progress("Packing", sum(content.size for content in contents)) as advance:
            # The order in which install reads them.
            for content in sorted(
                contents, key=lambda each: (each.path not in (MANIFEST, SUMS), -each.size, each.path)
            ):
                info = member(f"{self._stem}/{content.path}", (2020, 1, 1, 0, 0, 0))
                info.create_system, info.external_attr, info.file_size = 3, 0o100644 << 16, content.size
                with archive.open(info, "w") as output:
                    content.copy_to(output.write, advance)

    def write(self, contents: Sequence[Content]) -> None:
        options, by_path = self._options, {content.path: content for content in contents}
        if options.key and SIGNATURE not in by_path:
            with by_path[SUMS].open() as sums:
                contents = [*contents, Content.of(SIGNATURE, signature.sign(sums.read(), options.key))]
        total = sum(content.size + _OVERHEAD_PER_MEMBER for content in contents)
        split = self._volume_size(total)
        disk.require_space((self._folder, total), hint="free some space, or write the pack to another disk")
        staging = self._transaction.scratch()
        with VolumeWriter(self._transaction.scratch(), split) as file:
            self._zip(contents, file)
        volumes = [volume_name(self._name, n + 1) for n in range(len(file.paths))] if split else [self._name]
        hashes = {}
        with self._listener.progress("Flushing", file.size) as advance:
            for name, path in zip(volumes, file.paths):
                with path.open("r+b") as volume:
                    disk.flush(volume)
                hashes[name] = disk.sha256_of(path.rename(staging / name), advance)
        installer = by_path.get(INSTALLER)
        beside = (
            [Content(self._installer_name(installer), installer.size, installer.sha256, installer.open)]
            if installer
            else []
        )
        words = readme.for_pack(
            self._name, volumes, beside[0].path if beside else None, bool(options.key), options.passphrase is not None
        )
        beside.append(Content.of(f"{self._stem}.README.txt", words))
        listing = write_sums({**hashes, **{content.path: content.sha256 for content in beside}})
        if options.key:
            beside.append(Content.of(f"{self._name}{LIST_SUFFIX}.sig", signature.sign(listing, options.key)))
        beside.append(Content.of(self._name + LIST_SUFFIX, listing))
        for content in beside:
            content.save_in(staging)
        for path in self._earlier:
            self._transaction.remove(path)
        for name in [*volumes, *(content.path for content in beside)]:
            self._transaction.place(staging / name, self._folder / name)
            self.written.append(self._folder / name)
        self._transaction.commit()


@contextmanager
def new_pack(path: Path, options: PackOptions, listener: Listener = SILENT) -> Iterator[PackWriter]:
    """Claim the pack's place. All that can be refused is refused here, before any long work."""
    if not path.name.lower().endswith(".zip") or portable(path.name) != path.name:
        raise UsageError(f"{path.name} is not a name for a pack", hint="end it in .zip, and leave out : * ? < > |")
    if options.passphrase == "":
        raise UsageError("the passphrase is empty", hint="leave it out to have a strong one generated")
    if options.passphrase and passphrase.is_weak(options.passphrase):
        advice = "this passphrase is weak, and AES zip does little to slow guessing; leave it out to get a strong one"
        listener.note(Note("passphrase", advice, warning=True))
    if options.key:
        text.read_text(options.key)
    with Transaction(path.parent, listener=listener) as transaction:
        yield PackWriter(transaction, path.name, options, listener)
    disk.flush_folders([path.parent])


def pack(bundle: Bundle, path: Path, options: PackOptions | None = None, listener: Listener = SILENT) -> list[Path]:
    """Write *bundle* as a pack, verifying each file on the way. Return the files written, flushed to the device."""
    if not bundle.pack and bundle.location.resolve() in path.resolve().parents:
        raise UsageError("a pack cannot be written into its own bundle", hint="give -o a path outside it")
    if bundle.pack and bundle.pack.encrypted and not (options and options.passphrase):
        listener.note(Note("encryption", "the new pack is not encrypted, unlike this one; --encrypt keeps it so", True))
    contents = contents_of(bundle)
    with new_pack(path, options or PackOptions(), listener) as writer:
        writer.write(contents)
    return writer.written
