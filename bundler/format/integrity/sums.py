"""Checksum lists, as `sha256sum` writes and reads them."""

from __future__ import annotations

import re
from typing import Mapping

from bundler.archive.names import escape_risk
from bundler.errors import IntegrityError
from bundler.system import text

_LINE = re.compile(r"([0-9a-fA-F]{64}) [ *](.+)")


def write_sums(hashes: Mapping[str, str]) -> bytes:
    return "".join(f"{hashes[path]}  {path}\n" for path in sorted(hashes)).encode()


def read_sums(data: bytes, name: str) -> dict[str, str]:
    hashes = {}
    for number, line in enumerate(text.decode(data).split("\n"), 1):
        match = _LINE.fullmatch(line.rstrip("\r"))
        if match and not escape_risk(match[2], windows=False):
            hashes[match[2]] = match[1].lower()
        elif line.strip():
            raise IntegrityError(
                f"{name} is damaged", f"line {number} is not a hash and a path inside the bundle", hint="copy it again"
            )
    return hashes
