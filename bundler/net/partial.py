"""A download under way, kept on disk so that it can go on after a failure, Ctrl-C or a kill.

The file is cut into blocks that connections fill side by side. A second file holds a header and then, for each block,
how many of its bytes have arrived. Data is always written before the count that claims it.
"""

from __future__ import annotations

import hashlib
import json
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from bundler.events import Advance
from bundler.system import disk

_HEADER = 1024
_COUNT = struct.Struct("<Q")
_ONE_BLOCK = 2**62


class Partial:
    def __init__(self, path: Path, advance: Advance, copy: IO[bytes] | None = None) -> None:
        """*copy* is given each byte as it is hashed, so that the disk takes the bundle while the rest downloads."""
        self.path, self._copy = path, copy
        self._state = path.with_suffix(".state")
        self._advance = advance
        self._hashing = threading.Lock()
        self._sha256, self._hashed = hashlib.sha256(), 0
        self.size: int | None = None
        self.validator: str | None = None
        self.block = _ONE_BLOCK
        self.counts = [0]
        with suppress(OSError, ValueError, TypeError, struct.error):
            state = self._state.read_bytes()
            size, validator, block = json.loads(state[:_HEADER])
            counts = [count for (count,) in _COUNT.iter_unpack(state[_HEADER:])]
            reach = max(index * block + count if count else 0 for index, count in enumerate(counts))
            if len(counts) == _blocks(size, block) and max(counts) <= block and reach <= path.stat().st_size:
                self.size, self.validator, self.block, self.counts = size, validator, block, counts
        advance(self.arrived)

    @property
    def arrived(self) -> int:
        return sum(self.counts)

    def restart(self, size: int | None, validator: str | None, block: int | None = None) -> None:
        self.discard()
        self.size, self.block = size, block or _ONE_BLOCK
        self.counts = [0] * _blocks(size, self.block)
        self.path.touch()
        self._state.write_bytes(bytes(_HEADER + _COUNT.size * len(self.counts)))
        self.set_validator(validator)

    def set_validator(self, validator: str | None) -> None:
        self.validator = validator
        with self._state.open("r+b") as state:
            state.write(json.dumps([self.size, validator, self.block]).encode()[:_HEADER].ljust(_HEADER))

    def discard(self) -> None:
        self._advance(-self.arrived)
        self.counts = [0]
        self._sha256, self._hashed = hashlib.sha256(), 0
        self._state.unlink(missing_ok=True)
        self.path.unlink(missing_ok=True)
        if self._copy:
            self._copy.truncate(self._copy.seek(0))

    def _hash(self, chunk: bytes) -> None:
        self._sha256.update(chunk)
        self._hashed += len(chunk)
        if self._copy:
            disk.write_through(self._copy, chunk)

    def missing(self, index: int) -> tuple[int, int]:
        """The stretch of a block that has yet to arrive."""
        return index * self.block + self.counts[index], min(
            (index + 1) * self.block, _ONE_BLOCK if self.size is None else self.size
        )

    @contextmanager
    def filling(self, index: int) -> Iterator[Callable[[bytes], None]]:
        """Yield a function that adds bytes to a block."""
        with self.path.open("r+b") as data, self._state.open("r+b", buffering=0) as state:
            data.seek(self.missing(index)[0])

            def add(chunk: bytes) -> None:
                offset = data.tell()
                data.write(chunk)
                data.flush()
                self.counts[index] += len(chunk)
                state.seek(_HEADER + _COUNT.size * index)
                state.write(_COUNT.pack(self.counts[index]))
                self._advance(len(chunk))
                if offset == self._hashed and self._hashing.acquire(blocking=False):
                    try:
                        if offset == self._hashed:
                            self._hash(chunk)
                    finally:
                        self._hashing.release()

            yield add

    def catch_up(self, *, wait: bool = False) -> None:
        """Hash what arrived ahead of its turn, while it is still in memory."""
        if not self._hashing.acquire(blocking=wait):
            return
        try:
            with self.path.open("rb", buffering=0) as data:
                data.seek(self._hashed)
                while self._hashed // self.block < len(self.counts):
                    chunk = data.read(min(disk.CHUNK, self.missing(self._hashed // self.block)[0] - self._hashed))
                    if not chunk:
                        break
                    self._hash(chunk)
        finally:
            self._hashing.release()

    def sha256(self) -> str:
        self.catch_up(wait=True)
        return self._sha256.hexdigest()

    def forget(self) -> None:
        """The data has been moved away."""
        self._state.unlink(missing_ok=True)


def _blocks(size: int | None, block: int) -> int:
    return max(1, -(-(size or 0) // block))
