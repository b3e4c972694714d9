"""Brings one file into the cache: resumed if it was begun, in several ranges at once if it is large."""

from __future__ import annotations

import functools
import json
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import IO

import requests

from bundler.archive import unpacker
from bundler.errors import IntegrityError, NetworkError
from bundler.events import Advance, Note, ignore_progress
from bundler.net import failures, urls
from bundler.net.cache import Cache
from bundler.net.failures import TransientError
from bundler.net.link import Link
from bundler.net.partial import Partial
from bundler.net.session import CONNECTIONS, Session, range_start, total_size, validator
from bundler.net.verified import VerifiedFile, verify
from bundler.system import disk, threads

BLOCK = 16 * 2**20
_RANGES_PER_FILE = 8


class _NoRangesError(Exception):
    """The server ignores Range, or the file changed between ranges."""


class Downloader:
    def __init__(self, session: Session, cache: Cache) -> None:
        self._session, self._cache = session, cache
        self._connections = threading.BoundedSemaphore(CONNECTIONS)
        self._downloaded_hashes: dict[str, str] = {}  # by the link's key

    def verified(self, link: Link, advance: Advance = ignore_progress, copy: IO[bytes] | None = None) -> VerifiedFile:
        """The file, from this host, the cache or the network, hashed in this call.

        The empty file *copy* receives the very bytes that are hashed.
        """
        if link.path:
            return verify(link, link.path, _hash_and_copy(link.path, copy, advance))
        with self._cache.lock(link.key, self._session.stop):
            return self._from_cache(link, advance, copy) or self._from_network(link, advance, copy)

    def cached(self, link: Link) -> Path | None:
        """Where the cache has the file. It may have been damaged since it was put there."""
        return self._cache.find(link.sha256 or self._downloaded_hashes.get(link.key) or self._unchanged(link))

    def remaining(self, link: Link) -> int:
        """How many bytes have yet to be downloaded, as far as is known."""
        return max(0, (link.size or 0) - Partial(self._cache.partial(link.key), ignore_progress).arrived)

    def _unchanged(self, link: Link) -> str | None:
        """The hash that this URL had before, if the server says that it is still the same file."""
        fact = self._cache.recall(f"url {link.key}")
        if not (fact and link.url):
            return None
        sha256, *size_and_validator = json.loads(fact)
        if self._cache.find(sha256) and list(self._session.head(link.url, link.headers)) == size_and_validator:
            return str(self._downloaded_hashes.setdefault(link.key, sha256))
        return None

    def _from_cache(self, link: Link, advance: Advance, copy: IO[bytes] | None) -> VerifiedFile | None:
        path = self.cached(link)
        if not path:
            return None
        actual_sha256 = _hash_and_copy(path, copy, advance)
        if actual_sha256 == path.name:
            return verify(link, path, actual_sha256)
        self._session.listener.note(Note("cache", f"the cached copy of {link.filename} was damaged; fetching it again"))
        advance(-path.stat().st_size)
        path.unlink(missing_ok=True)
        if copy:
            copy.truncate(copy.seek(0))
        return None

    def _from_network(self, link: Link, advance: Advance, copy: IO[bytes] | None) -> VerifiedFile:
        if not link.url:
            raise NetworkError(
                f"{link.filename} has no URL, and is not at hand", hint="give --find-links a folder that holds it"
            )
        partial = Partial(self._cache.partial(link.key), advance, copy)
        transfer = _Transfer(self._session, self._connections, link, link.url, partial)
        was_pieced = transfer.run()
        try:
            download = _verify_download(link, partial)
        except IntegrityError:
            if not was_pieced:
                raise
            # The fault may be in the joins, or in what an earlier run left. One clean pass settles it.
            transfer.run(in_ranges=False)
            download = _verify_download(link, partial)
        path = self._cache.keep(partial.path, download.sha256)
        partial.forget()
        self._downloaded_hashes[link.key] = download.sha256
        if not link.sha256 and partial.validator:
            fact = [download.sha256, partial.size, partial.validator]
            self._cache.remember(f"url {link.key}", json.dumps(fact).encode())
        return replace(download, path=path)


def _hash_and_copy(source: Path, copy: IO[bytes] | None, advance: Advance) -> str:
    """The copy is never a hard link, or editing one bundle would harm the cache and every other bundle."""
    with source.open("rb", buffering=0) as original:
        write = None
        if copy and not disk.reflink(original, copy):
            write = functools.partial(disk.write_through, copy)
        return disk.digest(original, write, advance)[0]


