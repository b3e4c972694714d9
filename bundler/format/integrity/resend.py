"""The short code that names lost files, made to be copied onto paper.

It is Crockford's base 32, which has no look-alike letters: three characters of the bundle's id, the files' places in
its sorted list (as gaps, or as a bitmap if that is shorter), and two characters that catch a slip of the pen.
"""

from __future__ import annotations

import hashlib
import posixpath
import re
from typing import Iterable, Sequence

from bundler.errors import UsageError
from bundler.format.manifest import SUMS, Manifest

_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_LOOK_ALIKES = str.maketrans("OIL", "011")
_GAPS, _BITMAP = 0, 1
_BITS = 5  # in one character
_MARK_LENGTH = 3
_CHECK_LENGTH = 2


def _fingerprint(data: object, length: int) -> list[int]:
    return [byte % 32 for byte in hashlib.sha256(repr(data).encode()).digest()[:length]]


def _bundle_mark(manifest: Manifest) -> list[int]:
    return _fingerprint((manifest.id, manifest.base, len(manifest.paths)), _MARK_LENGTH)


def _as_gaps(places: Sequence[int]) -> list[int]:
    """Each gap in base 16, lowest digit first. A digit of 16 or more says that another follows."""
    digits = [_GAPS]
    for before, place in zip([-1, *places], places):
        gap = place - before - 1
        while gap >= 16:
            digits.append(16 + gap % 16)
            gap //= 16
        digits.append(gap)
    return digits


def _from_gaps(digits: Sequence[int]) -> list[int]:
    places = []
    place = -1
    gap, scale = 0, 1
    for digit in digits:
        gap += digit % 16 * scale
        scale *= 16
        if digit < 16:
            place += gap + 1
            places.append(place)
            gap, scale = 0, 1
    return places


def _as_bitmap(places: Sequence[int]) -> list[int]:
    bits = sum(1 << place for place in places)
    return [_BITMAP, *((bits >> shift) % 32 for shift in range(0, bits.bit_length(), _BITS))]


def _from_bitmap(digits: Sequence[int]) -> list[int]:
    bits = sum(digit << (_BITS * index) for index, digit in enumerate(digits))
    return [place for place in range(bits.bit_length()) if bits & (1 << place)]


def encode(manifest: Manifest, lost: Iterable[str]) -> str:
    wanted = set(lost)
    places = [place for place, path in enumerate(manifest.paths) if path in wanted]
    digits = _bundle_mark(manifest) + min(_as_gaps(places), _as_bitmap(places), key=len)
    digits += _fingerprint(digits, _CHECK_LENGTH)
    code = "".join(_ALPHABET[digit] for digit in digits)
    return "-".join(code[start : start + 4] for start in range(0, len(code), 4))


def hint(code: str) -> str:
    return f"to have just these files sent again, run `bundle pack BUNDLE --only {code} -o DIR` where it was fetched"


def _paths_named(manifest: Manifest, words: str) -> list[str]:
    """The files that *words* name by path or by bare name; none, if the words look like a code."""
    names = {name.strip().replace("\\", "/") for name in words.split(",")} - {""}
    paths = [path for path in manifest.paths if names & {path, posixpath.basename(path)}]
    unknown = names.difference(paths, map(posixpath.basename, paths))
    if unknown and (paths or "/" in words):
        raise UsageError(f"this bundle has no file {min(unknown)}", hint=f"{SUMS} lists its files")
    return paths


def decode(manifest: Manifest, code: str) -> list[str]:
    """The paths that a code stands for. Where no code could be made, it is the files' names, with commas between."""
    if named := _paths_named(manifest, code):
        return named
    letters = re.sub(r"[\W_]", "", code).upper().translate(_LOOK_ALIKES)
    digits = [_ALPHABET.find(letter) for letter in letters]
    body, check = digits[:-_CHECK_LENGTH], digits[-_CHECK_LENGTH:]
    if len(body) < _MARK_LENGTH + 2 or -1 in digits or check != _fingerprint(body, _CHECK_LENGTH):
        raise UsageError(f"the code {code} has a mistake in it", hint="compare it with what `verify` printed")

    mark = body[:_MARK_LENGTH]
    form, *payload = body[_MARK_LENGTH:]
    places = _from_bitmap(payload) if form == _BITMAP else _from_gaps(payload)
    paths = manifest.paths
    if mark != _bundle_mark(manifest) or max(places, default=0) >= len(paths):
        raise UsageError(f"the code {code} belongs to another bundle", hint="name the bundle that was sent")
    return [paths[place] for place in places]
