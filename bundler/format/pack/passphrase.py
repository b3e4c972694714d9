"""Passphrases for packs. AES zip stretches one with only 1,000 rounds of PBKDF2, so its strength is all there is."""

from __future__ import annotations

import json
import math
import re
import secrets
import textwrap
from pathlib import Path

from bundler.errors import UsageError
from bundler.system import text

_ALPHABET = "23456789abcdefghjkmnpqrstuvwxyz"
_CLASSES = ((r"[a-z]", 26), (r"[A-Z]", 26), (r"[0-9]", 10), (r"[^a-zA-Z0-9]", 20))
_STRONG_BITS = 90
_UNDECODED = re.compile("[\udc80-\udcff]")


def generate() -> str:
    """About 124 bits, with no look-alike characters."""
    letters = "".join(secrets.choice(_ALPHABET) for _ in range(25))
    return "-".join(textwrap.wrap(letters, 5))


def read(file: Path, *, is_new: bool) -> str:
    """The first line of *file*. Bytes that are not UTF-8 are kept as they are, and refused for a new pack."""
    data = text.read_bytes(file)
    encoding = json.detect_encoding(data)
    # surrogateescape cannot hold broken UTF-16. What takes its place never gets past `encode_new`.
    content = data.decode(encoding, "surrogateescape" if encoding.startswith("utf-8") else "replace")
    words = content.lstrip("\r\n").partition("\n")[0].rstrip("\r")
    if not words:
        raise UsageError(f"{file} is empty", hint="put the passphrase on its first line")
    if is_new and _UNDECODED.search(words):
        raise UsageError(
            f"the passphrase in {file} is not UTF-8 text",
            "nobody could type those bytes on the other side",
            hint="save the file as UTF-8, or keep to ASCII",
        )
    return words


def encode_new(passphrase: str) -> bytes:
    """The bytes that a new pack is encrypted with."""
    if not passphrase:
        raise UsageError("the passphrase is empty", hint="leave it out to have a strong one generated")
    if text.REPLACEMENT in passphrase:
        raise UsageError(
            "the passphrase holds U+FFFD, which stands for a letter that was lost in decoding",
            hint="type it again, and save it as UTF-8",
        )
    return passphrase.encode(errors="surrogateescape")


def encodings_to_try(passphrase: str) -> list[bytes]:
    """Its own bytes, and then those that release 0.2.0 made of a file that was not UTF-8.

    That release put U+FFFD for each bad byte. No new pack takes that character, so the second opens only its packs.
    """
    given = passphrase.encode(errors="surrogateescape")
    return list(dict.fromkeys([given, given.decode(errors="replace").encode()]))


def is_weak(passphrase: str) -> bool:
    """A rough bound from above: what fails it is weak for sure, and what passes may still be guessable."""
    alphabet = sum(size for pattern, size in _CLASSES if re.search(pattern, passphrase))
    length = len(re.sub(r"(.+?)\1+", r"\1", passphrase))
    return length * math.log2(alphabet or 1) < _STRONG_BITS
