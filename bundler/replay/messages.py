"""A request and its answer, as every client's patch hands them to the store, and the ranges of an answer."""

from __future__ import annotations

import io
import json
import re
from typing import IO, Any, Dict, Mapping, NamedTuple, Optional

_RANGE = re.compile(r"bytes=([0-9]*)-([0-9]*)")


class HttpRequest(NamedTuple):
    method: str
    url: str
    range: str = ""  # the header
    body: str = ""  # only of a question to the hub


class Answer(NamedTuple):
    status: int
    headers: Dict[str, str]
    size: int = 0
    path: Optional[str] = None  # the file that holds the body. An answer to HEAD needs none.
    text: str = ""  # the body, if it is made up and so is ASCII

    @classmethod
    def of_json(cls, document: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Answer:
        text = json.dumps(document)
        return cls(status, {"Content-Type": "application/json", **(headers or {})}, len(text), text=text)


class Reply(NamedTuple):
    """An answer as it would come over the wire. Whoever takes it closes the body."""

    status: int
    headers: Dict[str, str]
    body: IO[bytes]

    def as_stream(self) -> IO[bytes]:
        """The status line, the headers and the body, for a client that parses those itself."""
        from http import HTTPStatus

        reason = next((known.phrase for known in HTTPStatus if known == self.status), "")
        lines = [f"HTTP/1.1 {self.status} {reason}", *(f"{name}: {value}" for name, value in self.headers.items())]
        head = "\r\n".join([*lines, "Connection: close", "", ""]).encode("latin-1")
        return io.BufferedReader(_Stretch(self.body, 2**63, head))


def reply_to(request: HttpRequest, answer: Answer) -> Reply:
    """The whole body, or the one range that was asked for. A request for several gets the whole, as HTTP allows."""
    status, headers, size = answer.status, {**answer.headers, "Accept-Ranges": "bytes"}, answer.size
    start, end = 0, size
    asked = _RANGE.fullmatch(request.range.replace(" ", ""))
    if status == 200 and asked and any(asked.groups()):
        first, last = asked.groups()
        start = int(first) if first else max(0, size - int(last))
        end = min(size, int(last) + 1) if first and last else size
        status, stretch = (206, f"{start}-{end - 1}") if start < end else (416, "*")
        headers["Content-Range"] = f"bytes {stretch}/{size}"
    length = max(0, end - start)
    headers["Content-Length"] = str(length)
    if request.method == "HEAD" or not length:
        return Reply(status, headers, io.BytesIO())
    source = open(answer.path, "rb", buffering=0) if answer.path else io.BytesIO(answer.text.encode())  # noqa: SIM115
    source.seek(start)
    return Reply(status, headers, io.BufferedReader(_Stretch(source, length)))


class _Stretch(io.RawIOBase):
    """Reads *head*, and then up to *length* bytes of a file."""

    def __init__(self, source: IO[bytes], length: int, head: bytes = b"") -> None:
        self._source, self._left, self._head = source, length, io.BytesIO(head)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._head.readinto(buffer):
            return count
        chunk = self._source.read(min(len(buffer), self._left))
        buffer[: len(chunk)] = chunk
        self._left -= len(chunk)
        return len(chunk)

    def close(self) -> None:
        self._source.close()
        super().close()
