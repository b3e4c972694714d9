"""The names of a pack's files: NAME.zip or NAME.zip.001, .002, ..., and the checksum list NAME.zip.sha256."""

from __future__ import annotations

import re
from pathlib import Path

from bundler.errors import IntegrityError
from bundler.format.integrity.sums import read_sums

LIST_SUFFIX = ".sha256"
SIGNED_LIST_SUFFIX = ".sha256.sig"
_NUMBERED = re.compile(r"(.+\.zip)\.([0-9]{3})", re.IGNORECASE)


def is_pack_name(name: str) -> bool:
    return name.lower().endswith(".zip")


def stem_of(pack_name: str) -> str:
    return pack_name[: -len(".zip")]


def split_name(name: str) -> tuple[str, int | None]:
    """``("a.zip", 2)`` of ``a.zip.002``"""
    match = _NUMBERED.fullmatch(name)
    return (match[1], int(match[2])) if match else (name, None)


def volume_names(pack_name: str, count: int) -> list[str]:
    return [f"{pack_name}.{number:03}" for number in range(1, count + 1)]


def listed_in(listing: Path) -> dict[str, str]:
    """The hashes in a checksum list; none, if it is missing or is no such list."""
    try:
        return read_sums(listing.read_bytes(), listing.name)
    except (OSError, IntegrityError):
        return {}
