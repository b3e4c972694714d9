"""The one way to install, whatever the bundle holds: choose, lock, plan, stage, commit, finish."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Sequence

from bundler.errors import IntegrityError, UsageError
from bundler.events import SILENT, Listener
from bundler.format.bundle import Bundle
from bundler.format.manifest import SUMS, Environment
from bundler.install import lower_layer, machine, permissions, recording, selection
from bundler.install.components import INSTALLERS
from bundler.install.file_source import FileSource
from bundler.install.history import now, size_of
from bundler.install.installer import AnyInstaller, InstallPlan, Provided
from bundler.install.lower_layer import LowerLayer
from bundler.install.options import InstallOptions, InstallResult, Notices
from bundler.install.receipt import RECEIPT, Install, Receipt, neighbours_after, read_receipt
from bundler.install.recording import Inventory, read_history
from bundler.install.requests.plan import leaving_entries, meet, plan_merge, staying_changes
from bundler.install.staging import Staging
from bundler.system import disk, text
from bundler.system.transaction import Transaction

_DESTINATION_FLAGS = {"venv": "--venv", "prefix": "--prefix", "r_library": "--r-library"}


def install(bundle: Bundle, options: InstallOptions | None = None, listener: Listener = SILENT) -> InstallResult:
    """Install the environment that fits this machine, whole or not at all, then check it.

    A check that fails is reported in the result; the environment stays, so that the cause can be looked into.
    """
    options = options or InstallOptions()
    if options.keep is not None and options.keep < 0:
        raise UsageError(f"--keep cannot be {options.keep}", hint="give a number of states, or 0 to keep none")
    notices = Notices(listener, options.force)
    _require_sound_manifests(bundle, options.bases, notices)
    lower, environments = lower_layer.for_install(bundle.manifest, options)
    source = FileSource(bundle, options.bases, listener, lower.files_by_hash() if lower else {})

    # Choose the environment, and where it goes.
    environment, installers, python = _choose(environments, options, source, notices, lower)
    packages = selection.select(environment.packages, options.only)
    destinations = {installer: installer.destinations() for installer in installers}
    roots = list(dict.fromkeys(chain.from_iterable(destinations.values())))
    for installer, folders in destinations.items():
        for folder in folders:
            _require_outside_bundle(folder, bundle, _flags_of([installer]))
    result = InstallResult(environment.name, _main_destination(environment, destinations) or roots[0])
    absent_roots = {root for root in roots if not root.exists()}

    # Lock, and plan. A dry run ends with the plan.
    if not options.dry_run:
        permissions.require_writable(roots[0])
    lock = nullcontext() if options.dry_run else Transaction(*roots, durable=options.flush, listener=listener)
    with permissions.keeping_readers(roots[0]), lock as transaction:
        receipts = {root: read_receipt(root) for root in roots}
        entries = {root: dict(receipt.packages) for root, receipt in receipts.items()}
        meeting = meet(bundle.manifest, environment, receipts, lower, python)
        merge = plan_merge(meeting, packages, receipts, source, options, notices)
        installers[0].provided.merge = merge
        plans = [installer.plan(merge.packages, entries) for installer in installers]
        if options.exact:
            surplus = selection.surplus(entries, environment, merge, plans, notices)
        else:
            surplus = leaving_entries(merge, entries)
        installers[0].provided.surplus = set(chain.from_iterable(surplus.values()))
        result.changes = [*chain.from_iterable(plan.changes for plan in plans), *staying_changes(merge)]
        result.changes += selection.surplus_changes(surplus, result.changes)
        result.created = any(plan.makes_environment for plan in plans)
        _require_room(plans, source, notices, _flags_of(installers))
        if transaction is None:
            return result

        # Stage the files, and then the receipts that list them.
        history = read_history(transaction.root, receipts[roots[0]])
        staging = Staging(transaction, roots)
        for installer, plan in zip(installers, plans):
            installer.stage(plan, staging, entries)
        selection.stage_surplus(staging, entries, surplus)
        staging.hand_over()

        this_install = _record_of(bundle, result)
        for root, old in receipts.items():
            installs = old.installs
            if result.changed and (root == roots[0] or entries[root] or installs):
                led_from = None if root == roots[0] else str(transaction.root)
                installs += (replace(this_install, led_from=led_from, made_folder=root in absent_roots),)
            request = merge.request if root == roots[0] else old.request
            _stage_receipt(transaction, root, old, Receipt(bundle.manifest.id, entries[root], installs, (), request))

        # Move them into place, and commit with what a rollback will need.
        moves = transaction.make_moves()
        if moves:
            displaced = chain.from_iterable(plan.displaced for plan in plans)
            before = Inventory.of({root: receipt.packages for root, receipt in receipts.items()}, displaced)
            recording.record_install(history, moves, before, entries, this_install if result.changed else None)
        if moves or options.keep is not None:
            history.keep = history.keep if options.keep is None else options.keep
            recording.commit(history, transaction)

    # Finish: each installer checks its own part.
    if result.changed:
        result.rollback_size = size_of(*history.states)
        permissions.tell_of_readers(roots[0], notices)
    with permissions.keeping_readers(roots[0]):  # --compile writes too
        for installer, plan in zip(reversed(installers), reversed(plans)):
            finish = installer.finish(plan)
            result.check += finish.check
            result.next_steps += finish.next_steps
    return result


def _require_sound_manifests(bundle: Bundle, bases: Sequence[Bundle], notices: Notices) -> None:
    """Each base given must be one that this bundle or another base builds on, or hold a file that this one lacks."""
    with bundle.naming_volumes():
        bundle.require_intact_manifest()
    if not bundle.sums_bytes:
        notices.warn("sums", f"{SUMS} is missing, so the files are checked against the manifest alone")

    base_ids = {link.manifest.base for link in (bundle, *bases)}
    lacking = {file.sha256 for file in bundle.manifest.files if not file.carried}
    own_base = bundle.manifest.base_label if bundle.manifest.base else "none, as it is whole"
    for base in bases:
        base.require_intact_manifest()
        if base.manifest.id not in base_ids and lacking.isdisjoint(file.sha256 for file in base.manifest.carried):
            raise IntegrityError(
                f"{base.location} is not the base of this bundle",
                f"it is {base.manifest.label}",
                f"this one builds on {own_base}",
                hint="`show` prints the id of a bundle",
            )


def _choose(
    environments: Sequence[Environment],
    options: InstallOptions,
    source: FileSource,
    notices: Notices,
    lower: LowerLayer | None,
) -> tuple[Environment, list[AnyInstaller], str | None]:
    """The environment that fits, its installers, and the version of the Python that it goes into."""
    candidates = machine.with_backend(environments, options.backend)
    provided = {environment.name: Provided(lower) for environment in candidates}
    installers: dict[str, list[AnyInstaller]] = {}
    machines = {}
    here = machine.this_machine(candidates)
    for environment in candidates:
        name = environment.name
        installers[name] = [
            installer(environment, options, source, notices, provided[name])
            for installer in INSTALLERS
            if installer.applies(environment) or installer.applies_to_update(source.request)
        ]
        _require_flags_apply(options, installers[name], environment.kind)
        machines[name] = here
        for installer in installers[name]:
            machines[name] = installer.survey(machines[name])

    chosen = machine.choose(candidates, machines, notices)
    provided[chosen.name].gpu_in_doubt = machine.gpu_is_unsuited(chosen, machines[chosen.name])
    python = machines[chosen.name].python
    return chosen.on_python(python), installers[chosen.name], python


def _flags_of(installers: Sequence[AnyInstaller]) -> list[str]:
    taken = set(chain.from_iterable(installer.flags for installer in installers))
    return [flag for name, flag in _DESTINATION_FLAGS.items() if name in taken]


def _require_flags_apply(options: InstallOptions, installers: Sequence[AnyInstaller], kind: str) -> None:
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


def _main_destination(environment: Environment, destinations: dict[AnyInstaller, Sequence[Path]]) -> Path | None:
    """That of the component which the bundle is named for, if it has one of its own."""
    for installer, folders in destinations.items():
        if folders and installer.component == environment.components[0].name:
            return folders[0]
    return None


def _require_room(plans: Sequence[InstallPlan], source: FileSource, notices: Notices, flags: Sequence[str]) -> None:
    arriving = list(chain.from_iterable(plan.arriving.items() for plan in plans))
    changes = list(chain.from_iterable(plan.changes for plan in plans))
    source.require(list(chain.from_iterable(plan.arriving_packages for plan in plans)), changes)
    for folder, packages in arriving:
        longest_paths = {package.name: source.file(package).longest_path or 0 for package in packages}
        machine.require_short_paths(longest_paths, folder, notices)
    requirements = [(folder, source.space_for(packages)) for folder, packages in arriving]
    disk.require_space(
        *requirements, hint=f"free some space, or give {text.listing(flags, 'or')} a folder on another disk"
    )


def _record_of(bundle: Bundle, result: InstallResult) -> Install:
    return Install(
        id=bundle.manifest.id,
        name=bundle.manifest.name or bundle.location.resolve().name,
        date=now(),
        signer=bundle.signer,
        changes=tuple(change for change in result.changes if change.action != "keep"),
    )


def _stage_receipt(transaction: Transaction, root: Path, old: Receipt, new: Receipt) -> None:
    if (new.packages, new.installs, new.request) != (old.packages, old.installs, old.request):
        staged = transaction.scratch(root) / "receipt"
        staged.write_bytes(replace(new, neighbours=neighbours_after(old, new.packages, root)).to_bytes())
        transaction.place(staged, root / RECEIPT)
