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
from bundler.net.block_page import SAMPLE_BYTES
from bundler.system import disk

_HEADER = 1024
_COUNT = struct.Struct("<Q")
_ONE_BLOCK = 2**62


class PartialFile:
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
        # A state file that is missing, torn or out of step with the data means only that the download starts again.
        with suppress(OSError, ValueError, TypeError, ZeroDivisionError, struct.error):
            self._resume()
        advance(self.arrived)

    def _resume(self) -> None:
        state = self._state.read_bytes()
        size, validator, block = json.loads(state[:_HEADER])
        counts = [count for (count,) in _COUNT.iter_unpack(state[_HEADER:])]
        if len(counts) != _blocks(size, block) or max(counts) > block:
            return
        ends = [index * block + count for index, count in enumerate(counts) if count]
        if max(ends, default=0) <= self.path.stat().st_size:
            self.size, self.validator, self.block, self.counts = size, validator, block, counts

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
            self._copy.seek(0)
            self._copy.truncate()

    def _hash(self, chunk: bytes) -> None:
        self._sha256.update(chunk)
        self._hashed += len(chunk)
        if self._copy:
            disk.write_through(self._copy, chunk)

    def missing(self, index: int) -> tuple[int, int]:
        """The stretch of a block that has yet to arrive."""
        block_start = index * self.block
        file_end = _ONE_BLOCK if self.size is None else self.size
        return block_start + self.counts[index], min(block_start + self.block, file_end)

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
                self._hash_if_next(chunk, offset)

            yield add

    def _hash_if_next(self, chunk: bytes, offset: int) -> None:
        """A connection never waits to hash. What it passes over, `catch_up` reads back."""
        if offset == self._hashed and self._hashing.acquire(blocking=False):
            try:
                if offset == self._hashed:
                    self._hash(chunk)
            finally:
                self._hashing.release()

    def catch_up(self, *, wait: bool = False) -> None:
        """Hash what arrived ahead of its turn, while it is still in memory."""
        if not self._hashing.acquire(blocking=wait):
            return
        try:
            with self.path.open("rb", buffering=0) as data:
                data.seek(self._hashed)
                while self._hashed // self.block < len(self.counts):
                    arrived_up_to, _ = self.missing(self._hashed // self.block)
                    chunk = data.read(min(disk.CHUNK, arrived_up_to - self._hashed))
                    if not chunk:
                        break
                    self._hash(chunk)
        finally:
            self._hashing.release()

    def beginning(self) -> bytes:
        with self.path.open("rb") as data:
            return data.read(SAMPLE_BYTES)

    def sha256(self) -> str:
        self.catch_up(wait=True)
        return self._sha256.hexdigest()

    def forget(self) -> None:
        """The data has been moved away."""
        self._state.unlink(missing_ok=True)


def _blocks(size: int | None, block: int) -> int:
    return (size + block - 1) // block if size else 1
