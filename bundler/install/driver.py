"""The one way to install, whatever the bundle holds: choose, lock, plan, stage, commit, finish."""

from __future__ import annotations

from contextlib import nullcontext
from datetime import datetime, timezone
from pathlib import Path
from typing import Sequence

from bundler.errors import IntegrityError, UsageError
from bundler.events import SILENT, Listener
from bundler.format.bundle import Bundle
from bundler.format.manifest import SUMS, Environment
from bundler.install import machine, selection
from bundler.install.components import INSTALLERS
from bundler.install.components.old_receipts import read_receipt
from bundler.install.installer import Entries, Installer, Plan, Provided
from bundler.install.job import Change, InstallOptions, Notices, Outcome
from bundler.install.neighbours import neighbours_after, owned_paths
from bundler.install.receipt import RECEIPT, Install, Receipt, split_key
from bundler.install.staging import Staging
from bundler.install.supply import Supply
from bundler.system import disk, text
from bundler.system.transaction import Transaction

_DESTINATION_FLAGS = {"venv": "--venv", "prefix": "--prefix", "r_library": "--r-library"}


def install(bundle: Bundle, options: InstallOptions | None = None, listener: Listener = SILENT) -> Outcome:
    """Install the environment that fits this machine, whole or not at all, then check it.

    A check that fails is reported in the outcome; the environment stays, so that the cause can be looked into.
    """
    options = options or InstallOptions()
    notices = Notices(listener, options.force)
    supply = Supply(bundle, options.bases, listener)
    _require_sound_manifests(bundle, options.bases, notices)

    environment, installers = _choose(bundle.manifest.environments, options, supply, notices)
    packages = selection.select(environment.packages, options.only)
    destinations = {installer: installer.destinations() for installer in installers}
    roots = list(dict.fromkeys(root for folders in destinations.values() for root in folders))
    for installer, folders in destinations.items():
        for folder in folders:
            _require_outside_bundle(folder, bundle, _flags_of([installer]))
    outcome = Outcome(environment.name, _main_destination(environment, destinations) or roots[0])

    with nullcontext() if options.dry_run else Transaction(*roots, durable=False, listener=listener) as transaction:
        receipts = {root: read_receipt(root) for root in roots}
        entries = {root: dict(receipt.packages) for root, receipt in receipts.items()}
        plans = [installer.plan(packages, entries) for installer in installers]
        outcome.changes = [change for plan in plans for change in plan.changes]
        outcome.created = any(plan.makes_environment for plan in plans)
        if options.exact:
            outcome.changes += _surplus_changes(entries, environment, outcome.changes)
        _require_room(plans, supply, notices, _flags_of(installers))
        if transaction is None:
            return outcome

        staging = Staging(transaction, roots)
        for installer in installers:
            installer.stage(staging, entries)
        if options.exact:
            _stage_surplus(staging, entries, environment)
        staging.hand_over()
        for root, old in receipts.items():
            installs = (*old.installs, _this_install(bundle)) if outcome.changed else old.installs
            if entries[root] != old.packages or (entries[root] and outcome.changed):
                neighbours = neighbours_after(old, entries[root], root)
                _stage_receipt(transaction, root, Receipt(bundle.manifest.id, entries[root], installs, neighbours))
        transaction.commit(keep=outcome.changed)

    for installer in reversed(installers):
        finish = installer.finish()
        outcome.check += finish.check
        outcome.next_steps += finish.next_steps
    return outcome


def _require_sound_manifests(bundle: Bundle, bases: Sequence[Bundle], notices: Notices) -> None:
    """Each base given must be one that this bundle, or another of the bases, builds on."""
    with bundle.naming_volumes():
        bundle.require_intact_manifest()
    if not bundle.sums_bytes:
        notices.warn("sums", f"{SUMS} is missing, so the files are checked against the manifest alone")

    chain = {link.manifest.base for link in (bundle, *bases)}
    wanted = bundle.manifest.base
    for base in bases:
        base.require_intact_manifest()
        if base.manifest.id not in chain:
            raise IntegrityError(
                f"{base.location} is not the base of this bundle",
                f"it is bundle {base.manifest.id[:12]}",
                f"this one builds on {wanted[:12]}" if wanted else "this one is whole, and builds on none",
                hint="`show` prints the id of a bundle",
            )


