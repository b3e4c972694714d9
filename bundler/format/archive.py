"""Unpacks a zip (a wheel, libtorch, a source tree) in one pass, hashing the very bytes that it inflates.

Each byte is read from the medium once, and in order but for the directory at the end. So a slow stick is not read
twice, and nothing can change between the check and the use. What is unpacked is unverified until
:func:`unpack` returns, which is why it only ever writes to staging.
"""

from __future__ import annotations

import hashlib
import io
import os
import stat
import struct
import zipfile
import zlib
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any, Callable, Iterator, Mapping, Sequence

from bundler import limits, text
from bundler.disk import CHUNK
from bundler.errors import IntegrityError
from bundler.events import Advance, ignore_progress
from bundler.format.names import escape_risk, links_that_leave

_LOCAL_HEADER = struct.Struct("<4s22xHH")
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | getattr(os, "O_BINARY", 0)
# Small enough for input and output to stay in the CPU's cache between inflate, CRC and write.
_INFLATE_IN = 2**18
_INFLATE_OUT = 2**20
_LINK_BYTES = 4096

ZIP_ERRORS = (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError, EOFError, struct.error, zlib.error)


class AlteredError(IntegrityError):
    """The bytes read do not have the hash that was expected."""

    def __init__(self, name: str, expected: str, actual: str) -> None:
        super().__init__(
            f"{name} is altered",
            f"expected SHA-256 {expected}",
            f"found    SHA-256 {actual}",
            hint="`verify` lists every damaged file, with a code to have just those sent again",
        )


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


@dataclass(frozen=True)
class _Codec:
    inflater: Callable[[], Any]
    crc32: Callable[[Any, int], int]
    error: Any  # the class of its exceptions


_ZLIB = _Codec(partial(zlib.decompressobj, -zlib.MAX_WBITS), zlib.crc32, zlib.error)


@lru_cache(maxsize=None)
def _codec() -> _Codec:
    """An install is bound by inflate, at which isal is twice as fast as zlib."""
    try:
        from isal import igzip_lib, isal_zlib
    except ImportError:
        return _ZLIB
    return _Codec(igzip_lib.IgzipDecompressor, isal_zlib.crc32, isal_zlib.error)


class Tail(io.RawIOBase):
    """The end of a file, read once and kept, so that zipfile can seek about in the directory."""

    def __init__(self, source: IO[bytes], size: int) -> None:
        self._source = source
        self._size = self._position = self.start = size
        self.data = b""

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        if self._position < self.start:
            if self._size - self._position > limits.ARCHIVE_DIRECTORY_BYTES:
                raise ValueError(f"its directory is larger than {text.size(limits.ARCHIVE_DIRECTORY_BYTES)}")
            self._source.seek(self._position)
            wanted = self.start - self._position
            front = self._source.read(wanted)
            if len(front) < wanted:
                raise EOFError("it is cut short")
            self.data, self.start = front + self.data, self._position
            if self.data.count(b"PK\x01\x02") > limits.ARCHIVE_MEMBERS:
                raise ValueError(f"it has more than {limits.ARCHIVE_MEMBERS} members")
        begin = self._position - self.start
        piece = self.data[begin:] if size is None or size < 0 else self.data[begin : begin + size]
        self._position += len(piece)
        return piece


@contextmanager
def _refusing(name: str) -> Iterator[None]:
    try:
        yield
    except (*ZIP_ERRORS, _codec().error) as error:
        raise IntegrityError(
            f"{name} is not a safe zip archive", str(error), hint="ask its publisher for a sound one"
        ) from None


def _members(tail: Tail, windows: bool) -> list[Member]:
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
    """The files in an archive, which is refused as :func:`unpack` would refuse it."""
    with path.open("rb") as source, _refusing(name):
        members = _members(Tail(source, path.stat().st_size), windows=False)
        if wanted := {member.offset: member.name for member in members if links and member.is_link}:
            with zipfile.ZipFile(source) as archive:
                infos = [info for info in archive.infolist() if info.header_offset in wanted]
                found = {wanted[info.header_offset]: os.fsdecode(archive.read(info)) for info in infos}
            _require_links_inside(found, members)
        return members


