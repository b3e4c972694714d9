"""`Response`: an HTTP response whose body has yet to be read."""

from __future__ import annotations

import re
from collections.abc import Iterator

import urllib3

from bundler.net.connections import LEAST_BYTES

_CHUNK = 2**18
_WORTH_DRAINING = 2**14


class Response:
    def __init__(self, url: str, answer: urllib3.BaseHTTPResponse) -> None:
        self.url = url  # the one that answered, after mirrors and redirects
        self.status, self.reason, self.headers = answer.status, answer.reason or "", answer.headers
        self.first_headers = answer.headers  # those of the first redirect, if there was one
        self._answer = answer
        self._read_ahead = b""

    @property
    def total_size(self) -> int | None:
        """The size of the whole file, of which this may be a range."""
        stated = self.headers.get("Content-Length" if self.status == 200 else "Content-Range", "")
        match = re.search(r"(?:^|/)([0-9]{1,18})$", stated)
        return int(match[1]) if match else None

    @property
    def range_start(self) -> int | None:
        match = re.match(r"bytes ([0-9]{1,18})-", self.headers.get("Content-Range", ""))
        return int(match[1]) if match and self.status == 206 else None

    @property
    def validator(self) -> str | None:
        """What changes when the file does."""
        tag = self.headers.get("ETag", "")
        is_strong = tag and not tag.startswith("W/")
        return tag if is_strong else self.headers.get("Last-Modified")

    def read(self, count: int) -> bytes:
        """Bytes as they were sent. Some servers call a .tar.gz "gzip-encoded", and it must stay compressed."""
        if self._read_ahead:
            chunk, self._read_ahead = self._read_ahead[:count], self._read_ahead[count:]
            return chunk
        return self._answer.read(count, decode_content=False)

    def wait_for_body(self) -> None:
        """Return once the body has begun to arrive. `read` still gives all of it."""
        self._read_ahead = self.read(LEAST_BYTES)

    def decoded(self) -> Iterator[bytes]:
        while chunk := self._answer.read(_CHUNK, decode_content=True):
            yield chunk

    def beginning(self) -> bytes:
        """The start of an error page, or nothing if it does not come."""
        try:
            return self._answer.read(_WORTH_DRAINING, decode_content=True)
        except urllib3.exceptions.HTTPError:
            return b""

    def drain(self) -> None:
        """Read a short remainder, so that the connection can be used again. That costs less than a handshake."""
        remaining = self._answer.length_remaining
        if remaining is not None and remaining <= _WORTH_DRAINING:
            self._answer.drain_conn()

    def close(self) -> None:
        self._answer.close()
        self._answer.release_conn()