def _verify_download(link: Link, partial: Partial) -> VerifiedFile:
    """A finished download is thrown away if it is not the file that was promised."""
    sha256 = partial.sha256()
    try:
        if link.sha256 not in (None, sha256) and link.size and partial.arrived < link.size:
            raise NetworkError(
                f"{link.filename} was cut short and is incomplete",
                f"{urls.host(link.url or '')} has {partial.arrived} bytes of the {link.size} that were published",
                hint="a proxy may hold a partial copy; ask for it to be purged, or use another index",
            )
        download = verify(link, partial.path, sha256)
        if not link.sha256 and link.filename.endswith((".whl", ".zip")):
            # With no published SHA-256, the archive's own CRCs are the best evidence that it arrived whole.
            with partial.path.open("rb") as file:
                unpacker.unpack(file, link.filename, partial.arrived, sha256, None)
    except (IntegrityError, NetworkError):
        partial.discard()
        raise
    return download


class _Transfer:
    def __init__(
        self, session: Session, connections: threading.Semaphore, link: Link, url: str, partial: Partial
    ) -> None:
        self._session, self._connections = session, connections
        self._link, self._url, self._partial = link, url, partial
        self._comparing = threading.Lock()
        self._pieced = False

    def run(self, *, in_ranges: bool = True) -> bool:
        """Fill the partial file. Return whether it was put together from several answers."""
        partial, size = self._partial, self._link.size
        if not partial.arrived:
            partial.restart(size, None, BLOCK if in_ranges and size and size >= 2 * BLOCK else None)
        self._pieced = partial.arrived > 0 or len(partial.counts) > 1
        if len(partial.counts) > 1:
            try:
                stop = threads.Stop()
                threads.run_all(
                    lambda index: self._block(index, stop), range(len(partial.counts)), _RANGES_PER_FILE, stop
                )
                return True
            except _NoRangesError:
                partial.restart(size, None)
        self._session.retrying(self._url, self._rest, lambda: partial.arrived)
        return self._pieced

    def _same_file(self, response: requests.Response, start: int) -> bool:
        """Whether this answer continues the bytes that are here. Without a hash to tell later, it must prove so."""
        partial, stated = self._partial, validator(response)
        if range_start(response) != start or total_size(response) != partial.size:
            return False
        with self._comparing:
            if stated and not (partial.validator or partial.arrived):
                partial.set_validator(stated)
        return stated == partial.validator and bool(stated or self._link.sha256)

    def _block(self, index: int, stop: threads.Stop) -> None:
        def attempt() -> None:
            start, end = self._partial.missing(index)
            if start == end:
                return
            with self._connections:
                stop.check()
                with self._session.get(
                    self._url, {**self._link.headers, "Range": f"bytes={start}-{end - 1}"}
                ) as response:
                    if not self._same_file(response, start):
                        raise _NoRangesError
                    self._receive(response, index, stop.check)
            self._partial.catch_up()

        self._session.retrying(self._url, attempt, lambda: self._partial.counts[index])

    def _rest(self) -> None:
        partial = self._partial
        start = partial.arrived
        if start and start == partial.size:
            return None
        with self._connections:
            if start:
                with self._session.get(self._url, {**self._link.headers, "Range": f"bytes={start}-"}) as response:
                    if self._same_file(response, start):
                        self._pieced = True
                        partial.catch_up()
                        return self._receive(response, 0, self._session.stop.check)
                    if response.status_code == 200:
                        return self._from_the_start(response)
            with self._session.get(self._url, self._link.headers) as response:
                return self._from_the_start(response)

    def _from_the_start(self, response: requests.Response) -> None:
        self._partial.restart(total_size(response), validator(response))
        self._pieced = False
        self._receive(response, 0, self._session.stop.check)

    def _receive(self, response: requests.Response, index: int, check: Callable[[], None]) -> None:
        partial = self._partial
        # What is read but not yet handed over is lost at a stall, so small files take small bites.
        bite = max(2**12, min(disk.CHUNK, (partial.size or self._link.size or 2**24) // 64))
        with partial.filling(index) as add:
            start, end = partial.missing(index)
            while start < end and (chunk := response.raw.read(min(bite, end - start), decode_content=False)):
                if not start and _is_web_page(chunk) and not self._link.filename.lower().endswith((".html", ".htm")):
                    raise failures.login_page(self._url)
                add(chunk)
                start += len(chunk)
                check()
                self._session.stop.check()
        if start < (end if partial.size is not None else self._link.size or 0):
            raise TransientError(
                f"{self._link.filename} was cut short and is incomplete",
                f"{urls.host(response.url)} sent {partial.arrived} of {partial.size or self._link.size} bytes",
                hint="run the same command again; it resumes",
            )


def _is_web_page(start: bytes) -> bool:
    return start.lstrip(b"\xef\xbb\xbf \t\r\n")[:14].lower().startswith((b"<!doctype html", b"<html"))
