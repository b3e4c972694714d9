"""Parses and computes the hashes that publishers and users state, in any of hashlib's algorithms."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import parse_qsl

from bundler.system import disk

GIT_BLOB = "git-blob"  # the id by which git names a file's content: a SHA-1, or in newer repositories a SHA-256
# hashlib's names, the most preferred first.
NAMES = (
    *("sha256", "sha512", "sha384", "sha3_512", "sha3_384", "sha3_256", "blake2b", "blake2s"),
    *("sha224", "sha3_224", "sha1", "md5"),
)


def of_file(path: Path, name: str, stated: str) -> str:
    """The hash to compare with the *stated* one."""
    algorithm = name
    if name == GIT_BLOB:
        algorithm = "sha256" if len(stated) == digits("sha256") else "sha1"
    # FIPS mode allows MD5 and SHA-1 only with this flag.
    hasher = hashlib.new(algorithm, usedforsecurity=False)
    if name == GIT_BLOB:
        hasher.update(b"blob %d\0" % path.stat().st_size)
    with path.open("rb", buffering=0) as file:
        while chunk := file.read(disk.CHUNK):
            hasher.update(chunk)
    return hasher.hexdigest()


def digits(name: str) -> int:
    return 2 * hashlib.new(name, usedforsecurity=False).digest_size


def is_well_formed(name: str, value: str) -> bool:
    return len(value) == digits(name) and bool(re.fullmatch("[0-9a-f]+", value))


def known(stated: Mapping[str, object]) -> dict[str, str]:
    """The hashes that can be checked, in hashlib's spelling and lower case, the most preferred first."""
    respelt = {name.lower().replace("sha-", "sha").replace("-", "_"): value for name, value in stated.items()}
    return {name: str(respelt[name] or "").strip().lower() for name in NAMES if name in respelt}


def in_fragment(fragment: str) -> dict[str, str]:
    """The hashes in a URL's fragment, such as ``egg=name&md5=...``. People also write ``sha256:...``."""
    return known(dict(parse_qsl(fragment.replace(":", "="), keep_blank_values=True)))
