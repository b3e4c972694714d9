"""`Link`: where a file can be downloaded or read from, with the size and hashes that are stated for it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from bundler.net import hashes, urls
from bundler.net.hashes import Hash, UserHashes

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
    user_hashes: UserHashes = frozenset()
    other_hashes: tuple[Hash, ...] = ()  # the publisher's, beside *sha256* or in its place. Each must match.
    replay_key: str | None = None  # for a file that the installed environment is to give for its URL
    # From an index page.
    has_metadata: bool = False
    metadata_hashes: tuple[Hash, ...] = ()
    requires_python: str | None = None
    yanked: str | None = None
    uploaded: str | None = None

    @property
    def key(self) -> str:
        """What makes two links the same file. A name does not: one name can have two contents."""
        return self.sha256 or f"{self.url or self.path} {self.user_agent or ''}"

    @property
    def has_hash(self) -> bool:
        return bool(self.sha256 or self.user_hashes or self.other_hashes)

    @property
    def meets_user_hashes(self) -> bool | None:
        """Going by the SHA-256 that is stated. None if only the bytes can tell."""
        verdicts = {allowed.verdict(self.filename, self.sha256) for allowed in self.user_hashes}
        if False in verdicts:
            return False
        return None if None in verdicts else True

    def unproved(self, user_hashes: UserHashes) -> UserHashes:
        """Those of *user_hashes* that neither its SHA-256 meets nor, for a repacked wheel, that of its sdist."""
        known = (self.sha256, self.sdist_sha256)
        return frozenset(each for each in user_hashes if not any(each.verdict(self.filename, one) for one in known))

    def held_to(self, user_hashes: UserHashes) -> Link:
        """The same link, whose file must meet these hashes too."""
        return replace(self, user_hashes=self.user_hashes | user_hashes) if user_hashes else self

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
    path = urls.local_path(address) if address.lower().startswith("file:") else None
    return Link(
        filename=urls.filename(address),
        url=None if path else address,
        path=path,
        sha256=hashes.sha256_among(stated),
        user_hashes=hashes.all_of(stated, urls.redact(address)),
        hash_origin="lock",
    )
