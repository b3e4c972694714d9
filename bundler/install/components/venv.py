"""The Python environment that other components go into. It is made, finished or mended if need be."""

from __future__ import annotations

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Sequence

from bundler.errors import BundleError, MisfitError
from bundler.format.manifest import Environment, Package
from bundler.install import machine
from bundler.install.installer import Entries, Finish, Installer, InstallPlan
from bundler.install.options import InstallOptions
from bundler.install.receipt import ReceiptEntry, key, written
from bundler.install.staging import Staging
from bundler.install.stamps import stamp_file, stamp_tree
from bundler.python_env import activation, distributions, interpreter, venvs
from bundler.python_env.additions import with_additions
from bundler.python_env.interpreter import SCRIPTS, Interpreter
from bundler.python_env.venvs import BaseInterpreter, BrokenEnvironmentError
from bundler.system import text
from bundler.target.model import Target

_KEY = key("environment", "venv")
_CPUS = {"amd64": "x86_64"}


class VenvInstaller(Installer):
    """Goes to --venv, else --interpreter's environment, else the active one, else a new one here."""

    component = "venv"
    flags = ("venv",)

    @classmethod
    def applies(cls, environment: Environment) -> bool:
        return any(component.needs_python for component in environment.components)

    @classmethod
    def default_destination(cls, options: InstallOptions) -> Path:
        return venvs.folder_for(None, options.interpreter)

    def survey(self, machine: Target) -> Target:
        self._given = interpreter.ask(self.options.interpreter) if self.options.interpreter else None
        self._into_given = self._given if not self.options.venv else None
        self._root = self._into_given.root if self._into_given else venvs.folder_for(self.options.venv, None)
        self._machine_cpu = machine.cpu
        self._exists = False
        try:
            self._python = self._look()
        except BundleError:
            # Another run may be in the midst of making it. What is wrong is said under the lock, if it still is.
            version = self.environment.target.python or ""
            self._python = interpreter.future_venv(self._root, version, machine.cpu, self._root)
        cpu = _CPUS.get(self._python.cpu, self._python.cpu)
        return replace(machine, platform=f"{machine.os}-{cpu}", python=self._python.version or None)

    def _look(self) -> Interpreter:
        """The environment as it is, or as it will be once it is made from `_base`."""
        state: Interpreter | BaseInterpreter | None
        try:
            state = self._into_given or venvs.look_at(self._root)
        except BrokenEnvironmentError as error:
            if not (error.origin and self._may_rebuild(error.origin)):
                raise
            state = error.origin
        self._exists = isinstance(state, Interpreter)
        if isinstance(state, Interpreter):
            return state

        carried = None if self._given else self.provided.python
        if carried:
            self._base = carried.path
            python = interpreter.future_venv(self._root, carried.version, self._machine_cpu, carried.path.parent)
        else:
            own_base = state.python() if state else None
            base = self._given or interpreter.ask(own_base or sys.executable)
            self._base = base.executable
            python = interpreter.future_venv(self._root, base.version, base.cpu, base.base_prefix)
        if state:
            self._require_none_stranded(state, python)
        return python

    def _may_rebuild(self, origin: BaseInterpreter) -> bool:
        """If the user insists, or if what it has lost is the very Python that the bundle carries."""
        if self._given:
            return self.options.force
        if not (self.provided.python and origin.home):
            return False
        carried_home = self.provided.python.path.parent.relative_to(self._root).parts
        return origin.home.parts[-len(carried_home) :] == carried_home

    def _require_none_stranded(self, origin: BaseInterpreter, python: Interpreter) -> None:
        if origin.series in (None, text.minor(python.version)):
            return
        if stranded := distributions.installed(self._root.glob("[lL]ib/**/site-packages")):
            raise MisfitError(
                f"the environment in {self._root} has lost its Python {origin.series}",
                f"Python {python.version} would not see the {text.plural(len(stranded), 'package')} in it",
                hint=f"give --interpreter a Python {origin.series}, or --venv a new folder",
            )

    def destinations(self) -> Sequence[Path]:
        return [self._root, *(site for site in self._python.sites if venvs.lies_apart(site, self._root))]

    def plan(self, packages: Sequence[Package], entries: Entries) -> InstallPlan:
        self._look_again()
        python = self.provided.venv = self._python
        if self._exists and self._given and self._given.version != python.version:
            self.notices.warn("interpreter", f"{self._root} exists, so its own Python {python.version} is used")
        if python.externally_managed:
            self.notices.refuse_unless_forced(
                MisfitError(
                    f"{python.executable} belongs to the operating system",
                    "its packages are externally managed",
                    hint="add --venv DIR to make an environment from it",
                )
            )
        if not self.provided.python:  # conda-forge's Python brings the runtime along
            folders = (python.base_prefix, python.base_prefix / "Library" / "bin")
            machine.require_vc_runtime(self.environment, self.supply.added, self.notices, *folders)

        # Debian's `python3 -m venv` stops short of the activate scripts when it finds no ensurepip.
        self._lacks_activation = python.is_venv and not (self._root / SCRIPTS / "activate").exists()
        self._moved_from = self._former_root()
        return InstallPlan(makes_environment=not self._exists or self._lacks_activation or bool(self._moved_from))

    def _look_again(self) -> None:
        """Under the lock: another run, or the undoing of one, may have made or unmade it since the survey."""
        if self._exists and self._python.executable.exists():
            return
        surveyed, self._python = self._python, self._look()
        if surveyed.version and surveyed.series != self._python.series:
            raise MisfitError(
                f"{self._root} has changed to Python {self._python.version} since this install began",
                hint="run the same command again",
            )

    def _former_root(self) -> str | None:
        named = activation.named_folder(self._root / SCRIPTS) if self._exists and self._python.is_venv else None
        if named is None or venvs.is_same_folder(named, self._root):
            return None
        self.notices.warn(
            "moved",
            f"{self._root} was moved here from {named}: activation is mended, "
            "but scripts that other tools installed will name the old place until they install them again",
        )
        return named

    def stage(self, staging: Staging, entries: Entries) -> None:
        root_entries = entries[self._root]
        if not self._exists:
            root_entries[_KEY] = self._stage_venv(staging)
        elif self._lacks_activation:
            scratch = staging.scratch(self._root)
            interpreter.stage_venv(self._python, scratch, self._root)
            for script in activation.scripts_in(scratch / SCRIPTS):
                staging.add(script, self._root / SCRIPTS / script.name)
        if self._moved_from or self.provided.activation:
            self._stage_activation(staging, root_entries)

    def _stage_venv(self, staging: Staging) -> ReceiptEntry:
        scratch = staging.scratch(self._root)
        self._python = self.provided.venv = interpreter.stage_venv(interpreter.ask(self._base), scratch, self._root)
        if (scratch / "lib64").is_symlink() and os.path.lexists(self._root / "lib64"):
            (scratch / "lib64").unlink()
        files = written(stamp_tree(scratch))
        staging.add(scratch, self._root)
        return ReceiptEntry(version=self._python.version, sha256="", folder=".", files=files, essential=True)

    def _stage_activation(self, staging: Staging, entries: dict[str, ReceiptEntry]) -> None:
        """Edit the scripts and do not write them anew, as people add lines of their own."""
        scripts = self._root / SCRIPTS
        # One that is staged takes the place of the live one of its name.
        current = {
            path.name: path for folder in (scripts, staging.staged(scripts)) for path in activation.scripts_in(folder)
        }
        for name, path in current.items():
            content = path.read_bytes()
            if self._moved_from:
                content = activation.repointed(path, old=self._moved_from, new=str(self._root))
            for component, additions in self.provided.activation.items():
                content = with_additions(name, content, self._root, component, additions)
            if content == path.read_bytes():
                continue
            staging.write(scripts / name, content)
            if _KEY in entries:
                stamps = {f"{SCRIPTS}/{name}": stamp_file(staging.staged(scripts / name))}
                entries[_KEY] = replace(entries[_KEY], files={**entries[_KEY].files, **written(stamps)})

    def finish(self) -> Finish:
        return Finish(next_steps=[venvs.how_to_use(self._python)])
