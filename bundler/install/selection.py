"""Which packages --only takes, and which --exact removes."""

from __future__ import annotations

import difflib
from dataclasses import replace
from typing import Collection, Mapping, Sequence

from packaging.utils import canonicalize_name

from bundler.errors import UsageError
from bundler.format.manifest import Package
from bundler.install.receipt import ReceiptEntry, key


def select(packages: Sequence[Package], only: Sequence[str]) -> list[Package]:
    """The packages that *only* names, which count as asked for, and all that they need."""
    if not only:
        return list(packages)
    words = [word.strip() for value in only for word in value.strip(", ").split(",")]
    offered = {canonicalize_name(package.name) for package in packages}
    for word in words:
        if canonicalize_name(word) not in offered:
            near = difflib.get_close_matches(canonicalize_name(word), offered, n=1)
            hint = f"did you mean {near[0]}?" if near else "--only takes names alone, as `show` lists them"
            raise UsageError(f"this bundle holds no package named {word!r}", hint=hint)

    named = {canonicalize_name(word) for word in words}
    taken = set(named)
    waiting = list(named)
    while waiting:
        dependent = waiting.pop()
        for package in packages:
            name = canonicalize_name(package.name)
            if name not in taken and dependent in map(canonicalize_name, package.required_by):
                taken.add(name)
                waiting.append(name)
    return [
        replace(package, requested=canonicalize_name(package.name) in named)
        for package in packages
        if canonicalize_name(package.name) in taken
    ]


def surplus(
    entries: Mapping[str, ReceiptEntry], packages: Sequence[Package], spared: Collection[str]
) -> dict[str, ReceiptEntry]:
    """What earlier bundles installed, and one with these *packages* does not hold."""
    staying = {*spared, *(key(package.role, package.name) for package in packages)}
    return {entry_key: entry for entry_key, entry in entries.items() if not (entry_key in staying or entry.essential)}
