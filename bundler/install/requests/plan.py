"""Surveys the destinations, merges the bundle's request with theirs, and refuses an update that conflicts."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Collection, Mapping, Sequence

from bundler.errors import IntegrityError
from bundler.format.components import COMPONENTS
from bundler.format.manifest import Environment, Manifest, Package
from bundler.format.recorded_request import VARIABLE, package_key
from bundler.install.file_source import FileSource
from bundler.install.lower_layer import LowerLayer
from bundler.install.options import MOST_LISTED, Change, InstallOptions, Notices, probe_advice
from bundler.install.receipt import Receipt, ReceiptEntry, split_key
from bundler.install.requests.merge import Meeting, Merge, merge_whole
from bundler.install.requests.record import InstalledRequest
from bundler.install.requests.survey import FoundPackage, survey
from bundler.install.requests.update import merge_update
from bundler.python_env import distributions
from bundler.system import text

_EDITABLE_ROLES = ("folder", "tree")


def find_packages(receipts: Mapping[Path, Receipt], lower: LowerLayer | None) -> dict[str, FoundPackage]:
    """What the destinations hold, and what they see of a lower layer. The first of the *receipts* keeps the request."""
    found = {}
    for root, receipt in reversed(list(lower.receipts.items())) if lower else ():
        below = find_packages({root: receipt}, None)
        found.update({key: replace(each, is_below=True, own_line=None) for key, each in below.items()})
    entries: dict[str, ReceiptEntry] = {}
    sites: dict[Path, None] = {}
    for root, receipt in receipts.items():
        entries.update(receipt.packages)
        sites.update(dict.fromkeys(distributions.sites_under(root)))
    request = next(iter(receipts.values())).request or InstalledRequest()
    return {**found, **survey(entries, distributions.installed(sites), request)}


def meet(
    manifest: Manifest,
    environment: Environment,
    receipts: Mapping[Path, Receipt],
    lower: LowerLayer | None,
    python: str | None,
) -> Meeting:
    """*python* is the version that markers are read for."""
    installed = next(iter(receipts.values())).request or InstalledRequest()
    found = find_packages(receipts, lower)
    if not _has_wheels(environment):
        found = {key: each for key, each in found.items() if not each.distribution}
    packages = tuple(_with_known_facts(package, manifest, found.get(package.key)) for package in environment.packages)
    environment = replace(environment, packages=packages)
    machine = replace(environment.target, python=python or environment.target.python)
    return Meeting(manifest, environment, installed, found, machine)


def _with_known_facts(package: Package, manifest: Manifest, found: FoundPackage | None) -> Package:
    """A probe leaves out what the hub said of a model, so an update that was made from one lacks it too."""
    is_the_same = found and found.digest == manifest.digest_of(package)
    if package.model and not package.model.origin and is_the_same and found and found.held:
        return replace(package, model=found.held.package.model)
    return package


def _has_wheels(environment: Environment) -> bool:
    return COMPONENTS["wheels"] in environment.components


def plan_merge(
    meeting: Meeting,
    packages: Sequence[Package],
    receipts: Mapping[Path, Receipt],
    source: FileSource,
    options: InstallOptions,
    notices: Notices,
) -> Merge:
    """*packages* are the environment's, less those that --only leaves out."""
    root = next(iter(receipts))
    # These three flags ask for the bundle's own files. The parts of libtorch and of R's torch go only with each other.
    is_update = meeting.manifest.base and meeting.request.steps and _has_wheels(meeting.environment)
    if is_update and not (options.only or options.exact or options.reinstall):
        readable = {package.key for package in packages if source.has(package)}
        merge = merge_update(meeting, readable, force=options.force)
    else:
        merge = merge_whole(meeting, packages, exact=options.exact)

    if merge.conflicts:
        notices.refuse_unless_forced(
            IntegrityError(
                f"this update conflicts with what has been installed in {root} since its base",
                *text.some_lines(merge.conflicts, MOST_LISTED),
                hint=probe_advice(root),
            )
        )
    for note in merge.notes:
        notices.listener.note(note)
    leaving = [key for key in merge.leaving if not meeting.found[key].is_irremovable]
    leaving += _dropped_variables(meeting)
    installed = set().union(*(receipt.packages for receipt in receipts.values()))
    unlisted = {key for key in installed - set(leaving) if split_key(key)[0] in meeting.request.unlisted_roles}
    return replace(merge, leaving=_without_work(leaving, receipts, notices), unlisted=unlisted)


def _dropped_variables(meeting: Meeting) -> list[str]:
    """A later update of the chain may have set one again."""
    names = [name for role, name in (split_key(former.key) for former in meeting.dropped) if role == VARIABLE]
    return [package_key(VARIABLE, name) for name in names if name not in meeting.environment.variables]


def _without_work(leaving: Collection[str], receipts: Mapping[Path, Receipt], notices: Notices) -> set[str]:
    """A folder that somebody has worked in stays, and so does what the destination stands on."""
    keys = set(leaving)
    for root, receipt in receipts.items():
        for key in keys & receipt.packages.keys():
            role, name = split_key(key)
            if receipt.packages[key].essential:
                keys.remove(key)
            elif role in _EDITABLE_ROLES and not (notices.force or receipt.packages[key].is_intact(root)):
                notices.warn(name, f"the update drops {name}, but it stays: its files have been changed")
                keys.remove(key)
    return keys


def leaving_entries(
    merge: Merge, entries: Mapping[Path, Mapping[str, ReceiptEntry]]
) -> dict[Path, dict[str, ReceiptEntry]]:
    """Those whose files the driver is to remove, if no installer does that in its own way."""
    leaving = {}
    for root, installed in entries.items():
        leaving[root] = {key: entry for key, entry in installed.items() if key in merge.leaving}
    return leaving


def staying_changes(merge: Merge) -> list[Change]:
    return [Change(split_key(key)[1], "keep", version) for key, version in merge.staying.items()]
