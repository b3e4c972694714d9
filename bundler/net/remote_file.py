"""`RemoteFile`: a seekable file object for a URL, which reads by HTTP Range requests. It needs only a session."""

from __future__ import annotations

from bundler.archive.seekable import Seekable
from bundler.net.failures import TransientError
from bundler.net.session import Session
from bundler.system import limits

WINDOW = 2**16


class NoRangesError(Exception):
    """The server ignores Range, or the file changed between ranges."""


class RemoteFile(Seekable):
    """It keeps the stretch that it fetched last, since readers of zips ask for a few bytes at a time."""

    def __init__(self, session: Session, url: str, size: int) -> None:
        self._session, self._url, self.size = session, url, size
        self._held_from, self._held = size, b""

    def read(self, size: int | None = -1) -> bytes:
        start, end = self.position, self.end_of(size)
        if start >= end:
            return b""
        if not self._holds(start, end):
            # Near the end, a reader goes backwards; anywhere else, forwards.
            self._hold(min(start, max(0, self.size - WINDOW)), min(self.size, max(end, start + WINDOW)))
        self.position = end
        return self.read_range(start, end)

    def read_range(self, start: int, end: int) -> bytes:
        """Exactly these bytes, or as many of them as the file has."""
        end = min(end, self.size)
        if start >= end:
            return b""
        if not self._holds(start, end):
            self._hold(start, end)
        return self._held[start - self._held_from : end - self._held_from]

    def _holds(self, start: int, end: int) -> bool:
        return self._held_from <= start and end <= self._held_from + len(self._held)

    def _hold(self, start: int, end: int) -> None:
        if end - start > limits.ARCHIVE_DIRECTORY_BYTES:
            raise ValueError("its directory is too large")

        def attempt() -> bytes:
            with self._session.get(self._url, {"Range": f"bytes={start}-{end - 1}"}) as response:
                if response.range_start != start or response.total_size != self.size:
                    raise NoRangesError
                data = response.read(end - start)
            if len(data) < end - start:
                raise TransientError(f"{self._session.redact(self._url)} was cut short", hint="try again")
            return data

        self._held, self._held_from = self._session.retrying(self._url, attempt), start
