"""Writes a bundle as one stored zip64, or as volumes of it, with the installer and a checksum list beside them."""

from __future__ import annotations

import re
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator, Sequence

from bundler.archive.names import portable
from bundler.errors import UsageError
from bundler.events import SILENT, Listener, Note
from bundler.format.bundle import Bundle
from bundler.format.content import Content
from bundler.format.copying import whole_contents
from bundler.format.integrity import signature
from bundler.format.integrity.sums import write_sums
from bundler.format.manifest import MANIFEST, SIGNATURE, SUMS
from bundler.format.pack import filesystem, naming, passphrase
from bundler.format.pack.companions import companions, readme_name
from bundler.format.pack.reader import aes
from bundler.format.pack.volumes import VolumeWriter, too_many_volumes
from bundler.system import disk, limits, text
from bundler.system.transaction import Transaction

_NAMED_SIZES = {"fat32": filesystem.FAT32_LIMIT, "dvd": 4_690_000_000}
_SIZE = re.compile(r"(?P<number>[0-9]+(?:\.[0-9]+)?) *(?:(?P<unit>[kmgt])(?P<binary>i?))?b?")
_POWERS = {None: 0, "k": 1, "m": 2, "g": 3, "t": 4}
_OVERHEAD_PER_MEMBER = 1024
# Fixed, so that the same bundle gives the same zip on any host.
_MEMBER_DATE = (2020, 1, 1, 0, 0, 0)
_MADE_ON_UNIX = 3
_PLAIN_FILE = 0o100644 << 16


@dataclass(frozen=True)
class PackOptions:
    split: int | None = None  # the most bytes in one volume
    passphrase: str | None = None
    key: Path | None = None  # an SSH private key to sign with


def parse_size(words: str) -> int:
    """``4G`` is 4,000,000,000 bytes, so that it fits FAT32; ``4GiB`` is 2**32."""
    words = words.strip().lower()
    if words in _NAMED_SIZES:
        return _NAMED_SIZES[words]
    if match := _SIZE.fullmatch(words):
        base = 1024 if match["binary"] else 1000
        size = int(float(match["number"]) * base ** _POWERS[match["unit"]])
        if size:
            return size
    raise UsageError(f"{words!r} is not a size", hint="try 4G, 700M, 2GiB, fat32 or dvd")


class PackWriter:
    """Use :func:`new_pack`."""

    def __init__(self, transaction: Transaction, name: str, options: PackOptions, listener: Listener) -> None:
        self._transaction = transaction
        self._name = name
        self._options = options
        self._listener = listener
        self._folder = transaction.root
        self._earlier = _earlier_files(self._folder, name)
        self.written: list[Path] = []

    def write(self, contents: Sequence[Content]) -> None:
        contents = self._signed(contents)
        staging = self._transaction.scratch()
        volume_hashes = self._write_volumes(contents, staging)
        beside = self._files_beside(volume_hashes, contents)
        for content in beside:
            content.save_in(staging)

        for path in self._earlier:
            self._transaction.remove(path)
        names = [*volume_hashes, *(content.path for content in beside)]
        for top in dict.fromkeys(name.partition("/")[0] for name in names):
            self._transaction.place(staging / top, self._folder / top)
        self._transaction.commit()
        self.written = [self._folder / name for name in names]

    def _signed(self, contents: Sequence[Content]) -> Sequence[Content]:
        """A signature that the bundle has already stays; the packer's is then on the outer list alone."""
        by_path = {content.path: content for content in contents}
        if not self._options.key or SIGNATURE in by_path:
            return contents
        return [*contents, Content.of(SIGNATURE, signature.sign(by_path[SUMS].read(), self._options.key))]

    def _write_volumes(self, contents: Sequence[Content], staging: Path) -> dict[str, str]:
        """Return the hash of each volume, by its name, as read back from the device."""
        total = sum(content.size + _OVERHEAD_PER_MEMBER for content in contents)
        volume_size = self._volume_size(total)
        disk.require_space((self._folder, total), hint="free some space, or write the pack to another disk")
        with VolumeWriter(self._transaction.scratch(), volume_size) as output:
            self._zip(contents, output)

        names = naming.volume_names(self._name, len(output.paths)) if volume_size else [self._name]
        hashes = {}
        with self._listener.progress("Flushing", output.size) as advance:
            for name, path in zip(names, output.paths):
                with self._listener.working_on(name):
                    with path.open("r+b") as volume:
                        disk.flush(volume)
                    path.rename(staging / name)
                    hashes[name] = disk.sha256_of(staging / name, advance)
        return hashes

    def _volume_size(self, total: int) -> int | None:
        split = self._options.split
        largest_file = min(total, split) if split else total
        if largest_file > filesystem.FAT32_LIMIT and filesystem.is_fat(self._folder):
            self._listener.note(Note("split", "the destination is FAT32, so the pack is split into 4 GB volumes"))
            split = filesystem.FAT32_LIMIT
        if split and total > split * limits.VOLUMES:
            raise too_many_volumes()
        return split

    def _zip(self, contents: Sequence[Content], output: Any) -> None:
        if self._options.passphrase is None:
            archive = zipfile.ZipFile(output, "w")
            new_info = zipfile.ZipInfo
        else:
            archive = aes().AESZipFile(output, "w", encryption=aes().WZ_AES)
            archive.setpassword(passphrase.encode_new(self._options.passphrase))
            new_info = aes().AESZipFile.zipinfo_cls
        total = sum(content.size for content in contents)
        with archive, self._listener.progress("Packing", total) as advance:
            for content in sorted(contents, key=_order_of_reading):
                info = new_info(f"{naming.stem_of(self._name)}/{content.path}", _MEMBER_DATE)
                info.create_system = _MADE_ON_UNIX
                info.external_attr = _PLAIN_FILE
                info.file_size = content.size
                with self._listener.working_on(content.path), archive.open(info, "w") as member:
                    content.copy_to(member.write, advance)

    def _files_beside(self, volume_hashes: dict[str, str], contents: Sequence[Content]) -> list[Content]:
        """The checksum list comes last, so that it goes live last."""
        key = self._options.key
        encrypted = self._options.passphrase is not None
        pack_path = self._folder / self._name
        beside = companions(pack_path, list(volume_hashes), contents, signed=bool(key), encrypted=encrypted)
        listing = write_sums({**volume_hashes, **{content.path: content.sha256 for content in beside}})
        if key:
            beside.append(Content.of(self._name + naming.SIGNED_LIST_SUFFIX, signature.sign(listing, key)))
        beside.append(Content.of(self._name + naming.LIST_SUFFIX, listing))
        return beside


