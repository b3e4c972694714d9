"""Compares a file with the hashes that its link states.

Builds, bundles and install.pyz take only a :class:`VerifiedFile`, and :func:`verify` is the only place that makes one.
"""

from __future__ import annotations

import hashlib
from collections.abc import Set
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from bundler.errors import IntegrityError
from bundler.net import hashes, urls
from bundler.net.hashes import Hash
from bundler.net.link import Link
from bundler.system import text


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
            raise _changed(self.path)
        return content


def verify(link: Link, path: Path, actual_sha256: str, size: int) -> VerifiedFile:
    """Compare a file, whose SHA-256 was just computed from *size* bytes, with all that *link* states about it."""
    sha256 = Hash(hashes.SHA256, actual_sha256)
    if link.sha256 not in (None, actual_sha256):
        raise _wrong_hash(link, {Hash(hashes.SHA256, str(link.sha256))}, {sha256}, link.hash_origin == "index")

    # The file must have one hash out of each of these sets.
    from_index = [frozenset([each]) for each in link.other_hashes]
    from_user = [each.hashes for each in link.user_hashes if link.filename not in each.unhashed_files]
    unmet = [expected for expected in from_index + sorted(from_user, key=sorted) if sha256 not in expected]
    actual = hashes.of_file(path, chain.from_iterable(unmet)) if unmet else {sha256}
    if sha256 not in actual:
        raise _changed(path)
    for expected in unmet:
        if actual.isdisjoint(expected):
            raise _wrong_hash(link, expected, actual, expected in from_index)
    return VerifiedFile(path, actual_sha256, size)


def _changed(path: Path) -> IntegrityError:
    return IntegrityError(f"{path} changed while fetch was running", hint="run the same command again")


def _wrong_hash(link: Link, expected: Set[Hash], actual: Set[Hash], is_from_index: bool) -> IntegrityError:
    stated_by = "the index" if is_from_index else "your --hash, URL or lock"
    names = {each.name for each in expected}
    received = text.listing(str(each) for each in sorted(actual) if each.name in names)
    return IntegrityError(
        f"{link.filename} is complete, but has the wrong hash",
        f"expected {' or '.join(map(str, sorted(expected)))}, from {stated_by}",
        f"received {received}, from {link.path or urls.redact(link.url or '')}",
        hint="the file was replaced, a proxy changed it, or the published hash is wrong; ask its publisher",
    )
