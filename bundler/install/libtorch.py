"""Unpacks libtorch, for C++ or for R, leaving no library of the build that was there before."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Sequence

from bundler import disk, text
from bundler.format.manifest import Package
from bundler.install import machine, trees
from bundler.install.job import Change, Job, Outcome
from bundler.install.receipt import Entry, Receipts, key
from bundler.transaction import SCRATCH_DEPTH, Transaction, merge

DEFAULT_PREFIX = "libtorch"
ROLES = ("libtorch", "lantern")
_LIBRARY = re.compile(r".+\.(so(\.[0-9.]+)?|a|dylib|dll|lib)")
_TORCH_LIBRARY = re.compile(r"(lib)?(torch|c10|caffe2|lantern)")


def changes(job: Job, packages: Sequence[Package], entries: dict[str, Entry], home: Path) -> list[Change]:
    """The libraries share one folder, so when one is to change, all are laid out again."""
    found = [trees.change(job, package, entries.get(key(package.role, package.name)), home) for package in packages]
    if all(change.action == "keep" for change in found):
        return found
    return [Change(each.name, "repair", each.version) if each.action == "keep" else each for each in found]


def _earlier_libraries(home: Path, *, ours_alone: bool) -> list[Path]:
    """What R torch or unzip put there, of which there is no receipt."""
    # libtorch's build-version file shows that it was unpacked right here. Otherwise lib/ may be anybody's.
    everything = ours_alone or (home / "build-version").exists()
    libraries = [path for path in home.glob("lib/*") if _LIBRARY.fullmatch(path.name) and not path.is_dir()]
    return [path for path in libraries if everything or _TORCH_LIBRARY.match(path.name)]


def stage(
    job: Job, packages: Sequence[Package], transaction: Transaction, root: Path, entries: dict[str, Entry], tree: Path
) -> None:
    """Unpack the libraries into the staged *tree*, and put them in the receipt's *entries*."""
    staged = trees.stage(job, packages, transaction, root)
    for package in packages:
        content, entries[key(package.role, package.name)] = staged[package]
        merge(content, tree)


def clear(transaction: Transaction, entries: dict[str, Entry], home: Path, *, ours_alone: bool = False) -> None:
    for name in [name for name in entries if name.partition(" ")[0] in ROLES]:
        trees.remove(entries.pop(name), home, transaction)
    for path in _earlier_libraries(home, ours_alone=ours_alone):
        transaction.remove(path)


def install(job: Job) -> Outcome:
    prefix = job.require_outside_bundle(job.options.prefix or Path(DEFAULT_PREFIX), "--prefix")
    environment = machine.choose(job, machine.this_machine())
    machine.require_vc_runtime(job, environment)
    receipts, packages = Receipts(job.bundle.manifest.id), environment.having(*ROLES)
    with job.changing(prefix) as transaction:
        entries = receipts.of(prefix)
        outcome = Outcome(environment.name, prefix, changes(job, packages, entries, prefix))
        if outcome.changed:
            job.require_files(packages)
            machine.require_short_paths(job, packages, prefix, SCRATCH_DEPTH)
            disk.require_space((prefix, job.space_for(packages)), hint="free some space, or give another --prefix")
        if transaction and outcome.changed:
            tree = transaction.scratch()
            clear(transaction, entries, prefix)
            stage(job, packages, transaction, prefix, entries, tree)
            transaction.place(tree, prefix)
        if transaction:
            receipts.stage(transaction)
            transaction.commit()
    outcome.next_steps.append(f"Build against it with: cmake -DCMAKE_PREFIX_PATH={text.quoted(prefix)}")
    return outcome