class _Stream:
    """A file from its start, hashed as it goes by. Its end comes from the tail that was already read."""

    def __init__(self, source: IO[bytes], tail: Tail, advance: Advance) -> None:
        source.seek(0)
        self._source, self._advance = source, advance
        self._unread, self._tail = tail.start, tail.data
        self._buffer = memoryview(b"")
        self._sha256 = hashlib.sha256()
        self.position = 0

    def _fill(self) -> bool:
        if self._unread:
            chunk = self._source.read(min(CHUNK, self._unread))
            self._unread -= len(chunk)
        else:
            chunk, self._tail = self._tail, b""
        self._sha256.update(chunk)
        self._buffer = memoryview(chunk)
        self._advance(len(chunk))
        return bool(chunk)

    def pieces(self, count: int) -> Iterator[memoryview]:
        if count < 0:
            raise ValueError("its members overlap")
        while count:
            if not (self._buffer or self._fill()):
                raise EOFError("it is cut short")
            piece = self._buffer[: min(count, _INFLATE_IN)]
            self._buffer = self._buffer[len(piece) :]
            self.position += len(piece)
            count -= len(piece)
            yield piece

    def take(self, count: int) -> bytes:
        return b"".join(self.pieces(count))

    def finish(self) -> str:
        while self._fill():
            pass
        return self._sha256.hexdigest()


def _content(stream: _Stream, member: Member) -> Iterator[bytes | memoryview]:
    for _ in stream.pieces(member.offset - stream.position):
        pass
    magic, name_length, extra_length = _LOCAL_HEADER.unpack(stream.take(_LOCAL_HEADER.size))
    if magic != b"PK\x03\x04":
        raise ValueError(f"the member {member.name!r} has no header")
    stream.take(name_length + extra_length)
    pieces = stream.pieces(member.stored_size)
    crc32, crc, size = _codec().crc32, 0, 0
    for piece in _inflate(pieces) if member.deflated else pieces:
        size += len(piece)
        if size > member.size:
            break
        crc = crc32(piece, crc)
        yield piece
    if (size, crc) != (member.size, member.crc):
        raise ValueError(f"the member {member.name!r} does not have its stated size and CRC")


def _inflate(pieces: Iterator[memoryview]) -> Iterator[bytes | memoryview]:
    inflater = _codec().inflater()
    for piece in pieces:
        pending, more = piece, True
        while more and not inflater.eof:
            output = inflater.decompress(pending, _INFLATE_OUT)
            yield output
            pending = getattr(inflater, "unconsumed_tail", memoryview(b""))  # isal keeps it for itself
            more = bool(pending) or len(output) == _INFLATE_OUT


def _write(stream: _Stream, members: Sequence[Member], folder: Path, links: bool) -> None:
    made: set[str] = set()
    waiting = {}
    prefix = os.path.join(folder, "")
    for member in members:
        path = prefix + member.name.replace("/", os.sep)
        parent = path.rpartition(os.sep)[0]
        if parent not in made:
            os.makedirs(parent, exist_ok=True)
            made.add(parent)
        if links and member.is_link:
            waiting[member.name] = os.fsdecode(b"".join(_content(stream, member)))
            continue
        descriptor = os.open(path, _CREATE, 0o777 if member.mode & 0o111 and not member.is_link else 0o666)
        try:
            for piece in _content(stream, member):
                while piece:
                    piece = piece[os.write(descriptor, piece) :]
        finally:
            os.close(descriptor)
    _require_links_inside(waiting, members)
    # Links come last, in folders that exist already, so that nothing is ever written through one.
    for name, pointed_at in waiting.items():
        if os.name == "nt":
            (folder / name).write_text(pointed_at, encoding="utf-8")  # as git does where links need a privilege
        else:
            os.symlink(pointed_at, folder / name)


def _require_links_inside(links: Mapping[str, str], members: Sequence[Member]) -> None:
    top = top_folder(members) if links else ""
    inside = {name[len(top) :]: pointed_at for name, pointed_at in links.items()}
    for name in links_that_leave(inside):
        raise ValueError(f"the link {name!r} points outside the destination, to {inside[name]!r}")


def top_folder(members: Sequence[Member]) -> str:
    """The one folder that holds all of an archive's content, with its slash; or nothing. It is dropped at install."""
    tops = {"".join(member.name.partition("/")[:2]) for member in members}
    return top if len(tops) == 1 and (top := tops.pop()).endswith("/") and top != "lib/" else ""


def unpack(
    source: IO[bytes],
    name: str,
    size: int,
    sha256: str,
    folder: Path | None,
    *,
    links: bool = False,
    advance: Advance = ignore_progress,
) -> list[Member]:
    """Unpack *source* into the empty *folder* and return its members. With no folder, only test every member."""
    tail, stream, fault = Tail(source, size), None, None
    try:
        with _refusing(name):
            members = _members(tail, windows=os.name == "nt" and folder is not None)
            stream = _Stream(source, tail, advance)
            if folder:
                _write(stream, members, folder.resolve(), links)
            else:
                for member in members:
                    for _ in _content(stream, member):
                        pass
    except IntegrityError as error:
        fault = error
    # Damage on the way looks like a malformed archive too, and is much the likelier cause.
    actual = (stream or _Stream(source, tail, advance)).finish()
    if actual != sha256:
        raise AlteredError(name, sha256, actual)
    if fault:
        raise fault
    return members
