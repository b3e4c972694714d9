"""Finds what a destination really holds, whichever tool put it there."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Mapping, Sequence

from bundler.archive.wheel import Metadata
from bundler.format.components import ROLES
from bundler.format.recorded_request import IMPLIED, RequestLine, implied_line
from bundler.install.receipt import ReceiptEntry, key, split_key
from bundler.install.requests.record import WHEEL, HeldPackage, InstalledRequest
from bundler.python_env.distributions import Distribution

ANOTHER_TOOL = "another tool"
_SEEDS = ("pip", "setuptools", "wheel")  # a venv may have come with them


@dataclass(frozen=True)
class FoundPackage:
    key: str
    version: str
    digest: str | None = None  # of the bundle's file that it came from. None if another tool installed it.
    held: HeldPackage | None = None  # None if no bundle that records requests installed it
    distribution: Distribution | None = None
    own_line: RequestLine | None = None  # if somebody asked for it, and no recorded request says so
    is_below: bool = False  # it is in the environment that this one is layered on

    @property
    def name(self) -> str:
        return split_key(self.key)[1]

    @property
    def tool(self) -> str:
        return (self.distribution and self.distribution.installer) or ANOTHER_TOOL

    @property
    def is_irremovable(self) -> bool:
        """conda would go on believing in its package."""
        return self.is_below or (not self.digest and self.tool == "conda")

    @property
    def metadata(self) -> Metadata | None:
        return self.distribution.metadata if self.distribution else None


def survey(
    entries: Mapping[str, ReceiptEntry], installed: Sequence[Distribution], request: InstalledRequest
) -> dict[str, FoundPackage]:
    """By key. *entries* are the receipts', and *installed* is what the Python environment holds."""
    found = {}
    for entry_key, entry in entries.items():
        if split_key(entry_key)[0] in ROLES.keys() - {WHEEL}:
            found[entry_key] = _ours(entry_key, entry, request, None)

    # pip marks what the user asked for from 20.2 on. With no such mark anywhere, its packages could all be wanted.
    pip_marks = any(each.installer == "pip" and each.requested for each in installed if each.name not in _SEEDS)
    for distribution in installed:
        entry_key = key(WHEEL, distribution.name)
        own = entries.get(entry_key)
        if own and own.fingerprint == distribution.fingerprint:
            found[entry_key] = _ours(entry_key, own, request, distribution)
            continue
        is_dependency = distribution.installer == "pip" and pip_marks and not distribution.requested
        line = RequestLine(IMPLIED, distribution.name, distribution.name, origin=distribution.installer or ANOTHER_TOOL)
        own_line = None if is_dependency and distribution.name not in _SEEDS else line.with_id("")
        found[entry_key] = FoundPackage(entry_key, distribution.metadata.version, None, None, distribution, own_line)
    return found


def _ours(
    entry_key: str, entry: ReceiptEntry, request: InstalledRequest, distribution: Distribution | None
) -> FoundPackage:
    held = request.packages.get(entry_key)
    if held and held.digest == entry.sha256:
        return FoundPackage(entry_key, entry.version, entry.sha256, held, distribution)
    own_line = implied_line(*split_key(entry_key)) if entry.requested else None
    return FoundPackage(entry_key, entry.version, entry.sha256, None, distribution, own_line)
