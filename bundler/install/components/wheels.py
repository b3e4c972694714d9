"""Installs wheels into a Python environment, which it makes if need be."""

from __future__ import annotations

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from bundler.errors import MisfitError
from bundler.events import Advance
from bundler.format.manifest import Environment, Package
from bundler.install import machine
from bundler.install.components import wheel_changes
from bundler.install.job import Job, Outcome
from bundler.install.receipt import Entry, Receipts, key
from bundler.python_env import check, distributions, interpreter
from bundler.python_env.wheel_layout import Layout
from bundler.system import disk
from bundler.system.transaction import SCRATCH_DEPTH, Transaction

_WINDOWS_SITE = len("/Lib/site-packages/")
_CPUS = {"amd64": "x86_64"}


class PythonDestination:
    """Goes to --venv, else --interpreter's environment, else the active one, else a new one here."""

    def __init__(self, job: Job) -> None:
        self._job = job
        options = job.options
        self._folder = options.venv
        if not (options.venv or options.interpreter):
            self._folder = interpreter.active_folder() or Path(interpreter.DEFAULT_VENV)
        self._given = interpreter.ask(options.interpreter) if options.interpreter else None
        root = self._folder or (self._given.root if self._given else Path())
        self.root = job.require_outside_bundle(root, "--venv")

    def choose(self) -> Environment:
        """Look at the destination and pick the environment. Do this under the lock: another run may be making it."""
        job = self._job
        self._existing = interpreter.existing(self.root) if self._folder else self._given
        self.python = self._existing or self._given or interpreter.ask(sys.executable)
        if self._existing and self._given and self._given.version != self._existing.version:
            job.warn("interpreter", f"{self.root} exists, so its own Python {self._existing.version} is used")
        here = machine.this_machine()
        cpu = _CPUS.get(self.python.cpu, self.python.cpu)
        self._machine = replace(here, platform=f"{here.os}-{cpu}", python=self.python.version)
        self._environment = machine.choose(job, self._machine)
        if self._existing and self._existing.externally_managed:
            job.refuse_unless_forced(
                MisfitError(
                    f"{self.python.executable} belongs to the operating system",
                    "its packages are externally managed",
                    hint="add --venv DIR to make an environment from it",
                )
            )
        base = self.python.base_prefix
        machine.require_vc_runtime(job, self._environment, base, base / "Library" / "bin")
        return self._environment

    def plan(self, receipts: Receipts, outcome: Outcome) -> int:
        """Decide what changes, and refuse what cannot be done. Return the disk space needed."""
        job, packages = self._job, self._environment.having("wheel")
        # A venv whose Python has gone may still hold packages.
        sites = self._existing.sites if self._existing else self._left_over_sites()
        # Markers are read as fetch read them, which also works under --force on a system that it does not know.
        target = replace(self._environment.target, python=self.python.version)
        self._changes = wheel_changes.decide(
            job, packages, distributions.installed(sites), receipts.of(self.root), target
        )
        outcome.changes += self._changes.changes
        outcome.created = not self._existing
        job.require_files(self._changes.arriving)
        machine.require_short_paths(job, self._changes.arriving, self.root, max(_WINDOWS_SITE, SCRATCH_DEPTH))
        for warning in self._changes.warnings:
            job.warn("requirements", warning)
        return job.space_for(self._changes.arriving)

    def _left_over_sites(self) -> list[Path]:
        library = "Lib" if os.name == "nt" else f"lib/python{self._machine.python_series}"
        return [self.root / library / "site-packages"]

    def stage(self, transaction: Transaction, receipts: Receipts) -> None:
        job, changes, entries = self._job, self._changes, receipts.of(self.root)
        making = not self._existing or interpreter.lacks_activation(self._existing)
        tree = transaction.scratch(self.root) if making or changes.arriving else None
        if tree and making:
            self._stage_venv(tree)

        def unpack(package: Package, advance: Advance) -> tuple[Layout, str]:
            folder = transaction.scratch(self.root)
            layout = Layout(job.file(package).name, folder, job.unpack(package, folder, advance), self.python)
            return layout, layout.finish(package.name in changes.requested)

        staged = job.each(changes.arriving, unpack) if changes.arriving else {}
        for distribution in changes.leaving:
            entries.pop(key("wheel", distribution.name), None)
        for package in self._environment.having("wheel"):
            name, requested = key("wheel", package.name), package.name in changes.requested
            if tree and package in staged:
                layout, fingerprint = staged[package]
                layout.move_into(tree)
                entries[name] = Entry(package.version, job.file(package).sha256 or "", requested, fingerprint)
            else:
                entries[name] = replace(entries[name], requested=requested)
        for path in changes.paths_to_remove(self.root):
            transaction.remove(path)
        if tree:
            transaction.place(tree, self.root)

    def _stage_venv(self, tree: Path) -> None:
        made = interpreter.stage_venv(self.python, tree, self.root)
        for path in (tree / "lib64", *((tree / "pyvenv.cfg", *tree.glob("*/python*")) if self._existing else ())):
            if os.path.lexists(self.root / path.relative_to(tree)) and (path.is_symlink() or path.is_file()):
                path.unlink()
        self.python = self._existing or made

    def finish(self, outcome: Outcome) -> None:
        """Compile, check, and say how to use it. The environment is live by now."""
        job = self._job
        if job.options.compile:
            job.listener.step("Compiling bytecode")
            command = [
                str(self.python.executable),
                "-I",
                "-m",
                "compileall",
                "-qq",
                "-j0",
                *map(str, self.python.sites),
            ]
            # Wheels ship templates and Python 2 files that do not compile; pip passes over them too.
            subprocess.run(command, capture_output=True, check=False)
        if job.options.check and any(package.name == "torch" for package in self._environment.having("wheel")):
            job.listener.step("Checking the environment")
            outcome.check = check.check_python(self.python, gpu_in_doubt=job.gpu_in_doubt)
        verb = "Activate it with" if self.python.is_venv else "Use it with"
        outcome.next_steps.append(f"{verb}: {interpreter.activation(self.python)}")


def install(job: Job) -> Outcome:
    destination = PythonDestination(job)
    receipts = Receipts(job.bundle.manifest.id)
    with job.changing(destination.root) as transaction:
        outcome = Outcome(destination.choose().name, destination.root)
        space = destination.plan(receipts, outcome)
        disk.require_space((destination.root, space), hint="free some space, or give --venv a folder on another disk")
        if not transaction:
            return outcome
        destination.stage(transaction, receipts)
        receipts.stage(transaction)
        transaction.commit()
    destination.finish(outcome)
    return outcome
