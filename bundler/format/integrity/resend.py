"""The short code that names lost files, made to be copied onto paper.

It is Crockford's base 32, which has no look-alike letters: three characters of the bundle's id, the files' places in
its sorted list (as gaps, or as a bitmap if that is shorter), and two characters that catch a slip of the pen.
"""

from __future__ import annotations

import hashlib
import re
from typing import Iterable, Sequence

from bundler.errors import UsageError
from bundler.format.manifest import SUMS, Manifest

_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_LOOK_ALIKES = str.maketrans("OIL", "011")
_GAPS, _BITMAP = 0, 1


def _fingerprint(data: object, length: int) -> list[int]:
    return [byte % 32 for byte in hashlib.sha256(repr(data).encode()).digest()[:length]]


def _bundle_mark(manifest: Manifest) -> list[int]:
    return _fingerprint((manifest.id, manifest.base, len(manifest.paths)), 3)


def _as_gaps(places: Sequence[int]) -> list[int]:
    digits = [_GAPS]
    for before, place in zip([-1, *places], places):
        gap = place - before - 1
        while gap >= 16:
            digits.append(16 + gap % 16)
            gap //= 16
        digits.append(gap)
    return digits


def _as_bitmap(places: Sequence[int]) -> list[int]:
    bits = sum(1 << place for place in places)
    return [_BITMAP, *(bits >> shift & 31 for shift in range(0, bits.bit_length(), 5))]


def _places(form: int, digits: Sequence[int]) -> list[int]:
    if form == _BITMAP:
        return [5 * index + bit for index, digit in enumerate(digits) for bit in range(5) if digit >> bit & 1]
    places, place, gap, scale = [], -1, 0, 1
    for digit in digits:
        gap, scale = gap + digit % 16 * scale, scale * 16
        if digit < 16:
            place, gap, scale = place + gap + 1, 0, 1
            places.append(place)
    return places


def encode(manifest: Manifest, lost: Iterable[str]) -> str:
    wanted = set(lost)
    places = [place for place, path in enumerate(manifest.paths) if path in wanted]
    digits = _bundle_mark(manifest) + min(_as_gaps(places), _as_bitmap(places), key=len)
    code = "".join(_ALPHABET[digit] for digit in digits + _fingerprint(digits, 2))
    return "-".join(code[start : start + 4] for start in range(0, len(code), 4))


def hint(code: str) -> str:
    return f"to have just these files sent again, run `bundle pack BUNDLE --only {code} -o DIR` where it was fetched"


def _named(manifest: Manifest, words: str) -> list[str]:
    names = {name.strip().replace("\\", "/") for name in words.split(",")} - {""}
    found = {name: [path for path in manifest.paths if name in (path, path.rpartition("/")[2])] for name in names}
    unknown = sorted(name for name in names if not found[name])
    if unknown and (len(unknown) < len(names) or "/" in words):
        raise UsageError(f"this bundle has no file {unknown[0]}", hint=f"{SUMS} lists its files")
    return sorted({path for paths in found.values() for path in paths})


def decode(manifest: Manifest, code: str) -> list[str]:
    """The paths that a code stands for. Where no code could be made, it is the files' names, with commas between."""
    if named := _named(manifest, code):
        return named
    digits = [_ALPHABET.find(letter) for letter in re.sub(r"[\W_]", "", code).upper().translate(_LOOK_ALIKES)]
    if len(digits) < 7 or -1 in digits or digits[-2:] != _fingerprint(digits[:-2], 2):
        raise UsageError(f"the code {code} has a mistake in it", hint="compare it with what `verify` printed")
    paths, places = manifest.paths, _places(digits[3], digits[4:-2])
    if digits[:3] != _bundle_mark(manifest) or max(places, default=0) >= len(paths):
        raise UsageError(f"the code {code} belongs to another bundle", hint="name the bundle that was sent")
    return [paths[place] for place in places]
