"""Passphrases for packs. AES zip stretches one with only 1,000 rounds of PBKDF2, so its strength is all there is."""

from __future__ import annotations

import math
import re
import secrets
import textwrap

_ALPHABET = "23456789abcdefghjkmnpqrstuvwxyz"
_CLASSES = ((r"[a-z]", 26), (r"[A-Z]", 26), (r"[0-9]", 10), (r"[^a-zA-Z0-9]", 20))
_STRONG_BITS = 90


def generate() -> str:
    """About 124 bits, with no look-alike characters."""
    letters = "".join(secrets.choice(_ALPHABET) for _ in range(25))
    return "-".join(textwrap.wrap(letters, 5))


def is_weak(passphrase: str) -> bool:
    """A rough bound from above: what fails it is weak for sure, and what passes may still be guessable."""
    alphabet = sum(size for pattern, size in _CLASSES if re.search(pattern, passphrase))
    length = len(re.sub(r"(.+?)\1+", r"\1", passphrase))
    return length * math.log2(alphabet or 1) < _STRONG_BITS
