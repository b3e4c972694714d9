"""Unpacks a zip (a wheel, libtorch, a source tree) in one pass, hashing the very bytes that it inflates.

Each byte is read from the medium once, and in order but for the directory at the end. So a slow stick is not read
twice, and nothing can change between the check and the use. What is unpacked is unverified until
:func:`unpack` returns, which is why it only ever writes to staging.
"""

from __future__ import annotations

import hashlib
import os
import zipfile
import zlib
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any, Callable, Iterable, Iterator, Sequence

from bundler.archive.members import (
    LOCAL_HEADER,
    Member,
    Tail,
    can_decode,
    read_members,
    refusing,
    require_bounded_size,
    require_links_inside,
)
from bundler.errors import IntegrityError
from bundler.events import Advance, ignore_progress
from bundler.system import threads
from bundler.system.disk import CHUNK

_CREATE = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | getattr(os, "O_BINARY", 0)
# Small enough for input and output to stay in the CPU's cache between inflate, CRC and write.
_INFLATE_IN = 2**18
_INFLATE_OUT = 2**20
# Members below this go to a lane in batches of about this size, since each hand-over costs a switch of threads.
_BATCH = 2**20

# May fill the empty file at a path with a large member's content in some quicker way, and says whether it has.
# Whoever gives one answers for those bytes.
Shortcut = Callable[[Member, str], bool]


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


class _Stream:
    """A file from its start, hashed as it goes by. Its end comes from the tail that was already read."""

    def __init__(self, source: IO[bytes], tail: Tail, hashing: threads.Lane, advance: Advance) -> None:
        source.seek(0)
        self._source = source
        self._hashing = hashing
        self._advance = advance
        self._unread = tail.start
        self._tail = tail.data
        self._buffer = memoryview(b"")
        self._sha256 = hashlib.sha256()
        self.position = 0

    def _fill(self) -> bool:
        if self._unread:
            chunk = self._source.read(min(CHUNK, self._unread))
            self._unread -= len(chunk)
        else:
            chunk, self._tail = self._tail, b""
        self._hashing.do(self._sha256.update, chunk)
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
        self._hashing.wait()
        return self._sha256.hexdigest()


def _stored(stream: _Stream, member: Member) -> Iterator[memoryview]:
    """The member's bytes as they lie in the archive."""
    for _ in stream.pieces(member.offset - stream.position):
        pass
    magic, name_length, extra_length = LOCAL_HEADER.unpack(stream.take(LOCAL_HEADER.size))
    if magic != b"PK\x03\x04":
        raise ValueError(f"the member {member.name!r} has no header")
    stream.take(name_length + extra_length)
    return stream.pieces(member.stored_size)


def _content(member: Member, stored: Iterable[memoryview]) -> Iterator[bytes | memoryview]:
    crc32 = _codec().crc32
    crc = size = 0
    for piece in _inflate(stored) if member.deflated else stored:
        size += len(piece)
        if size > member.size:
            break
        crc = crc32(piece, crc)
        yield piece
    if (size, crc) != (member.size, member.crc):
        raise ValueError(f"the member {member.name!r} does not have its stated size and CRC")


def _inflate(pieces: Iterable[memoryview]) -> Iterator[bytes | memoryview]:
    inflater = _codec().inflater()
    for piece in pieces:
        pending = piece
        while not inflater.eof:
            output = inflater.decompress(pending, _INFLATE_OUT)
            yield output
            pending = getattr(inflater, "unconsumed_tail", memoryview(b""))  # isal keeps it for itself
            if not pending and len(output) < _INFLATE_OUT:
                break


def _write(descriptor: int, piece: bytes | memoryview) -> None:
    while piece:
        piece = piece[os.write(descriptor, piece) :]


