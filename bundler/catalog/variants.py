"""Reads manifests/variants.toml: the distributions that are builds of one project, such as OpenCV's four."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain

from bundler.catalog.data import load


@dataclass(frozen=True)
class Family:
    tiers: tuple[tuple[str, ...], ...] = ()  # the most capable first

    @property
    def names(self) -> list[str]:
        return list(chain.from_iterable(self.tiers))

    def tier_of(self, name: str) -> int:
        return next(number for number, tier in enumerate(self.tiers) if name in tier)


@dataclass(frozen=True)
class Variants:
    families: tuple[Family, ...]


def family_of(name: str) -> Family:
    """An empty one, for a distribution that has no known variants."""
    families = load(Variants, "variants.toml").families
    return next((family for family in families if name in family.names), Family())
