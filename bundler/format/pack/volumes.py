"""Writes, reads and hashes one long file that is kept as NAME.zip, or as NAME.zip.001, .002, ..."""

from __future__ import annotations

import bisect
import hashlib
import itertools
import zipfile
from pathlib import Path
from typing import IO, TYPE_CHECKING, Sequence, cast

from bundler.archive.members import Tail
from bundler.archive.seekable import Seekable
from bundler.errors import UsageError
from bundler.system import disk, limits

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


def too_many_volumes() -> UsageError:
    return UsageError(f"this would take more than {limits.VOLUMES} volumes", hint="give a larger --split")


class _VolumeFile(Seekable):
    """A file made of volumes, of which one at a time is open."""

    _open: tuple[Path, IO[bytes]] | None = None

    def _volume(self, path: Path, mode: str) -> IO[bytes]:
        if not (self._open and self._open[0] == path):
            self._close_volume()
            self._open = path, path.open(mode, buffering=0)
        return self._open[1]

    def _close_volume(self) -> None:
        if self._open:
            self._open[1].close()
            self._open = None

    def close(self) -> None:
        self._close_volume()
        super().close()


class VolumeWriter(_VolumeFile):
    """A writable file that spills into a new volume in *folder* every *limit* bytes."""

    def __init__(self, folder: Path, limit: int | None) -> None:
        self._folder = folder
        self._limit = limit or 2**63
        self.paths: list[Path] = []

    def writable(self) -> bool:
        return True

    def write(self, data: ReadableBuffer) -> int:
        rest = memoryview(data)
        while rest:
            index, offset = divmod(self.position, self._limit)
            if index >= limits.VOLUMES:
                raise too_many_volumes()
            if index == len(self.paths):
                (self._folder / str(index)).write_bytes(b"")  # first, since zipfile writes on after a failure
                self.paths.append(self._folder / str(index))
            file = self._volume(self.paths[index], "r+b")
            file.seek(offset)
            written = file.write(rest[: self._limit - offset])
            rest = rest[written:]
            self.position += written
        self.size = max(self.size, self.position)
        return len(memoryview(data))


class Volumes:
    """The volumes of a pack, in order, read where they lie."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = list(paths)
        self.starts = [0, *itertools.accumulate(path.stat().st_size for path in paths)]
        self.size = self.starts[-1]
        self.hasher: VolumeHasher | None = None

    def window(self, start: int = 0, size: int | None = None) -> Window:
        return Window(self, start, self.size - start if size is None else size)

    def directory(self) -> list[zipfile.ZipInfo]:
        """The members of the zip that they make up. Raises one of ZIP_ERRORS if they make up none."""
        with self.window() as whole:
            return zipfile.ZipFile(Tail(cast(IO[bytes], whole), whole.size)).infolist()


class Window(_VolumeFile):
    """A stretch of the volumes as a file of its own. Each thread takes its own."""

    def __init__(self, volumes: Volumes, start: int, size: int) -> None:
        self._volumes = volumes
        self._start = start
        self.size = max(0, min(size, volumes.size - start))

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        end = self.end_of(size)
        starts = self._volumes.starts
        pieces = []
        while self.position < end:
            offset_in_pack = self._start + self.position
            index = bisect.bisect_right(starts, offset_in_pack) - 1
            offset_in_volume = offset_in_pack - starts[index]
            left_in_volume = starts[index + 1] - offset_in_pack
            file = self._volume(self._volumes.paths[index], "rb")
            file.seek(offset_in_volume)
            piece = file.read(min(end - self.position, left_in_volume))
            if not piece:
                break
            if self._volumes.hasher:
                self._volumes.hasher.update(index, offset_in_volume, piece)
            pieces.append(piece)
            self.position += len(piece)
        return b"".join(pieces)


class VolumeHasher:
    """Hashes the volumes from the reads that one thread makes anyway, so that checking both costs one pass."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._hashes = [hashlib.sha256() for _ in paths]
        self._seen = [0] * len(paths)

    def update(self, index: int, offset: int, data: bytes) -> None:
        if offset >= self._seen[index]:
            self._catch_up(index, offset)
            self._hashes[index].update(data)
            self._seen[index] += len(data)

    def _catch_up(self, index: int, end: int) -> None:
        if self._seen[index] < end:
            with self._paths[index].open("rb", buffering=0) as file:
                file.seek(self._seen[index])
                while chunk := file.read(min(disk.CHUNK, end - self._seen[index])):
                    self._hashes[index].update(chunk)
                    self._seen[index] += len(chunk)

    def finish(self) -> list[str]:
        for index, path in enumerate(self._paths):
            self._catch_up(index, path.stat().st_size)
        return [sha256.hexdigest() for sha256 in self._hashes]
