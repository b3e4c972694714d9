"""Stamps: the size and checksums that the receipt records of each file, and the tests of a file against them."""

from __future__ import annotations

import hashlib
import io
import os
import stat
import zlib
from pathlib import Path
from typing import IO, Iterable, Iterator, Mapping, NamedTuple

from installer.records import RecordEntry

from bundler.events import Advance, ignore_progress
from bundler.python_env.distributions import recorded_sha256
from bundler.system import disk

BYTECODE_FOLDER = "__pycache__"
_UNKNOWN = "-"


class Stamp(NamedTuple):
    """A file's size, and whichever checksums were known without reading it again. A link's content is its text."""

    size: int
    crc: int | None = None
    sha256: str | None = None

    def __str__(self) -> str:
        return f"{self.size} {_UNKNOWN if self.crc is None else self.crc} {self.sha256 or ''}".rstrip()

    @classmethod
    def of(cls, content: bytes) -> Stamp:
        return cls(len(content), sha256=hashlib.sha256(content).hexdigest())

    @classmethod
    def parse(cls, written: str) -> Stamp:
        size, crc, *sha256 = written.split()
        return cls(int(size), None if crc == _UNKNOWN else int(crc), "".join(sha256) or None)


def record_stamps(entries: Iterable[RecordEntry], crcs: Mapping[str, int]) -> dict[str, Stamp]:
    """The stamps of the files whose size and hash a wheel's RECORD states."""
    stamps = {}
    for entry in entries:
        if entry.size is not None and (sha256 := recorded_sha256(entry)):
            stamps[entry.path] = Stamp(entry.size, crcs.get(entry.path), sha256)
    return stamps


def _open(path: str | Path) -> IO[bytes]:
    return io.BytesIO(os.fsencode(os.readlink(path))) if os.path.islink(path) else open(path, "rb", buffering=0)


def stamp_file(path: str | Path, advance: Advance = ignore_progress) -> Stamp:
    with _open(path) as file:
        sha256, size = disk.digest(file, advance=advance)
    return Stamp(size, sha256=sha256)


def crc_of(path: str | Path, advance: Advance = ignore_progress) -> int:
    crc = 0
    with _open(path) as file:
        while chunk := file.read(disk.CHUNK):
            crc = zlib.crc32(chunk, crc)
            advance(len(chunk))
    return crc


def stamp_tree(folder: Path) -> dict[str, Stamp]:
    """Read every file and link below *folder*. The keys are paths from there, with forward slashes."""
    start = len(os.path.join(folder, ""))
    return {path[start:].replace(os.sep, "/"): stamp_file(path) for path in disk.files_under(str(folder))}


def has_size(path: str | Path, stamp: Stamp) -> bool:
    """Finds a file that is gone or cut short."""
    try:
        status = os.lstat(path)
    except OSError:
        return False
    return stat.S_ISLNK(status.st_mode) or (stat.S_ISREG(status.st_mode) and status.st_size == stamp.size)


def has_content(path: str | Path, stamp: Stamp, advance: Advance = ignore_progress) -> bool:
    """The thorough test, by the strongest checksum that the stamp has."""
    if not has_size(path, stamp):
        return False
    if stamp.sha256:
        return stamp_file(path, advance).sha256 == stamp.sha256
    return crc_of(path, advance) == stamp.crc


def seems_intact(path: str, stamp: Stamp, installed_at: int) -> bool:
    """Go by its size, and read it only if it was written after the time *installed_at*."""
    if not has_size(path, stamp):
        return False
    if os.lstat(path).st_mtime_ns <= installed_at:
        return True
    # The CRC is the wheel's own, and its SHA-256 only RECORD's word.
    return has_content(path, stamp) if stamp.crc is None else crc_of(path) == stamp.crc


def touched_at(path: str | Path) -> int:
    """When a file was last written or moved, in nanoseconds. For one that is gone, when its folder last changed."""
    while not os.path.lexists(path):
        path = os.path.dirname(path)
    status = os.lstat(path)
    return max(status.st_mtime_ns, status.st_ctime_ns)


def is_bytecode(path: str) -> bool:
    return f"{os.sep}{BYTECODE_FOLDER}{os.sep}" in path


def source_of(path: str) -> str:
    """The module that this bytecode was compiled from. Any other path is its own source."""
    folder, is_cached, name = path.rpartition(f"{os.sep}{BYTECODE_FOLDER}{os.sep}")
    return os.path.join(folder, f"{name.partition('.')[0]}.py") if is_cached else path


def bytecode_of(paths: Iterable[str]) -> Iterator[str]:
    """What Python has compiled from those of these files that are modules."""
    modules = {path[: -len(".py")] for path in paths if path.endswith(".py")}
    for folder in sorted({os.path.dirname(module) for module in modules}):
        for bytecode in Path(folder, BYTECODE_FOLDER).glob("*.pyc"):
            if os.path.join(folder, bytecode.name.partition(".")[0]) in modules:
                yield str(bytecode)
