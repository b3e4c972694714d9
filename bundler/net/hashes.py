"""Parses and computes the hashes that publishers and users state, in any algorithm that hashlib has."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from bundler.errors import UsageError
from bundler.system import disk

SHA256 = "sha256"
GIT_BLOB = "git-blob"  # the id by which git names a file's content: a SHA-1, or in newer repositories a SHA-256
# Those that every Python has, and then others that OpenSSL usually adds.
_NAMES = hashlib.algorithms_guaranteed | (hashlib.algorithms_available & {"sha512_224", "sha512_256", "sm3"})
# uv and PyPI state a BLAKE2b of 256 bits, and hashlib's default has 512. SHAKE has no length of its own.
_DIGITS = {"blake2b": (64, 128), "shake_128": (32, 64), "shake_256": (64, 128), GIT_BLOB: (40, 64)}
_BY_DIGITS = {32: "md5", 40: "sha1", 64: SHA256, 128: "sha512"}
_DIGEST = re.compile(r"[0-9a-fA-F]{32,}")


class Hash(NamedTuple):
    name: str  # as hashlib spells it
    value: str  # in lower case

    @classmethod
    def of(cls, name: str, value: object) -> Hash:
        """From any usual spelling, such as ``SHA-256`` or ``sha3-256``."""
        name = name.strip().lower().replace("sha-", "sha").replace("-", "_")
        return cls("blake2b" if name == "blake2b_256" else name, str(value or "").strip().lower())

    @classmethod
    def parse(cls, words: str) -> Hash:
        """From ``NAME:VALUE`` or ``NAME=VALUE``."""
        name, _, value = words.replace("=", ":").partition(":")
        return cls.of(name, value)

    @property
    def is_known(self) -> bool:
        """Whether its algorithm is one that can be computed here."""
        return self.name in _NAMES or self.name == GIT_BLOB

    @property
    def is_well_formed(self) -> bool:
        return self.is_known and len(self.value) in _digits(self.name) and bool(_DIGEST.fullmatch(self.value))

    def __str__(self) -> str:
        return self.value if self.name == SHA256 else f"{self.name.upper()} {self.value}"


@dataclass(frozen=True)
class AllowedHashes:
    """What one requirement or lock entry allows. As with pip's `--hash`, a file must have one of them."""

    hashes: frozenset[Hash]
    unhashed_files: frozenset[str] = frozenset()  # the names of those that the lock lists with no hash

    def verdict(self, filename: str, sha256: str | None) -> bool | None:
        """Whether a file of this name and SHA-256 is allowed, or None if only its bytes can tell."""
        if filename in self.unhashed_files or (SHA256, sha256) in self.hashes:
            return True
        return False if sha256 and all(name == SHA256 for name, _ in self.hashes) else None

    def __str__(self) -> str:
        return " or ".join(map(str, sorted(self.hashes)))


# All that the user's requirements, locks and URLs state about one file. It must meet each.
UserHashes = frozenset[AllowedHashes]


def any_of(stated: Iterable[str], where: str, unhashed_files: Iterable[str] = ()) -> UserHashes:
    """For a list of ``NAME:VALUE``, one for each file of a release. *where* names the list in an error."""
    hashes = frozenset(map(Hash.parse, stated))
    _require_checkable(hashes, where)
    return frozenset([AllowedHashes(hashes, frozenset(unhashed_files))] if hashes else [])


def of_files(files: Iterable[tuple[str, str]], where: str) -> UserHashes:
    """For a lock's list of a release's files: each one's name, and its ``NAME:VALUE`` or nothing.

    The PyTorch index has no hash for some files, and the hashes of their neighbours must not rule them out.
    """
    listed = list(files)
    return any_of((stated for _, stated in listed if stated), where, (name for name, stated in listed if not stated))


def all_of(stated: Iterable[Hash], where: str) -> UserHashes:
    """For several hashes of one file. One in an unknown algorithm is passed over if another can be checked."""
    hashes = list(stated)
    checkable = [each for each in hashes if each.is_known] or hashes
    _require_checkable(checkable, where)
    return frozenset(AllowedHashes(frozenset([each])) for each in checkable)


def _require_checkable(stated: Iterable[Hash], where: str) -> None:
    """To pass over a mistyped hash would leave the user believing that it was checked."""
    for each in sorted(stated):
        if not each.is_known:
            raise UsageError(
                f"{where} has a hash that cannot be checked",
                f"{each.name[:20]!r} is not an algorithm that this Python has",
                hint="state a sha256, with the algorithm's name before its 64 hex digits",
            )
        if not each.is_well_formed:
            digits = " or ".join(map(str, _digits(each.name)))
            raise UsageError(
                f"the {each.name} of {where} is not a hash",
                f"it should be {digits} hex digits, and it is {each.value!r} ({len(each.value)} characters)",
                hint="copy it again, or take it off",
            )


def sha256_among(stated: Iterable[Hash]) -> str | None:
    return next((each.value for each in stated if each.name == SHA256 and each.is_well_formed), None)


def in_table(table: Mapping[str, object]) -> list[Hash]:
    return [Hash.of(name, value) for name, value in table.items()]


def in_fragment(fragment: str) -> list[Hash]:
    """The hashes in a URL's fragment, such as ``egg=name&md5=...``. conda writes a bare digest, or ``sha256:...``."""
    if _DIGEST.fullmatch(fragment) and len(fragment) in _BY_DIGITS:
        return [Hash.of(_BY_DIGITS[len(fragment)], fragment)]
    pairs = parse_qsl(fragment.replace(":", "="), keep_blank_values=True)
    found = [Hash.of(name, value) for name, value in pairs if name not in ("egg", "subdirectory")]
    return [each for each in found if each.is_known or _DIGEST.fullmatch(each.value)]


def of_bytes(content: bytes, stated: Hash) -> Hash:
    """The hash of *content* to compare with the *stated* one."""
    hasher = _hasher(stated, len(content))
    hasher.update(content)
    return _result(hasher, stated)


def of_file(path: Path, stated: Iterable[Hash]) -> set[Hash]:
    """The file's SHA-256, and its hash in the algorithm of each *stated* one, all from one reading."""
    samples = {(each.name, len(each.value)): each for each in stated if each.name != SHA256}
    hashers = {sample: _hasher(sample, path.stat().st_size) for sample in samples.values()}

    def update(chunk: bytes) -> None:
        for hasher in hashers.values():
            hasher.update(chunk)

    with path.open("rb", buffering=0) as file:
        sha256, _ = disk.digest(file, update)
    return {Hash(SHA256, sha256), *(_result(hasher, sample) for sample, hasher in hashers.items())}


def _digits(name: str) -> tuple[int, ...]:
    # FIPS mode allows MD5 and SHA-1 only with this flag.
    return _DIGITS.get(name) or (2 * hashlib.new(name, usedforsecurity=False).digest_size,)


def _hasher(stated: Hash, size: int) -> Any:
    if stated.name == GIT_BLOB:
        return hashlib.new(SHA256 if len(stated.value) == 64 else "sha1", b"blob %d\0" % size, usedforsecurity=False)
    if stated.name == "blake2b" and len(stated.value) == 64:
        return hashlib.blake2b(digest_size=32)
    return hashlib.new(stated.name, usedforsecurity=False)


def _result(hasher: Any, stated: Hash) -> Hash:
    is_shake = stated.name.startswith("shake")
    return Hash(stated.name, hasher.hexdigest(len(stated.value) // 2) if is_shake else hasher.hexdigest())
