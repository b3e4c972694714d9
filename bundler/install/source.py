"""Lays out source trees in a prefix, and their build requirements in a venv. It builds nothing."""

from __future__ import annotations

from pathlib import Path

from bundler import disk
from bundler.errors import MisfitError
from bundler.format.manifest import Package
from bundler.install import machine, trees
from bundler.install.job import Change, Job, Outcome
from bundler.install.receipt import Entry, Receipts, key
from bundler.install.wheels import PythonDestination
from bundler.transaction import SCRATCH_DEPTH

DEFAULT_PREFIX = "src"


def _protect_work(job: Job, package: Package, entry: Entry | None, folder: Path) -> None:
    """People edit source trees, so replacing one must not lose what they did."""
    if entry:
        in_the_way = list(trees.edited(entry, folder))
    else:
        in_the_way = sorted(path.name for path in folder.iterdir()) if folder.is_dir() else []
    if in_the_way:
        job.refuse_unless_forced(
            MisfitError(
                f"{folder} holds work that {package.name} would overwrite",
                *(f"{name} was {'edited' if entry else 'not put there by bundle'}" for name in in_the_way[:5]),
                hint="move it away, give another --prefix, or add --force to overwrite it",
            )
        )


def install(job: Job) -> Outcome:
    prefix = job.require_outside_bundle(job.options.prefix or Path(DEFAULT_PREFIX), "--prefix")
    python = PythonDestination(job)
    receipts = Receipts(job.bundle.manifest.id)
    with job.changing(python.root, prefix) as transaction:
        environment = python.choose()
        outcome, entries, arriving = Outcome(environment.name, prefix), receipts.of(prefix), []
        for package in environment.having("tree"):
            entry = entries.get(key("tree", package.name))
            if entry and entry.sha256 == job.file(package).sha256 and (prefix / package.name).is_dir():
                outcome.changes.append(Change(package.name, "keep", package.version))
                continue
            _protect_work(job, package, entry, prefix / package.name)
            outcome.changes.append(trees.change(job, package, entry, prefix / package.name))
            arriving.append(package)
        job.require_files(arriving)
        machine.require_short_paths(job, arriving, prefix, SCRATCH_DEPTH)
        wants = (python.root, python.plan(receipts, outcome)), (prefix, job.space_for(arriving))
        disk.require_space(*wants, hint="free some space, or give --prefix and --venv folders on another disk")
        if not transaction:
            return outcome
        python.stage(transaction, receipts)
        for package, (content, entry) in trees.stage(job, arriving, transaction, prefix).items():
            trees.remove(entries.get(key("tree", package.name)), prefix / package.name, transaction)
            transaction.place(content, prefix / package.name)
            entries[key("tree", package.name)] = entry
        receipts.stage(transaction)
        transaction.commit()
    outcome.next_steps += [
        f"The source of {each.name} is in {prefix / each.name}" for each in environment.having("tree")
    ]
    outcome.next_steps.append("Nothing was built. Compilers and system packages are not in the bundle.")
    python.finish(outcome)
    return outcome
