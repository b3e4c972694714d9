"""Unpacks libtorch, for C++ or for R, leaving no library of the build that was there before."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Sequence

from bundler.format.manifest import Package
from bundler.install import machine
from bundler.install.components import trees
from bundler.install.job import Change, Job, Outcome
from bundler.install.receipt import Entry, Receipts, key
from bundler.system import disk, text
from bundler.system.transaction import SCRATCH_DEPTH, Transaction, merge

DEFAULT_PREFIX = "libtorch"
ROLES = ("libtorch", "lantern")
_LIBRARY = re.compile(r".+\.(so(\.[0-9.]+)?|a|dylib|dll|lib)")
# install.R has these two patterns too.
_TORCH_LIBRARY = re.compile(
    r"(lib)?(torch(_(cpu|cuda\w*|hip|xpu|python|global_deps))?|c10(_\w+)?|caffe2_\w+|lantern)\."
)
_VENDORED = re.compile(
    r"(lib)?(cu(dart|blas|dnn|fft|file|pti|rand|solver|sparse)|nccl|nv(rtc|ToolsExt|JitLink|fuser|shmem)"
    r"|gomp-|amdhip|hip|roc|rccl|MIOpen)"
)


def changes(job: Job, packages: Sequence[Package], entries: dict[str, Entry], home: Path) -> list[Change]:
    """The libraries share one folder, so when one is to change, all are laid out again."""
    found = [trees.change(job, package, entries.get(key(package.role, package.name)), home) for package in packages]
    if all(change.action == "keep" for change in found):
        return found
    return [Change(each.name, "repair", each.version) if each.action == "keep" else each for each in found]


def _unrecorded_libraries(home: Path, *, ours_alone: bool) -> list[Path]:
    """What R torch or unzip put there. A prefix may be shared, so only what libtorch is known to ship counts."""
    patterns = [_TORCH_LIBRARY, *([_VENDORED] if (home / "build-version").exists() else [])]
    libraries = [path for path in home.glob("lib/*") if _LIBRARY.fullmatch(path.name) and not path.is_dir()]
    return [path for path in libraries if ours_alone or any(pattern.match(path.name) for pattern in patterns)]


def stage(
    job: Job, packages: Sequence[Package], transaction: Transaction, root: Path, entries: dict[str, Entry], tree: Path
) -> None:
    """Unpack the libraries into the staged *tree*, and put them in the receipt's *entries*."""
    staged = trees.stage(job, packages, transaction, root)
    for package in packages:
        content, entries[key(package.role, package.name)] = staged[package]
        merge(content, tree)


def clear(transaction: Transaction, entries: dict[str, Entry], home: Path, *, ours_alone: bool = False) -> None:
    recorded = [entries.pop(name) for name in list(entries) if name.partition(" ")[0] in ROLES]
    for entry in recorded:
        trees.remove(entry, home, transaction)
    if not (recorded and all(trees.is_intact(entry, home) for entry in recorded)):
        for path in _unrecorded_libraries(home, ours_alone=ours_alone):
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
