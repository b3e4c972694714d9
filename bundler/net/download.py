"""Brings one file into the cache: resumed if it was begun, in several ranges at once if it is large."""

from __future__ import annotations

import functools
import json
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import IO

from bundler.archive import unpacker
from bundler.errors import IntegrityError, NetworkError
from bundler.events import Advance, Note, ignore_progress
from bundler.net import failures, urls
from bundler.net.cache import Cache
from bundler.net.link import REPACKED, Link
from bundler.net.partial import PartialFile
from bundler.net.session import CONNECTIONS, Session
from bundler.net.transfer import Transfer
from bundler.net.verified import VerifiedFile, verify
from bundler.system import disk


class Downloader:
    def __init__(self, session: Session, cache: Cache, restore: Callable[[Link], None]) -> None:
        """*restore* puts a repacked wheel, which has no URL, into the cache."""
        self._session, self._cache, self._restore = session, cache, restore
        self._connections = threading.BoundedSemaphore(CONNECTIONS)
        self._downloaded_hashes: dict[str, str] = {}  # by the link's key

    def for_cache(self, cache: Cache) -> Downloader:
        """A downloader that keeps its files in another cache, and shares this one's connections."""
        other = Downloader(self._session, cache, self._restore)
        other._connections = self._connections
        return other

    def verified(self, link: Link, advance: Advance = ignore_progress, copy: IO[bytes] | None = None) -> VerifiedFile:
        """The file, from this host, the cache or the network, hashed in this call.

        The empty file *copy*, which was opened by its path, receives the very bytes that are hashed.
        """
        if link.path:
            return verify(link, link.path, *_hash_and_copy(link.path, copy, advance))
        waiting = f"Waiting for another download of {link.filename}"
        with self._cache.lock(link.key, self._session.stop, lambda: self._session.announce(link.key, waiting)):
            file = self._from_cache(link, advance, copy)
            if not file and link.hash_origin == REPACKED:
                self._restore(link)
                file = self._from_cache(link, advance, copy)
            return file or self._from_network(link, advance, copy)

    def cached(self, link: Link) -> Path | None:
        """Where the cache has the file. It may have been damaged since it was put there."""
        return self._cache.find(link.sha256 or self._downloaded_hashes.get(link.key) or self._unchanged(link))

    def remaining(self, link: Link) -> int:
        """How many bytes have yet to be downloaded, as far as is known."""
        return max(0, (link.size or 0) - PartialFile(self._cache.partial(link.key), ignore_progress).arrived)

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
        actual_sha256, size = _hash_and_copy(path, copy, advance)
        if actual_sha256 == path.name:
            return verify(link, path, actual_sha256, size)
        self._session.listener.note(Note("cache", f"the cached copy of {link.filename} was damaged; fetching it again"))
        advance(-path.stat().st_size)
        path.unlink(missing_ok=True)
        if copy:
            copy.truncate(copy.seek(0))
        return None

    def _from_network(self, link: Link, advance: Advance, copy: IO[bytes] | None) -> VerifiedFile:
        if not link.url:
            raise NetworkError(
                f"{link.filename} has no URL, and no local copy", hint="give --find-links a folder that holds it"
            )
        partial = PartialFile(self._cache.partial(link.key), advance, copy)
        transfer = Transfer(self._session, self._connections, link, link.url, partial)
        was_joined = transfer.run()
        try:
            download = _verify_download(link, partial)
        except IntegrityError:
            if not was_joined:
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


def _hash_and_copy(source: Path, copy: IO[bytes] | None, advance: Advance) -> tuple[str, int]:
    """Return the SHA-256 and size of what was copied.

    The copy is never a hard link, or editing one bundle would harm the cache and every other bundle.
    """
    with source.open("rb", buffering=0) as original:
        if not copy:
            return disk.digest(original, None, advance)
        if not disk.reflink(original, copy):
            return disk.digest(original, functools.partial(disk.write_through, copy), advance)
    # The clone is what travels, and the original may have changed since it was made.
    with open(copy.name, "rb", buffering=0) as clone:
        return disk.digest(clone, None, advance)


def _verify_download(link: Link, partial: PartialFile) -> VerifiedFile:
    """A finished download is thrown away if it is not the file that was promised."""
    try:
        download = _compare_hashes(link, partial)
        if not link.sha256 and link.filename.endswith((".whl", ".zip")):
            # With no published SHA-256, the archive's own CRCs are the best evidence that it arrived whole.
            with partial.path.open("rb") as file:
                unpacker.require_sound(file, link.filename, download.size)
    except (IntegrityError, NetworkError):
        partial.discard()
        raise
    return download


def _compare_hashes(link: Link, partial: PartialFile) -> VerifiedFile:
    try:
        return verify(link, partial.path, partial.sha256(), partial.path.stat().st_size)
    except IntegrityError as error:
        failures.refuse_page(link.filename, link.url or "", partial.beginning())
        if link.size and partial.arrived < link.size:
            raise NetworkError(
                f"{link.filename} was cut short and is incomplete",
                f"{urls.host(link.url or '')} has {partial.arrived} bytes of the {link.size} that were published",
                hint="a proxy may hold a partial copy; ask for it to be purged, or use another index",
            ) from error
        raise
