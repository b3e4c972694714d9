"""Reads a wheel's METADATA, or another small member: from a .metadata file, by range, or by downloading it."""

from __future__ import annotations

import hashlib
import io
from collections import Counter
from contextlib import suppress
from typing import IO, cast

from bundler.archive import wheel
from bundler.errors import IntegrityError, NetworkError
from bundler.net import hashes, urls, wheel_tail
from bundler.net.cache import Cache
from bundler.net.download import Downloader
from bundler.net.failures import AbsentError
from bundler.net.link import Link
from bundler.net.remote_file import WINDOW, NoRangesError, RemoteFile
from bundler.net.session import Session
from bundler.system import limits

_MOST_WRONG_GUESSES = 3  # at a host's .metadata files, beyond the number of right ones


class NeedsDownloadError(Exception):
    """Only the whole wheel can tell, and the caller would rather not wait for it."""


def _cache_key(link: Link, member: str | None) -> str | None:
    """None for a wheel with no hash, since the same URL may hold something else tomorrow."""
    identity = link.sha256 or (hashes.sha256_among(link.metadata_hashes) if member is None else None)
    return f"member {identity} {member}" if identity else None


def _metadata_url(url: str) -> str:
    address, question_mark, query = url.partition("?")
    return f"{address}.metadata{question_mark}{query}"


def _is_metadata_of(link: Link, data: bytes) -> bool:
    """Proxies serve .metadata files that belong to an older upload, and some answer any address with a page."""
    if link.metadata_hashes:
        return all(hashes.of_bytes(data, stated) == stated for stated in link.metadata_hashes)
    return data.startswith((b"Metadata-Version:", b"Name:"))


class WheelReader:
    def __init__(self, session: Session, cache: Cache, downloader: Downloader) -> None:
        self._session, self._cache, self._downloader = session, cache, downloader
        self._wrong_guesses: Counter[str] = Counter()  # by host, less the right ones
        self.was_misled = False

    def read(self, link: Link, member: str | None = None, *, may_download: bool = True) -> bytes | None:
        """*member* of this very wheel; by default its METADATA, which differs between the wheels of one release."""
        key = _cache_key(link, member)
        data = self._cache.recall(key) if key else None
        if data is None:
            data = self._read(link, member, may_download)
            if key and data is not None:
                self._cache.remember(key, data)
        return data

    def correct(self, link: Link, metadata: bytes) -> None:
        """Take note of the METADATA in the wheel itself, if the index had told it otherwise."""
        key = _cache_key(link, None)
        if key and self._cache.recall(key) not in (None, metadata):
            self._cache.remember(key, metadata)
            self.was_misled = True

    def _read(self, link: Link, member: str | None, may_download: bool) -> bytes | None:
        if link.url and not link.path and not self._cache.find(link.sha256):
            if member is None and (data := self._from_metadata_file(link, link.url)):
                return data
            size = link.size or self._session.head(link.url)[0] or 0
            if size > WINDOW:
                # If the ranges make no sense, the download will say why.
                with suppress(NoRangesError, IntegrityError):
                    return self._by_range(RemoteFile(self._session, link.url, size), link.filename, member)
                if not may_download:
                    raise NeedsDownloadError
            elif content := self._small_wheel(link, link.url):
                return wheel.read_member(io.BytesIO(content), link.filename, member)
        with self._downloader.verified(link).path.open("rb") as file:
            return wheel.read_member(file, link.filename, member)

    def _small_wheel(self, link: Link, url: str) -> bytes | None:
        """The wheel in one plain request, which costs less than the downloader's lock and resume state do.

        Bytes that fail the hash are left for the downloader to fetch again and explain.
        """
        if not link.sha256:
            return None

        def attempt() -> bytes:
            with self._session.get(url, link.headers) as response:
                return response.read(WINDOW)

        content = self._session.retrying(url, attempt)
        if hashlib.sha256(content).hexdigest() != link.sha256:
            return None
        self._cache.keep_bytes(content, link.sha256)
        return content

    def _by_range(self, remote: RemoteFile, filename: str, member: str | None) -> bytes | None:
        if member is None:
            tail = remote.read_range(remote.size - WINDOW, remote.size)
            if data := wheel_tail.read_metadata(filename, tail, remote.read_range):
                return data
        return wheel.read_member(cast(IO[bytes], remote), filename, member)

    def _from_metadata_file(self, link: Link, url: str) -> bytes | None:
        if not link.has_metadata:
            return self._guess_metadata_file(link, url)
        try:
            data, _ = self._session.read(_metadata_url(url), limits.TEXT_FILE_BYTES)
        except AbsentError:
            return None  # a proxy passed on upstream's page, and does not pass on the file
        return data if _is_metadata_of(link, data) else None

    def _guess_metadata_file(self, link: Link, url: str) -> bytes | None:
        """Proxies that rewrite PyPI's pages often drop the mention of .metadata files, and still serve them.

        Only for a wheel with a hash, under which `correct` can put right a file that was wrong.
        """
        host = urls.host(url)
        if not link.sha256 or self._wrong_guesses[host] >= _MOST_WRONG_GUESSES:
            return None
        with suppress(NetworkError):
            data, _ = self._session.read_once(_metadata_url(url), limits.TEXT_FILE_BYTES)
            if _is_metadata_of(link, data):
                self._wrong_guesses[host] -= 1
                return data
        self._wrong_guesses[host] += 1
        return None
