"""Brings one file into the cache: resumed if it was begun, in several ranges at once if it is large."""

from __future__ import annotations

import hashlib
import json
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import requests

from bundler.archive import unpacker
from bundler.errors import IntegrityError, NetworkError
from bundler.events import Advance, ignore_progress
from bundler.net import failures, urls
from bundler.net.cache import Cache
from bundler.net.failures import TransientError
from bundler.net.link import Link
from bundler.net.partial import Partial
from bundler.net.session import CONNECTIONS, Session, range_start, total_size, validator
from bundler.system import disk, threads

BLOCK = 16 * 2**20
_RANGES_PER_FILE = 8


@dataclass(frozen=True)
class Download:
    path: Path
    sha256: str
    fresh: bool  # hashed just now; an entry that was in the cache already may have been damaged since


class _NoRangesError(Exception):
    """The server ignores Range, or the file changed between ranges."""


class Downloader:
    def __init__(self, session: Session, cache: Cache) -> None:
        self._session, self._cache = session, cache
        self._connections = threading.BoundedSemaphore(CONNECTIONS)
        self._seen: dict[str, str] = {}

    def cached(self, link: Link) -> Download | None:
        sha256 = link.sha256 or self._seen.get(link.key) or self._unchanged(link)
        path = self._cache.find(sha256)
        return Download(path, sha256, fresh=False) if path and sha256 else None

    def _unchanged(self, link: Link) -> str | None:
        """The hash that this URL had before, if the server says that it is still the same file."""
        if fact := self._cache.recall(f"url {link.key}"):
            sha256, *before = json.loads(fact)
            if link.url and self._cache.find(sha256) and list(self._session.head(link.url, link.headers)) == before:
                return str(self._seen.setdefault(link.key, sha256))
        return None

    def remaining(self, link: Link) -> int:
        """How many bytes have yet to be downloaded, as far as is known."""
        return max(0, (link.size or 0) - Partial(self._cache.partial(link.key), ignore_progress).arrived)

    def verified(self, link: Link) -> Download:
        """The file, from wherever it is at hand, hashed in this call."""
        if link.path:
            return Download(link.path, link.sha256 or disk.sha256_of(link.path), fresh=True)
        found = self.get(link)
        if not found.fresh and disk.sha256_of(found.path) != found.sha256:
            found.path.unlink(missing_ok=True)
            return self.get(link)
        return found

    def get(self, link: Link, advance: Advance = ignore_progress, copy: IO[bytes] | None = None) -> Download:
        """If the result is fresh, the empty file *copy* holds the same bytes."""
        with self._cache.lock(link.key, self._session.stop):
            if found := self.cached(link):
                return found
            if not link.url:
                raise NetworkError(
                    f"{link.filename} has no URL, and is not at hand", hint="give --find-links a folder that holds it"
                )
            partial = Partial(self._cache.partial(link.key), advance, copy)
            transfer = _Transfer(self._session, self._connections, link, link.url, partial)
            pieced = transfer.run()
            try:
                sha256 = _vet(link, partial)
            except IntegrityError:
                if not pieced:
                    raise
                # The fault may be in the joins, or in what an earlier run left. One clean pass settles it.
                transfer.run(in_ranges=False)
                sha256 = _vet(link, partial)
            path = self._cache.keep(partial.path, sha256)
            partial.forget()
            self._seen[link.key] = sha256
            if not link.sha256 and partial.validator:
                self._cache.remember(f"url {link.key}", json.dumps([sha256, partial.size, partial.validator]).encode())
            return Download(path, sha256, fresh=True)


def _vet(link: Link, partial: Partial) -> str:
    """The hash of a finished download, which is thrown away if it is not the file that was promised."""
    sha256 = partial.sha256()
    try:
        if link.sha256 and sha256 != link.sha256:
            if link.size and partial.arrived < link.size:
                raise NetworkError(
                    f"{link.filename} was cut short and is incomplete",
                    f"{urls.host(link.url or '')} has {partial.arrived} bytes of the {link.size} that were published",
                    hint="a proxy may hold a partial copy; ask for it to be purged, or use another index",
                )
            raise wrong_hash(link, link.sha256, sha256)
        if link.md5 and not link.sha256:
            md5 = hashlib.md5(usedforsecurity=False)
            with partial.path.open("rb") as file:
                disk.digest(file, md5.update)
            if md5.hexdigest() != link.md5:
                raise wrong_hash(link, f"MD5 {link.md5}", f"MD5 {md5.hexdigest()}")
        if not link.sha256 and link.filename.endswith((".whl", ".zip")):
            # With no published hash, the archive's own CRCs are the only witness.
            with partial.path.open("rb") as file:
                unpacker.unpack(file, link.filename, partial.arrived, sha256, None)
    except (IntegrityError, NetworkError):
        partial.discard()
        raise
    return sha256


def wrong_hash(link: Link, expected: str, actual: str) -> IntegrityError:
    return IntegrityError(
        f"{link.filename} is complete, but has the wrong hash",
        f"expected {expected}, from {'the index' if link.hash_origin == 'index' else 'your --hash, URL or lock'}",
        f"received {actual}, from {urls.redact(link.url) if link.url else link.path}",
        hint="the file was replaced, a proxy changed it, or the published hash is wrong; ask its publisher",
    )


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
