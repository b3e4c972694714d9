"""A file to be copied into a bundle, a pack or an export. Every copy is checked against its hash."""

from __future__ import annotations

import hashlib
import io
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Callable

from bundler.archive.unpacker import AlteredError
from bundler.events import Advance, ignore_progress
from bundler.system import disk


@dataclass(frozen=True)
class Content:
    path: str
    size: int
    sha256: str
    open: Callable[[], IO[bytes]]

    @classmethod
    def of(cls, path: str, data: bytes) -> Content:
        return cls(path, len(data), hashlib.sha256(data).hexdigest(), lambda: io.BytesIO(data))

    def copy_to(self, write: Callable[[bytes], object], advance: Advance = ignore_progress) -> None:
        with self.open() as source:
            actual_sha256, _ = disk.digest(source, write, advance)
        if actual_sha256 != self.sha256:
            raise AlteredError(self.path, self.sha256, actual_sha256)

    def is_at(self, path: Path) -> bool:
        return path.is_file() and disk.sha256_of(path) == self.sha256

    def read(self) -> bytes:
        """All of a small file."""
        buffer = io.BytesIO()
        self.copy_to(buffer.write)
        return buffer.getvalue()

    def save_in(self, folder: Path, advance: Advance = ignore_progress) -> None:
        path = folder / self.path
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            self.copy_to(partial(disk.write_through, file), advance)
            disk.flush(file)
