"""Sets of one package's releases, as the bits of an integer.

A package's releases are known and finite, so a requirement is just the set of those that meet it. Unlike a range of
versions, such a set is exact for build labels, `===` and URLs, and has no gaps for the search to rule out one by one.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, cast

from packaging.specifiers import Specifier
from packaging.version import InvalidVersion, Version

Number = tuple[int, tuple[int, ...]]  # a version's epoch and release, without trailing zeros


class _Relation(NamedTuple):
    is_subset: bool
    is_disjoint: bool


class ReleaseSet:
    """Positions in a list of releases. It has the methods that nab-resolver asks of a range."""

    __slots__ = ("bits",)

    def __init__(self, bits: int) -> None:
        self.bits = bits  # a negative integer has ones without end, which makes it a complement

    @classmethod
    def empty(cls) -> ReleaseSet:
        return cls(0)

    @classmethod
    def full(cls) -> ReleaseSet:
        return cls(-1)

    @classmethod
    def singleton(cls, version: int) -> ReleaseSet:
        return cls(1 << version)

    @classmethod
    def of(cls, positions: Iterable[int]) -> ReleaseSet:
        return cls(sum(1 << position for position in set(positions)))

    @property
    def is_empty(self) -> bool:
        return not self.bits

    def __iter__(self) -> Iterator[int]:
        """Lowest first. A complement never ends."""
        remaining = self.bits
        while remaining:
            lowest = remaining & -remaining
            yield lowest.bit_length() - 1
            remaining ^= lowest

    def __contains__(self, position: int) -> bool:
        return bool(self.bits >> position & 1)

    def __and__(self, other: object) -> ReleaseSet:
        return ReleaseSet(self.bits & cast(ReleaseSet, other).bits)

    def __or__(self, other: object) -> ReleaseSet:
        return ReleaseSet(self.bits | cast(ReleaseSet, other).bits)

    def __sub__(self, other: object) -> ReleaseSet:
        return ReleaseSet(self.bits & ~cast(ReleaseSet, other).bits)

    def __invert__(self) -> ReleaseSet:
        return ReleaseSet(~self.bits)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ReleaseSet) and self.bits == other.bits

    def __hash__(self) -> int:
        return hash(self.bits)

    def is_subset(self, other: ReleaseSet) -> bool:
        return not self.bits & ~other.bits

    def is_superset(self, other: ReleaseSet) -> bool:
        return other.is_subset(self)

    def is_disjoint(self, other: ReleaseSet) -> bool:
        return not self.bits & other.bits

    def relation(self, other: ReleaseSet) -> _Relation:
        shared = self.bits & other.bits
        return _Relation(shared == self.bits, not shared)


def _number(epoch: int, release: tuple[int, ...]) -> Number:
    while release and not release[-1]:
        release = release[:-1]
    return epoch, release


def _turning_points(specifier: Specifier) -> list[Number]:
    """The version numbers at which a specifier's answer can change."""
    try:
        version = Version(specifier.version.removesuffix(".*"))
    except InvalidVersion:
        return []  # `===` with any text, which no release has
    points = [_number(version.epoch, version.release)]
    if specifier.operator == "~=" or specifier.version.endswith(".*"):
        prefix = version.release[:-1] if specifier.operator == "~=" else version.release
        points.append(_number(version.epoch, (*prefix[:-1], prefix[-1] + 1)))
    return points


class SortedVersions:
    """Tells which of many versions meet a specifier, by asking packaging about only a few of them."""

    def __init__(self, newest_first: Sequence[Version]) -> None:
        self._versions = newest_first[::-1]
        self._numbers = [_number(version.epoch, version.release) for version in self._versions]

    def meeting(self, specifier: Specifier) -> int:
        """As bits, with the newest version in the lowest."""
        count = len(self._versions)
        edges = {0, count}
        for point in _turning_points(specifier):
            # The pre-releases, post-releases and builds of this very number are each a stretch of their own.
            edges.update(range(bisect_left(self._numbers, point), bisect_right(self._numbers, point) + 1))
        bits = 0
        for start, end in pairwise(sorted(edges)):
            if specifier.contains(self._versions[start], prereleases=True):
                bits |= (1 << (count - start)) - (1 << (count - end))
        return bits
