"""The checks that a bundle must pass before fetch calls it done."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Protocol

from bundler.components.arrival import Arrival
from bundler.components.wheels.checks import check_wheels_coexist
from bundler.events import Note
from bundler.fetch.checks.hashes import check_published_hashes
from bundler.format.manifest import Manifest


class Check(Protocol):
    def __call__(self, manifest: Manifest, arrivals: Mapping[str, Arrival]) -> Iterable[Note]:
        """Give notes, or raise to refuse the bundle. *arrivals* are by path, and lack what is left to a base."""


CHECKS: tuple[Check, ...] = (check_published_hashes, check_wheels_coexist)
