"""Compares a file with the hashes that its link states.

Builds, bundles and install.pyz take only a :class:`VerifiedFile`, and :func:`verify` is the only place that makes one.
"""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path

from bundler.errors import IntegrityError
from bundler.net import hashes, urls
from bundler.net.link import Link


@dataclass(frozen=True)
class VerifiedFile:
    """A file that was hashed in this run, and agreed with every hash that was stated for it."""

    path: Path
    sha256: str
    size: int

    def read_bytes(self) -> bytes:
        """The very bytes that were verified: a file in the user's own folder can change in the meantime."""
        content = self.path.read_bytes()
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise IntegrityError(f"{self.path} changed while fetch was running", hint="run the same command again")
        return content


def verify(link: Link, path: Path, actual_sha256: str) -> VerifiedFile:
    """Compare a file, whose SHA-256 was just computed, with all that *link* states about it."""
    if link.sha256 not in (None, actual_sha256):
        raise wrong_hash(link, str(link.sha256), actual_sha256)
    if link.one_of and actual_sha256 not in link.one_of:
        raise wrong_hash(link, " or ".join(sorted(link.one_of)), actual_sha256)
    if link.other_hash and not link.sha256:
        name, expected = link.other_hash
        actual = hashes.of_file(path, name, expected)
        if actual != expected:
            raise wrong_hash(link, f"{name.upper()} {expected}", f"{name.upper()} {actual}")
    return VerifiedFile(path, actual_sha256, path.stat().st_size)


def wrong_hash(link: Link, expected: str, actual: str) -> IntegrityError:
    stated_by = "the index" if link.hash_origin == "index" else "your --hash, URL or lock"
    received_from = link.path or urls.redact(link.url or "")
    return IntegrityError(
        f"{link.filename} is complete, but has the wrong hash",
        f"expected {expected}, from {stated_by}",
        f"received {actual}, from {received_from}",
        hint="the file was replaced, a proxy changed it, or the published hash is wrong; ask its publisher",
    )
