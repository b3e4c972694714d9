"""Which packages --only takes, and which --exact removes."""

from __future__ import annotations

import difflib
from dataclasses import replace
from itertools import chain
from typing import Sequence

from packaging.utils import NormalizedName, canonicalize_name

from bundler.errors import UsageError
from bundler.format.manifest import Environment, Package
from bundler.install.installer import Entries, InstallPlan
from bundler.install.options import Change, Notices
from bundler.install.receipt import key, owned_paths, split_key
from bundler.install.requests.merge import Merge
from bundler.install.staging import Staging
from bundler.system import graph


def select(packages: Sequence[Package], only: Sequence[str]) -> list[Package]:
    """The packages that *only* names, which count as asked for, and all that they need."""
    if not only:
        return list(packages)
    joined = ",".join(value.strip(", ") for value in only)
    words = [word.strip() for word in joined.split(",")]
    offered = {canonicalize_name(package.name) for package in packages}
    for word in words:
        if canonicalize_name(word) not in offered:
            near = difflib.get_close_matches(canonicalize_name(word), offered, n=1)
            hint = f"did you mean {near[0]}?" if near else "--only takes names alone, as `show` lists them"
            raise UsageError(f"this bundle holds no package named {word!r}", hint=hint)

    def dependencies(name: NormalizedName) -> list[NormalizedName]:
        return [canonicalize_name(each.name) for each in packages if name in map(canonicalize_name, each.required_by)]

    named = {canonicalize_name(word) for word in words}
    taken = graph.reachable(named, dependencies)
    return [
        replace(package, requested=canonicalize_name(package.name) in named)
        for package in packages
        if canonicalize_name(package.name) in taken
    ]


def surplus(
    entries: Entries, environment: Environment, merge: Merge, plans: Sequence[InstallPlan], notices: Notices
) -> Entries:
    """What --exact removes: what earlier bundles installed, and this environment does not hold.

    A bundle with no wheels describes no whole environment, so it speaks only for the sorts of thing that it holds.
    An update from a probe does not speak for the sorts of thing that a probe leaves out.
    """
    spared = set(chain.from_iterable(plan.spared for plan in plans))
    spared.update(key(package.role, package.name) for package in environment.packages)
    spared.update(merge.unlisted)
    roles = {package.role for package in environment.packages}
    if "wheel" not in roles:
        others = {name for name in chain.from_iterable(entries.values()) if split_key(name)[0] not in roles}
        if any(split_key(name)[0] == "wheel" for name in others):
            notices.tell("exact", "this bundle has no wheels, so --exact removes no Python package")
        spared.update(others)
    surplus = {}
    for root, installed in entries.items():
        surplus[root] = {name: entry for name, entry in installed.items() if not (name in spared or entry.essential)}
    return surplus


def surplus_changes(surplus: Entries, planned: Sequence[Change]) -> list[Change]:
    already_leaving = {change.name for change in planned if change.action == "remove"}
    leaving = chain.from_iterable(entries.items() for entries in surplus.values())
    changes = [Change(split_key(entry_key)[1], "remove", previous=entry.version) for entry_key, entry in leaving]
    return [change for change in changes if change.name not in already_leaving]


def stage_surplus(staging: Staging, entries: Entries, surplus: Entries) -> None:
    """An installer may have removed some of it already, in its own way."""
    for root, leaving in surplus.items():
        left_over = [entries[root].pop(entry_key) for entry_key in leaving if entry_key in entries[root]]
        staging.remove_files(sorted(owned_paths(left_over, root) - owned_paths(entries[root].values(), root)))