class _Tree:
    """Writes members below *folder*. With *spread*, the calling thread is left only the large ones to inflate."""

    def __init__(self, folder: Path, spread: bool, shortcut: Shortcut | None) -> None:
        self._shortcut = shortcut
        self._prefix = os.path.join(folder, "")
        self._spread = spread
        self._folders: set[str] = set()

    def _place(self, name: str) -> str:
        path = self._prefix + name.replace("/", os.sep)
        parent = path.rpartition(os.sep)[0]
        if parent not in self._folders:
            os.makedirs(parent, exist_ok=True)
            self._folders.add(parent)
        return path

    def _create(self, member: Member) -> int:
        is_executable = member.mode & 0o111 and not member.is_link
        return os.open(self._place(member.name), _CREATE, 0o777 if is_executable else 0o666)

    def _write_small(self, batch: Sequence[tuple[Member, list[memoryview]]]) -> None:
        for member, stored in batch:
            descriptor = self._create(member)
            try:
                for piece in _content(member, stored):
                    _write(descriptor, piece)
            finally:
                os.close(descriptor)

    def _write_large(self, member: Member, stored: Iterable[memoryview]) -> None:
        if self._shortcut:
            os.close(self._create(member))
            if self._shortcut(member, self._place(member.name)):
                return
        descriptor = self._create(member)
        try:
            with threads.Lane(self._spread) as writing:
                for piece in _content(member, stored):
                    writing.do(_write, descriptor, piece)
        finally:
            os.close(descriptor)

    def write(self, stream: _Stream, members: Sequence[Member], links: bool) -> None:
        link_targets = {}
        batch: list[tuple[Member, list[memoryview]]] = []
        with threads.Lane(self._spread) as small:
            for member in members:
                stored = _stored(stream, member)
                if links and member.is_link:
                    link_targets[member.name] = os.fsdecode(b"".join(_content(member, stored)))
                    continue
                large = max(member.size, member.stored_size) >= _BATCH
                if batch and (large or member.offset - batch[0][0].offset >= _BATCH):
                    small.do(self._write_small, batch)
                    batch = []
                if large:
                    self._write_large(member, stored)
                else:
                    batch.append((member, list(stored)))
            small.do(self._write_small, batch)
        require_links_inside(link_targets, members)
        self._write_links(link_targets)

    def _write_links(self, link_targets: dict[str, str]) -> None:
        """Links come last, after every folder, so that nothing is ever written through one."""
        targets_by_path = {self._place(name): pointed_at for name, pointed_at in link_targets.items()}
        for path, pointed_at in targets_by_path.items():
            if os.name == "nt":
                Path(path).write_text(pointed_at, encoding="utf-8")  # as git does where links need a privilege
            else:
                os.symlink(pointed_at, path)


def unpack(
    source: IO[bytes],
    name: str,
    size: int,
    sha256: str,
    folder: Path,
    *,
    links: bool = False,
    spread: bool = False,
    shortcut: Shortcut | None = None,
    advance: Advance = ignore_progress,
) -> list[Member]:
    """Unpack *source* into the empty *folder* and return its members.

    *spread* moves hashing, writing and the small members to threads of their own, which pays if a core is idle.
    """
    tail = Tail(source, size)
    stream = fault = None
    with threads.Lane(spread) as hashing:
        try:
            with refusing(name, _codec().error):
                members = read_members(tail, windows=os.name == "nt")
                stream = _Stream(source, tail, hashing, advance)
                _Tree(folder.resolve(), spread, shortcut).write(stream, members, links)
        except IntegrityError as error:
            fault = error
        # Damage on the way looks like a malformed archive too, and is much the likelier cause.
        actual = (stream or _Stream(source, tail, hashing, advance)).finish()
    if actual != sha256:
        raise AlteredError(name, sha256, actual)
    if fault:
        raise fault
    return members


def sha256_if_like(member: Member, path: str) -> str | None:
    """The SHA-256 of the file at *path*, if it has the member's size and CRC. Those alone are easily forged."""
    sha256 = hashlib.sha256()
    crc = size = 0
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(CHUNK):
            sha256.update(chunk)
            crc = _codec().crc32(chunk, crc)
            size += len(chunk)
    return sha256.hexdigest() if (size, crc) == (member.size, member.crc) else None


def require_sound(source: IO[bytes], name: str, size: int) -> None:
    """Refuse a zip that is cut short or fails its own CRCs, for when no hash of it is known.

    It may be one that is only carried, so its names are not judged, and a member that we cannot decode is passed over.
    """
    tail = Tail(source, size)
    with threads.Lane(threaded=True) as hashing, refusing(name, _codec().error):
        infos = sorted(zipfile.ZipFile(tail).infolist(), key=lambda info: info.header_offset)
        members = [Member.of(info, info.filename) for info in infos if can_decode(info)]
        require_bounded_size(members)
        stream = _Stream(source, tail, hashing, ignore_progress)
        for member in members:
            for _ in _content(member, _stored(stream, member)):
                pass
