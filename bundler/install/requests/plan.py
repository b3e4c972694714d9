"""Surveys the destinations, merges the bundle's request with theirs, and refuses an update that conflicts."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Collection, Mapping, Sequence

from bundler.errors import IntegrityError
from bundler.format.components import COMPONENTS
from bundler.format.manifest import Environment, Manifest, Package
from bundler.install.file_source import FileSource
from bundler.install.options import MOST_LISTED, Change, InstallOptions, Notices, probe_advice
from bundler.install.receipt import Receipt, ReceiptEntry, split_key
from bundler.install.requests.merge import Meeting, Merge, merge_whole
from bundler.install.requests.record import InstalledRequest
from bundler.install.requests.survey import survey
from bundler.install.requests.update import merge_update
from bundler.python_env import distributions
from bundler.system import text

_EDITABLE_ROLES = ("folder", "tree")


def plan_merge(
    manifest: Manifest,
    environment: Environment,
    packages: Sequence[Package],
    receipts: Mapping[Path, Receipt],
    python: str | None,
    source: FileSource,
    options: InstallOptions,
    notices: Notices,
) -> Merge:
    """The first of the *receipts* keeps the request. *python* is the version that markers are read for."""
    root = next(iter(receipts))
    installed = receipts[root].request or InstalledRequest()
    entries = {key: entry for receipt in receipts.values() for key, entry in receipt.packages.items()}
    has_python = COMPONENTS["wheels"] in environment.components
    sites = [site for folder in receipts for site in distributions.sites_under(folder)] if has_python else []
    found = survey(entries, distributions.installed(dict.fromkeys(sites)), installed)
    machine = replace(environment.target, python=python or environment.target.python)
    meeting = Meeting(manifest, environment, installed, found, machine)

    # These three flags ask for the bundle's own files. The parts of libtorch and of R's torch go only with each other.
    is_update = manifest.base and meeting.request.steps and has_python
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
    return replace(merge, leaving=_without_work(merge.leaving, receipts, notices))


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
    return {
        root: {key: entry for key, entry in installed.items() if key in merge.leaving}
        for root, installed in entries.items()
    }


def staying_changes(merge: Merge) -> list[Change]:
    return [Change(split_key(key)[1], "keep", version) for key, version in merge.staying.items()]
