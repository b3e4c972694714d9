"""Lists a zip's members from its directory, and refuses an archive that would be unsafe to unpack."""

from __future__ import annotations

import os
import stat
import struct
import zipfile
import zlib
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Collection, Iterator, Mapping, Sequence

from bundler.archive.names import escape_risk, folders_of, links_that_leave
from bundler.archive.seekable import Seekable
from bundler.errors import IntegrityError
from bundler.system import limits, text

ZIP_ERRORS = (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError, EOFError, struct.error, zlib.error)
# Before each member's bytes: a signature, and the lengths of the name and the extra field that come next.
LOCAL_HEADER = struct.Struct("<4s22xHH")
_DIRECTORY_ENTRY = b"PK\x01\x02"
_ENCRYPTED_FLAG = 1
_LONGEST_LINK = 4096


@dataclass(frozen=True)
class Member:
    name: str
    size: int
    crc: int
    mode: int
    offset: int
    stored_size: int
    deflated: bool

    @classmethod
    def of(cls, info: zipfile.ZipInfo, name: str) -> Member:
        return cls(
            name=name,
            size=info.file_size,
            crc=info.CRC,
            mode=info.external_attr >> 16,
            offset=info.header_offset,
            stored_size=info.compress_size,
            deflated=info.compress_type == zipfile.ZIP_DEFLATED,
        )

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode) and self.size <= _LONGEST_LINK


class Tail(Seekable):
    """The end of a file, read once and kept, so that zipfile can seek about in the directory."""

    def __init__(self, source: IO[bytes], size: int) -> None:
        self._source = source
        self.size = self.position = self.start = size
        self.data = b""

    def read(self, size: int | None = -1) -> bytes:
        if self.position < self.start:
            self._extend_back_to(self.position)
        piece = self.data[self.position - self.start : self.end_of(size) - self.start]
        self.position += len(piece)
        return piece

    def _extend_back_to(self, start: int) -> None:
        if self.size - start > limits.ARCHIVE_DIRECTORY_BYTES:
            raise ValueError(f"its directory is larger than {text.size(limits.ARCHIVE_DIRECTORY_BYTES)}")
        self._source.seek(start)
        front = self._source.read(self.start - start)
        if len(front) < self.start - start:
            raise EOFError("it is cut short")
        self.data = front + self.data
        self.start = start
        # Counted before zipfile makes an object of each.
        if self.data.count(_DIRECTORY_ENTRY) > limits.ARCHIVE_MEMBERS:
            raise ValueError(f"it has more than {limits.ARCHIVE_MEMBERS} members")


@contextmanager
def refusing(name: str, *other_faults: type[Exception]) -> Iterator[None]:
    faults: tuple[type[Exception], ...] = (*ZIP_ERRORS, *other_faults)
    try:
        yield
    except faults as error:
        raise IntegrityError(
            f"{name} is not a safe zip archive", str(error), hint="ask its publisher for a sound one"
        ) from error


def is_encrypted(info: zipfile.ZipInfo) -> bool:
    return bool(info.flag_bits & _ENCRYPTED_FLAG)


def can_decode(info: zipfile.ZipInfo) -> bool:
    """Only deflate, since a target's Python may well have been built without bzip2 or LZMA."""
    return not is_encrypted(info) and info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def read_members(tail: Tail, windows: bool) -> list[Member]:
    """The files to unpack, in the order in which they lie. Of two with one name, the later counts."""
    members = {}
    for info in zipfile.ZipFile(tail).infolist():
        name = info.orig_filename
        if name.startswith("./"):
            name = name[len("./") :]
        if not name or name.endswith("/"):
            continue
        if risk := escape_risk(name, windows=windows):
            raise ValueError(f"the member {name!r} would land outside the destination: {risk}")
        if not can_decode(info):
            raise ValueError(f"the member {name!r} is encrypted, or compressed by something other than deflate")
        members[name] = Member.of(info, name)
    require_bounded_size(members.values())
    if clashes := folders_of(members) & members.keys():
        raise ValueError(f"the member {min(clashes)!r} is both a file or link and a folder")
    return sorted(members.values(), key=lambda member: member.offset)


def require_bounded_size(members: Collection[Member]) -> None:
    if sum(member.size for member in members) > limits.UNPACKED_BYTES:
        raise ValueError(f"it unpacks to more than {text.size(limits.UNPACKED_BYTES)}")


def list_members(path: Path, name: str, *, links: bool = False) -> list[Member]:
    """The files in an archive, which is refused as unpacking would refuse it."""
    with path.open("rb") as source, refusing(name):
        members = read_members(Tail(source, path.stat().st_size), windows=False)
        if links:
            require_links_inside(_read_links(source, members), members)
        return members


def _read_links(source: IO[bytes], members: Sequence[Member]) -> dict[str, str]:
    """Where each link points."""
    names_by_offset = {member.offset: member.name for member in members if member.is_link}
    if not names_by_offset:
        return {}
    with zipfile.ZipFile(source) as archive:
        return {
            names_by_offset[info.header_offset]: os.fsdecode(archive.read(info))
            for info in archive.infolist()
            if info.header_offset in names_by_offset
        }


def require_links_inside(links: Mapping[str, str], members: Sequence[Member]) -> None:
    if not links:
        return
    top = top_folder(members)
    below_top = {name[len(top) :]: pointed_at for name, pointed_at in links.items()}
    for name in links_that_leave(below_top):
        raise ValueError(f"the link {name!r} points outside the destination, to {below_top[name]!r}")


def top_folder(members: Sequence[Member]) -> str:
    """The one folder that holds all of an archive's content, with its slash; or nothing. It is dropped at install."""
    if not members or "/" not in members[0].name:
        return ""
    top = members[0].name.partition("/")[0] + "/"
    # A lone lib/ is the content itself, and no wrapping.
    if top != "lib/" and all(member.name.startswith(top) for member in members):
        return top
    return ""
