"""`Link`: where a file can be downloaded or read from, with the size and hashes that are stated for it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from bundler.errors import UsageError
from bundler.net import hashes, urls

REPACKED = "repacked"  # the `hash_origin` of a wheel that was made from an sdist, with none of its code run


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
    def has_hash(self) -> bool:
        return bool(self.sha256 or self.one_of or self.other_hash)

    @property
    def sdist_sha256(self) -> str | None:
        """For a repacked wheel, the hash by which locks know it."""
        return (self.built_from or "").partition("#sha256=")[2] if self.hash_origin == REPACKED else None

    @property
    def headers(self) -> dict[str, str]:
        return {"User-Agent": self.user_agent} if self.user_agent else {}


def link_from_url(url: str) -> Link:
    """The file at a URL that the user wrote, with the hashes that its fragment states."""
    address, _, fragment = url.partition("#")
    stated = hashes.in_fragment(fragment)
    _refuse_mistyped(stated, urls.redact(address))
    sha256 = stated.pop("sha256", None)
    path = urls.local_path(address) if address.lower().startswith("file:") else None
    return Link(
        filename=urls.filename(address),
        url=None if path else address,
        path=path,
        sha256=sha256,
        other_hash=next(iter(stated.items()), None),
        hash_origin="lock",
    )


def _refuse_mistyped(stated: dict[str, str], address: str) -> None:
    """To pass over a mistyped hash would leave the user believing that it was checked."""
    for name, value in stated.items():
        if not hashes.is_well_formed(name, value):
            raise UsageError(
                f"the #{name} of {address} is not a hash",
                f"it should be {hashes.digits(name)} hex digits, and it is {value!r} ({len(value)} characters)",
                hint=f"copy it again, or take `#{name}=...` off",
            )