def _order_of_reading(content: Content) -> tuple[bool, int, str]:
    """Install reads the manifest and the checksum list first, and then the largest files."""
    return content.path not in (MANIFEST, SUMS), -content.size, content.path


def _earlier_files(folder: Path, name: str) -> list[Path]:
    """The files of an earlier pack of this name. A zip that is not one is never overwritten."""
    listing = folder / (name + naming.LIST_SUFFIX)
    listed = naming.listed_in(listing)
    volumes = [path for path in folder.iterdir() if naming.split_name(path.name)[0] == name]
    taken = [path for path in (*volumes, folder / readme_name(name)) if path.exists()]
    if taken and not listed:
        raise UsageError(
            f"{min(taken)} exists, and has no {listing.name} to show that it is part of a pack",
            hint="remove it, or give -o another name",
        )
    earlier = [listing, folder / (name + naming.SIGNED_LIST_SUFFIX), *volumes]
    for listed_name, sha256 in listed.items():
        path = folder / listed_name
        # The list lies on a stick, so it alone is no reason to delete a file.
        is_ours = listed_name.startswith(f"{naming.stem_of(name)}.") and path.resolve() == path
        if is_ours and path not in earlier and path.is_file() and disk.sha256_of(path) == sha256:
            earlier.append(path)
    return earlier


@contextmanager
def new_pack(path: Path, options: PackOptions, listener: Listener = SILENT) -> Iterator[PackWriter]:
    """Claim the pack's place. All that can be refused is refused here, before any long work."""
    if not naming.is_pack_name(path.name) or portable(path.name) != path.name:
        raise UsageError(f"{path.name} is not a name for a pack", hint="end it in .zip, and leave out : * ? < > |")
    if options.passphrase is not None:
        passphrase.encode_new(options.passphrase)  # to refuse a bad one before the long work
    if options.passphrase and passphrase.is_weak(options.passphrase):
        advice = "this passphrase is weak, and AES zip does little to slow guessing; leave it out to get a strong one"
        listener.note(Note("passphrase", advice, warning=True))
    if options.key:
        text.read_text(options.key)  # only to refuse one that cannot be read
    with Transaction(path.parent, listener=listener) as transaction:
        yield PackWriter(transaction, path.name, options, listener)
    disk.flush_folders([path.parent])


def pack(
    bundle: Bundle,
    path: Path,
    options: PackOptions | None = None,
    listener: Listener = SILENT,
    *,
    bases: Sequence[Bundle] = (),
) -> list[Path]:
    """Write *bundle* as a pack, verifying each file on the way. Return the files written, flushed to the device.

    With *bases*, the bundles that an update builds on, the pack holds the whole bundle that the update stands for.
    """
    options = options or PackOptions()
    sources = [bundle, *bases]
    for source in sources:
        if not source.pack and source.location.resolve() in path.resolve().parents:
            raise UsageError(f"a pack cannot be written into the bundle {source.location}", hint="give -o another path")
    if not options.passphrase and any(source.is_encrypted for source in sources):
        advice = "the new pack is not encrypted, unlike the one that it is made from; --encrypt keeps it so"
        listener.note(Note("encryption", advice, warning=True))
    contents = whole_contents(bundle, bases, listener, will_be_signed=bool(options.key))
    with new_pack(path, options, listener) as writer:
        writer.write(contents)
    return writer.written
