"""What a zip holds, going by its directory. An archive that would be unsafe to unpack is refused here."""

from __future__ import annotations

import os
import stat
import struct
import zipfile
import zlib
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Iterator, Mapping, Sequence

from bundler.archive.names import escape_risk, links_that_leave
from bundler.archive.seekable import Seekable
from bundler.errors import IntegrityError
from bundler.system import limits, text

_LINK_BYTES = 4096

ZIP_ERRORS = (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError, EOFError, struct.error, zlib.error)


@dataclass(frozen=True)
class Member:
    name: str
    size: int
    crc: int
    mode: int
    offset: int
    stored_size: int
    deflated: bool

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode) and self.size <= _LINK_BYTES


class Tail(Seekable):
    """The end of a file, read once and kept, so that zipfile can seek about in the directory."""

    def __init__(self, source: IO[bytes], size: int) -> None:
        self._source = source
        self.size = self.position = self.start = size
        self.data = b""

    def read(self, size: int | None = -1) -> bytes:
        if self.position < self.start:
            if self.size - self.position > limits.ARCHIVE_DIRECTORY_BYTES:
                raise ValueError(f"its directory is larger than {text.size(limits.ARCHIVE_DIRECTORY_BYTES)}")
            self._source.seek(self.position)
            wanted = self.start - self.position
            front = self._source.read(wanted)
            if len(front) < wanted:
                raise EOFError("it is cut short")
            self.data, self.start = front + self.data, self.position
            if self.data.count(b"PK\x01\x02") > limits.ARCHIVE_MEMBERS:
                raise ValueError(f"it has more than {limits.ARCHIVE_MEMBERS} members")
        piece = self.data[self.position - self.start : self.end_of(size) - self.start]
        self.position += len(piece)
        return piece


@contextmanager
def refusing(name: str, *others: type[Exception]) -> Iterator[None]:
    faults: tuple[type[Exception], ...] = (*ZIP_ERRORS, *others)
    try:
        yield
    except faults as error:
        raise IntegrityError(
            f"{name} is not a safe zip archive", str(error), hint="ask its publisher for a sound one"
        ) from None


def read_members(tail: Tail, windows: bool) -> list[Member]:
    found = {}
    for info in zipfile.ZipFile(tail).infolist():
        name = info.orig_filename
        name = name[2:] if name.startswith("./") else name
        if not name or name.endswith("/"):
            continue
        if risk := escape_risk(name, windows=windows):
            raise ValueError(f"the member {name!r} would land outside the destination: {risk}")
        if info.flag_bits & 1 or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"the member {name!r} is encrypted, or compressed by something other than deflate")
        deflated = info.compress_type == zipfile.ZIP_DEFLATED
        mode = info.external_attr >> 16
        found[name] = Member(name, info.file_size, info.CRC, mode, info.header_offset, info.compress_size, deflated)
    if sum(member.size for member in found.values()) > limits.UNPACKED_BYTES:
        raise ValueError(f"it unpacks to more than {text.size(limits.UNPACKED_BYTES)}")
    folders = {name.rpartition("/")[0] for name in found}
    above = {folder[:end] for folder in folders for end, letter in enumerate(folder) if letter == "/"}
    if clash := (folders | above) & found.keys():
        raise ValueError(f"the member {min(clash)!r} is both a file or link and a folder")
    return sorted(found.values(), key=lambda member: member.offset)


def list_members(path: Path, name: str, *, links: bool = False) -> list[Member]:
    """The files in an archive, which is refused as unpacking would refuse it."""
    with path.open("rb") as source, refusing(name):
        members = read_members(Tail(source, path.stat().st_size), windows=False)
        if wanted := {member.offset: member.name for member in members if links and member.is_link}:
            with zipfile.ZipFile(source) as archive:
                infos = [info for info in archive.infolist() if info.header_offset in wanted]
                found = {wanted[info.header_offset]: os.fsdecode(archive.read(info)) for info in infos}
            require_links_inside(found, members)
        return members


def require_links_inside(links: Mapping[str, str], members: Sequence[Member]) -> None:
    top = top_folder(members) if links else ""
    inside = {name[len(top) :]: pointed_at for name, pointed_at in links.items()}
    for name in links_that_leave(inside):
        raise ValueError(f"the link {name!r} points outside the destination, to {inside[name]!r}")


def top_folder(members: Sequence[Member]) -> str:
    """The one folder that holds all of an archive's content, with its slash; or nothing. It is dropped at install."""
    tops = {"".join(member.name.partition("/")[:2]) for member in members}
    return top if len(tops) == 1 and (top := tops.pop()).endswith("/") and top != "lib/" else ""
