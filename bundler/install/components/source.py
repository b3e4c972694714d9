"""Lays out source trees in a prefix, and their build requirements in a venv. It builds nothing."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Iterable, Sequence

from bundler.errors import MisfitError
from bundler.install import machine
from bundler.install.components import trees
from bundler.install.components.wheels import PythonDestination
from bundler.install.job import Change, Job, Outcome
from bundler.install.receipt import Entry, Receipts, key
from bundler.system import disk
from bundler.system.transaction import SCRATCH_DEPTH

DEFAULT_PREFIX = "src"


def _protect_work(job: Job, folder: Path, in_the_way: Sequence[str]) -> None:
    """People work in source trees, so replacing one must not lose what they did."""
    if in_the_way:
        hint = "move it away, give another --prefix, or add --force to overwrite it"
        job.refuse_unless_forced(MisfitError(f"{folder} holds work that would be lost", *in_the_way[:5], hint=hint))


def _strangers(names: Iterable[str], old: Entry | None, folder: Path) -> list[str]:
    there = (name for name in names if name not in (old.files if old else ()) and os.path.lexists(folder / name))
    return [f"{name} was not put there by bundle" for name in there if not (folder / name).is_dir()]


def install(job: Job) -> Outcome:
    prefix = job.require_outside_bundle(job.options.prefix or Path(DEFAULT_PREFIX), "--prefix")
    python = PythonDestination(job)
    receipts = Receipts(job.bundle.manifest.id)
    with job.changing(python.root, prefix) as transaction:
        environment = python.choose()
        outcome, entries, arriving = Outcome(environment.name, prefix), receipts.of(prefix), []
        for package in environment.having("tree"):
            entry = entries.get(key("tree", package.name))
            folder = prefix / package.name
            if job.came_from(package, entry) and folder.is_dir():
                outcome.changes.append(Change(package.name, "keep", package.version))
                continue
            _protect_work(
                job, folder, [f"{name} was edited" for name in (trees.edited(entry, folder) if entry else ())]
            )
            outcome.changes.append(trees.change(job, package, entry, folder))
            arriving.append(package)
        job.require_files(arriving)
        machine.require_short_paths(job, arriving, prefix, SCRATCH_DEPTH)
        wants = (python.root, python.plan(receipts, outcome)), (prefix, job.space_for(arriving))
        disk.require_space(*wants, hint="free some space, or give --prefix and --venv folders on another disk")
        if not transaction:
            return outcome
        python.stage(transaction, receipts)
        for package, (content, entry) in trees.stage(job, arriving, transaction, prefix).items():
            old, folder = entries.get(key("tree", package.name)), prefix / package.name
            _protect_work(job, folder, _strangers(entry.files, old, folder))
            trees.remove(old, folder, transaction)
            transaction.place(content, folder)
            entries[key("tree", package.name)] = entry
        receipts.stage(transaction)
        transaction.commit()
    outcome.next_steps += [
        f"The source of {each.name} is in {prefix / each.name}" for each in environment.having("tree")
    ]
    outcome.next_steps.append("Nothing was built. Compilers and system packages are not in the bundle.")
    python.finish(outcome)
    return outcome
