"""A file that can be had."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qsl

from bundler.errors import UsageError
from bundler.net import urls

HASH_NAMES = ("sha256", "sha512", "sha384", "sha224", "sha1", "md5")  # the most preferred first


@dataclass(frozen=True)
class Link:
    """Its hashes are only what somebody has stated. A file that was compared with them is a ``VerifiedFile``."""

    filename: str
    url: str | None = None  # upstream's, before any mirror
    sha256: str | None = None
    size: int | None = None
    path: Path | None = None  # a copy on this host
    hash_origin: str = "index"
    built_from: str | None = None
    user_agent: str | None = None
    one_of: frozenset[str] = frozenset()  # the hashes that the user allows, when the index states none
    other_hash: tuple[str, str] | None = None  # its name and value, such as the MD5 that is all CRAN publishes
    # From an index page.
    has_metadata: bool = False
    metadata_sha256: str | None = None
    requires_python: str | None = None
    yanked: str | None = None
    uploaded: str | None = None

    @property
    def key(self) -> str:
        """What makes two links the same file. A name does not: one name can have two contents."""
        return self.sha256 or f"{self.url or self.path} {self.user_agent or ''}"

    @property
    def headers(self) -> dict[str, str]:
        return {"User-Agent": self.user_agent} if self.user_agent else {}


def link_from_url(url: str) -> Link:
    """The file at a URL that the user wrote, with the hashes that its fragment states."""
    address, _, fragment = url.partition("#")
    hashes = _hashes_in(fragment, urls.redact(address))
    sha256 = hashes.pop("sha256", None)
    path = urls.local_path(address) if address.lower().startswith("file:") else None
    return Link(
        filename=urls.filename(address),
        url=None if path else address,
        path=path,
        sha256=sha256,
        other_hash=next(iter(hashes.items()), None),
        hash_origin="lock",
    )


def _hashes_in(fragment: str, address: str) -> dict[str, str]:
    """A hash that is mistyped is refused. To pass over it would leave the user believing that it was checked."""
    stated = dict(parse_qsl(fragment.lower().replace(":", "="), keep_blank_values=True))
    hashes = {name: stated[name].strip() for name in HASH_NAMES if name in stated}
    for name, value in hashes.items():
        digits = 2 * hashlib.new(name, usedforsecurity=False).digest_size
        if not re.fullmatch(f"[0-9a-f]{{{digits}}}", value):
            raise UsageError(
                f"the #{name} of {address} is not a hash",
                f"it should be {digits} hex digits, and it is {value!r} ({len(value)} characters)",
                hint=f"copy it again, or take `#{name}=...` off",
            )
    return hashes
