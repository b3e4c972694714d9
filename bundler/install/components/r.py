"""Installs R packages into a library, and libtorch and lantern where R torch looks for them.

install.R does the same job for machines with no Python; keep the two in step.
"""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from bundler.errors import MisfitError
from bundler.format.manifest import Environment, Package
from bundler.install import machine
from bundler.install.components import libtorch
from bundler.install.components.rscript import R, installed_version
from bundler.install.job import Change, Job, Outcome
from bundler.install.receipt import Entry, Receipts, key
from bundler.system import disk
from bundler.system.transaction import SCRATCH_DEPTH, Transaction, merge


def _fingerprint(folder: Path) -> str | None:
    return disk.sha256_of(folder / "DESCRIPTION") if (folder / "DESCRIPTION").is_file() else None


def _change(job: Job, package: Package, entries: dict[str, Entry], library: Path) -> Change:
    entry, old = entries.get(key(package.role, package.name)), installed_version(library / package.name)
    if job.came_from(package, entry, _fingerprint(library / package.name)):
        return Change(package.name, "keep", package.version)
    return Change(package.name, "replace" if old else "install", package.version, old)


def _torch_folder(job: Job, environment: Environment, r: R, library: Path) -> Path | None:
    """Where the torch package is or will be. Refuses one that the bundle's lantern does not belong to."""
    if any(package.name == "torch" for package in environment.having("r-package")):
        return library / "torch"
    folder = next((each / "torch" for each in (library, *r.libraries) if installed_version(each / "torch")), None)
    release = next((package.version for package in environment.having("lantern")), None)
    if folder and installed_version(folder) != release:
        job.refuse_unless_forced(
            MisfitError(
                "this lantern belongs to another release of R torch",
                f"it is for {release}; {folder} is {installed_version(folder)}",
                hint=f"fetch again with `--kind r torch=={installed_version(folder)}`",
            )
        )
    if not (folder or job.options.prefix):
        raise MisfitError(
            "the R package torch is not installed, and this bundle does not carry it",
            hint=f"install torch {release} first, or give --prefix for the libraries",
        )
    return folder


def _stage_packages(job: Job, r: R, packages: list[Package], transaction: Transaction, library: Path) -> Path:
    staging, downloads = transaction.scratch(library), transaction.scratch(library)
    files = job.each(packages, lambda package, advance: job.copy(package, downloads, advance))
    for package in packages:  # the manifest lists them in the order of their dependencies
        job.listener.step(f"Installing the R package {package.name} {package.version}")
        r.install_package(files[package], staging, library)
    return staging


def install(job: Job) -> Outcome:
    options = job.options
    r = R(options.interpreter)
    environment = machine.choose(job, replace(machine.this_machine(), r_version=r.version))
    machine.require_vc_runtime(job, environment)
    library = job.require_outside_bundle(options.r_library or r.user_library, "--r-library")
    torch = _torch_folder(job, environment, r, library)
    packages, libraries = environment.having("r-package"), environment.having(*libtorch.ROLES)
    prefix = job.require_outside_bundle(options.prefix, "--prefix") if options.prefix and libraries else None
    home = prefix or (torch or library / "torch").resolve()
    if not (prefix or packages or os.access(home, os.W_OK)):
        raise MisfitError(f"{home} is read-only", hint="give --prefix a folder of your own for the libraries")
    # Inside the torch package, the libraries belong to the receipt of the R library that holds it.
    home_root = prefix or home.parent
    receipts = Receipts(job.bundle.manifest.id)
    with job.changing(*([library] if packages else []), home_root) as transaction:
        entries = receipts.of(library) if packages else {}
        changes = [_change(job, package, entries, library) for package in packages]
        arriving = [package for package, change in zip(packages, changes) if change.action != "keep"]
        laid_out = libtorch.changes(job, libraries, receipts.of(home_root), home)
        new_torch = not prefix and any(package.name == "torch" for package in arriving)
        if new_torch:
            laid_out = [replace(each, action="repair") if each.action == "keep" else each for each in laid_out]
        libraries = libraries if any(change.action != "keep" for change in laid_out) else []
        outcome = Outcome(environment.name, library if packages else home, changes + laid_out)
        job.require_files(arriving + libraries)
        machine.require_short_paths(job, libraries, home, SCRATCH_DEPTH)
        wants = (library, job.space_for(arriving)), (home, job.space_for(libraries))
        disk.require_space(*wants, hint="free some space, or give --prefix a folder on another disk")
        if not transaction:
            return outcome
        tree = transaction.scratch(home_root)
        if libraries:
            libtorch.clear(transaction, receipts.of(home_root), home, ours_alone=not prefix)
            libtorch.stage(job, libraries, transaction, home_root, receipts.of(home_root), tree)
        staging = _stage_packages(job, r, arriving, transaction, library) if arriving else tree
        if libraries and new_torch:
            merge(tree, staging / "torch")
        elif libraries:
            transaction.place(tree, home)
        for package in arriving:
            transaction.remove(library / package.name)
            transaction.place(staging / package.name, library / package.name)
            entry = Entry(
                package.version, job.file(package).sha256 or "", fingerprint=_fingerprint(staging / package.name)
            )
            entries[key(package.role, package.name)] = entry
        receipts.stage(transaction)
        transaction.commit()
    if options.check and torch:
        job.listener.step("Checking R torch")
        outcome.check = r.make_tensor(torch.parent, home)
    if prefix:
        outcome.next_steps.append(f'Add this line to ~/.Renviron: TORCH_HOME="{prefix.as_posix()}"')
    elif os.environ.get("TORCH_HOME"):
        job.warn("TORCH_HOME", f"TORCH_HOME is set, so R torch will look there and not in {home}; unset it")
    if packages and library not in (each.resolve() for each in (r.user_library, *r.libraries)):
        outcome.next_steps.append(f'Add this line to ~/.Renviron: R_LIBS_USER="{library.as_posix()}"')
    outcome.next_steps.append("Use it in R with: library(torch)")
    return outcome
