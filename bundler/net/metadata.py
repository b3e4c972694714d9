"""Reads a small file out of a remote wheel as cheaply as the server allows."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from typing import IO, cast

from bundler.archive import wheel
from bundler.archive.seekable import Seekable
from bundler.errors import IntegrityError
from bundler.net.cache import Cache
from bundler.net.download import Downloader
from bundler.net.failures import AbsentError, TransientError
from bundler.net.link import Link
from bundler.net.session import Session, range_start, total_size
from bundler.system import limits

_WINDOW = 2**17


class NeedsDownloadError(Exception):
    """Only the whole wheel can tell, and the caller would rather not wait for it."""


class _RemoteFile(Seekable):
    """A file read by Range, a window at a time."""

    def __init__(self, session: Session, url: str, size: int) -> None:
        self._session, self._url, self.size = session, url, size
        self._start, self._data = size, b""

    def _fetch(self, start: int, end: int) -> bytes:
        if end - start > limits.ARCHIVE_DIRECTORY_BYTES:
            raise ValueError("its directory is too large")

        def attempt() -> bytes:
            with self._session.get(self._url, {"Range": f"bytes={start}-{end - 1}"}) as response:
                if range_start(response) != start or total_size(response) != self.size:
                    raise NeedsDownloadError
                data: bytes = response.raw.read(end - start)
            if len(data) < end - start:
                raise TransientError(f"{self._session.redact(self._url)} was cut short", hint="try again")
            return data

        return self._session.retrying(self._url, attempt)

    def read(self, size: int | None = -1) -> bytes:
        start = self.position
        end = self.end_of(size)
        if start >= end:
            return b""
        if start < self._start <= end + _WINDOW and end <= self._start + len(self._data):
            # METADATA usually lies just before the directory, so reach back a little further than asked.
            reach = max(0, start - _WINDOW)
            self._start, self._data = reach, self._fetch(reach, self._start) + self._data
        elif start < self._start or end > self._start + len(self._data):
            self._start, self._data = start, self._fetch(start, min(self.size, max(end, start + _WINDOW)))
        self.position = end
        return self._data[start - self._start : end - self._start]


def _fact(link: Link, member: str | None) -> str | None:
    """The key under which to cache a member. With no hash, the same URL may hold something else tomorrow."""
    identity = link.sha256 or (link.metadata_sha256 if member is None else None)
    return identity and f"member {identity} {member}"


class WheelReader:
    def __init__(self, session: Session, cache: Cache, downloader: Downloader) -> None:
        self._session, self._cache, self._downloader = session, cache, downloader
        self.was_misled = False

    def read(self, link: Link, member: str | None = None, *, may_download: bool = True) -> bytes | None:
        """*member* of this very wheel; by default its METADATA, which differs between the wheels of one release."""
        fact = _fact(link, member)
        data = self._cache.recall(fact) if fact else None
        if data is None:
            data = self._read(link, member, may_download)
            if fact and data is not None:
                self._cache.remember(fact, data)
        return data

    def correct(self, link: Link, metadata: bytes) -> None:
        """Take note of the METADATA in the wheel itself, if the index had told it otherwise."""
        fact = _fact(link, None)
        if fact and self._cache.recall(fact) not in (None, metadata):
            self._cache.remember(fact, metadata)
            self.was_misled = True

    def _read(self, link: Link, member: str | None, may_download: bool) -> bytes | None:
        if link.url and not link.path and not self._cache.find(link.sha256):
            if link.has_metadata and member is None and (data := self._advertised(link, link.url)):
                return data
            size = link.size or self._session.head(link.url)[0]
            if size and size > _WINDOW:
                # If the ranges make no sense, the download will say why.
                with suppress(NeedsDownloadError, IntegrityError):
                    remote = cast(IO[bytes], _RemoteFile(self._session, link.url, size))
                    return wheel.read_member(remote, link.filename, member)
            if not may_download and (size or 0) > _WINDOW:
                raise NeedsDownloadError
        with self._downloader.verified(link).path.open("rb") as file:
            return wheel.read_member(file, link.filename, member)

    def _advertised(self, link: Link, url: str) -> bytes | None:
        """Proxies advertise .metadata files that they do not have, or that belong to an older upload."""
        address, mark, query = url.partition("?")
        try:
            data, _ = self._session.read(f"{address}.metadata{mark}{query}", limits.TEXT_FILE_BYTES)
        except AbsentError:
            return None
        sound = link.metadata_sha256 in (None, hashlib.sha256(data).hexdigest()) and b"Name:" in data
        return data if sound else None