def _choose(
    environments: Sequence[Environment], options: InstallOptions, supply: Supply, notices: Notices
) -> tuple[Environment, list[Installer]]:
    """The environment that fits, and its installers."""
    candidates = machine.with_backend(environments, options.backend)
    provided = {environment.name: Provided() for environment in candidates}
    installers: dict[str, list[Installer]] = {}
    machines = {}
    here = machine.this_machine(candidates)
    for environment in candidates:
        name = environment.name
        installers[name] = [
            installer(environment, options, supply, notices, provided[name])
            for installer in INSTALLERS
            if installer.applies(environment)
        ]
        _require_flags_apply(options, installers[name], environment.kind)
        machines[name] = here
        for installer in installers[name]:
            machines[name] = installer.survey(machines[name])

    choice = machine.choose(candidates, machines, notices)
    provided[choice.environment.name].gpu_in_doubt = choice.gpu_in_doubt
    return choice.environment, installers[choice.environment.name]


def _flags_of(installers: Sequence[Installer]) -> list[str]:
    taken = {name for installer in installers for name in installer.flags}
    return [flag for name, flag in _DESTINATION_FLAGS.items() if name in taken]


def _require_flags_apply(options: InstallOptions, installers: Sequence[Installer], kind: str) -> None:
    flags = _flags_of(installers)
    for name, flag in _DESTINATION_FLAGS.items():
        if getattr(options, name) and flag not in flags:
            raise UsageError(f"{flag} does not apply to a bundle of kind {kind}", hint=f"use {text.listing(flags)}")


def _require_outside_bundle(destination: Path, bundle: Bundle, flags: Sequence[str]) -> None:
    if not bundle.pack and bundle.location.resolve() in (destination, *destination.parents):
        example = text.quoted(Path.home() / destination.name)
        raise UsageError(
            f"{destination} is inside the bundle, which is never written to",
            hint=f"give {text.listing(flags, 'or')} a folder elsewhere, such as {example}",
        )
    disk.require_folder(destination)


def _main_destination(environment: Environment, destinations: dict[Installer, Sequence[Path]]) -> Path | None:
    """That of the component which the bundle is named for, if it has one of its own."""
    for installer, folders in destinations.items():
        if folders and installer.component == environment.components[0].name:
            return folders[0]
    return None


def _require_room(plans: Sequence[Plan], supply: Supply, notices: Notices, flags: Sequence[str]) -> None:
    arrivals = [arrival for plan in plans for arrival in plan.arriving.items()]
    supply.require([package for _, packages in arrivals for package in packages])
    for folder, packages in arrivals:
        longest_paths = {package.name: supply.file(package).longest_path or 0 for package in packages}
        machine.require_short_paths(longest_paths, folder, notices)
    wants = [(folder, supply.space_for(packages)) for folder, packages in arrivals]
    disk.require_space(*wants, hint=f"free some space, or give {text.listing(flags, 'or')} a folder on another disk")


def _surplus_changes(entries: Entries, environment: Environment, planned: Sequence[Change]) -> list[Change]:
    already_leaving = {change.name for change in planned if change.action == "remove"}
    changes = []
    for root_entries in entries.values():
        for entry_key in selection.surplus(root_entries, environment.packages):
            _, name = split_key(entry_key)
            if name not in already_leaving:
                changes.append(Change(name, "remove", previous=root_entries[entry_key].version))
    return changes


def _stage_surplus(staging: Staging, entries: Entries, environment: Environment) -> None:
    for root, root_entries in entries.items():
        leaving = [root_entries.pop(entry_key) for entry_key in selection.surplus(root_entries, environment.packages)]
        staging.remove_files(sorted(owned_paths(leaving, root) - owned_paths(root_entries.values(), root)))


def _this_install(bundle: Bundle) -> Install:
    return Install(
        id=bundle.manifest.id,
        name=bundle.location.resolve().name,
        date=datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
        signer=bundle.signer,
    )


def _stage_receipt(transaction: Transaction, root: Path, receipt: Receipt) -> None:
    staged = transaction.scratch(root) / "receipt"
    staged.write_bytes(receipt.to_bytes())
    transaction.place(staged, root / RECEIPT)
