"""RECORD, the list of a distribution's files."""

from __future__ import annotations

import base64
from contextlib import suppress
from typing import Iterator

from installer.records import Hash, InvalidRecordEntry, RecordEntry, parse_record_file

from bundler.system import text


def parse(data: bytes) -> Iterator[RecordEntry]:
    """Like pip, take the path from a row that is otherwise malformed."""
    lines = filter(None, text.decode(data).splitlines())
    while True:
        try:
            for row in parse_record_file(lines):
                yield RecordEntry.from_elements(*row)
            return
        except InvalidRecordEntry as error:
            yield RecordEntry(next(iter(error.elements)), None, None)


def sha256_of(entry: RecordEntry) -> str | None:
    """In hex, if the entry states one."""
    if entry.hash_ and entry.hash_.name == "sha256":
        with suppress(ValueError):
            digest = base64.urlsafe_b64decode(f"{entry.hash_.value}=")
            return digest.hex() if len(digest) == 32 else None
    return None


def entry_for(path: str, sha256: str, size: int) -> RecordEntry:
    encoded = base64.urlsafe_b64encode(bytes.fromhex(sha256)).decode().rstrip("=")
    return RecordEntry(path, Hash("sha256", encoded), size)
