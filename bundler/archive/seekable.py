"""Base class for file objects that are not backed by one real file, such as a zip split into volumes."""

from __future__ import annotations

import io
import os


class Seekable(io.RawIOBase):
    """Keeps a position in *size* bytes. Reading or writing there is up to the subclass."""

    position = 0
    size = 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self.position, os.SEEK_END: self.size}
        self.position = max(0, origins[whence] + offset)
        return self.position

    def end_of(self, count: int | None) -> int:
        """Where a read of *count* bytes from here stops."""
        return self.size if count is None or count < 0 else min(self.size, self.position + count)
