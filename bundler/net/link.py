"""A file that can be had."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Link:
    filename: str
    url: str | None = None  # upstream's, before any mirror
    sha256: str | None = None
    size: int | None = None
    path: Path | None = None  # a copy on this host
    hash_origin: str = "index"
    built_from: str | None = None
    user_agent: str | None = None
    one_of: frozenset[str] = frozenset()  # the hashes that the user allows, when the index states none
    md5: str | None = None  # all that CRAN publishes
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
