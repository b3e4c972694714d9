"""Reads many members of a zip on a server, by range, without downloading the rest of it."""

from __future__ import annotations

import threading
from collections import OrderedDict
from contextlib import suppress
from pathlib import Path
from typing import IO, cast

from bundler.archive.seekable import Seekable
from bundler.errors import NetworkError
from bundler.net import urls
from bundler.net.client import Client
from bundler.net.link import Link
from bundler.net.remote_file import NoRangesError, RemoteFile

# A wheel's Python files lie side by side, so one request brings dozens of them.
_BLOCK = 2**19
_MOST_BLOCKS_KEPT = 128  # of all files together
_SMALL_FILE = 32 * 2**20


class RangesNeededError(NetworkError):
    """The server offers only the whole of a large file."""


class RemoteZips:
    """Opens zips where they are. It keeps the blocks that were read last, so a file can be opened again cheaply."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._blocks: OrderedDict[tuple[str, int], bytes] = OrderedDict()  # by URL and start; the oldest use first
        self._lock = threading.Lock()

    def open(self, link: Link) -> Path | IO[bytes]:
        """A copy on this host, or else a reader. A small file is downloaded if its server ignores ranges."""
        local_copy = link.path or self._client.downloader.cached(link)
        if local_copy:
            return local_copy
        size = link.size or self._client.measured(link).size
        if link.url and size:
            reader = _BlockReader(self, link.url, size)
            with suppress(RangesNeededError):
                reader.seek(size - 1)
                reader.read()
                return cast(IO[bytes], reader)
            if size > _SMALL_FILE:
                raise _ranges_needed(link.url)
        return self._client.downloader.verified(link).path

    def block(self, url: str, size: int, start: int, end: int) -> bytes:
        with self._lock:
            block = self._blocks.get((url, start))
        try:
            block = block or RemoteFile(self._client.session, url, size).read_range(start, end)
        except NoRangesError as error:
            raise _ranges_needed(url) from error
        with self._lock:
            self._blocks[url, start] = block
            self._blocks.move_to_end((url, start))
            if len(self._blocks) > _MOST_BLOCKS_KEPT:
                self._blocks.popitem(last=False)
        return block


class _BlockReader(Seekable):
    """Its blocks are counted from the end of the file, where a zip's directory is."""

    def __init__(self, zips: RemoteZips, url: str, size: int) -> None:
        self._zips = zips
        self._url = url
        self.size = size

    def read(self, size: int | None = -1) -> bytes:
        end = self.end_of(size)
        pieces = []
        while self.position < end:
            block_end = self.size - (self.size - self.position - 1) // _BLOCK * _BLOCK
            block_start = max(0, block_end - _BLOCK)
            block = self._zips.block(self._url, self.size, block_start, block_end)
            pieces.append(block[self.position - block_start : end - block_start])
            self.position = min(end, block_end)
        return b"".join(pieces)


def _ranges_needed(url: str) -> RangesNeededError:
    what = f"{urls.host(url)} does not serve parts of {urls.filename(url)}"
    return RangesNeededError(what, hint="use an index that answers Range requests")
