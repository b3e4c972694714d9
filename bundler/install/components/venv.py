"""The Python environment that other components go into. It is made, finished or mended if need be."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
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
from bundler.python_env.activation import with_additions
from bundler.python_env.interpreter import SCRIPTS, Interpreter
from bundler.python_env.venvs import BaseInterpreter, BrokenEnvironmentError
from bundler.system import text
from bundler.target.model import Target

_KEY = key("environment", "venv")
_CPUS = {"amd64": "x86_64"}


@dataclass(frozen=True)
class VenvPlan(InstallPlan):
    base: Path | None = None  # the Python to make it from, if it does not exist
    lacks_activation: bool = False
    moved_from: str | None = None


class VenvInstaller(Installer[VenvPlan]):
    """Goes to --venv, else --interpreter's environment, else the active one, else a new one here."""

    component = "venv"
    flags = ("venv",)

    @classmethod
    def applies(cls, environment: Environment) -> bool:
        return any(component.needs_python for component in environment.components)

    @classmethod
    def default_destination(cls, options: InstallOptions) -> Path:
        return venvs.folder_for(None, options.interpreter)

    @cached_property
    def _given(self) -> Interpreter | None:
        return interpreter.ask(self.options.interpreter) if self.options.interpreter else None

    @cached_property
    def _root(self) -> Path:
        return self._given.root if self._given and not self.options.venv else venvs.folder_for(self.options.venv, None)

    @cached_property
    def _surveyed(self) -> tuple[Interpreter, bool]:
        """The environment as it looks before the lock is taken, and whether it exists."""
        root = self._root
        try:
            python, base = self._look()
        except BundleError:
            # Another run may be in the midst of making it. What is wrong is said under the lock, if it still is.
            return interpreter.future_venv(root, self.environment.target.python or "", machine.cpu(), root), False
        return python, base is None

    def survey(self, machine: Target) -> Target:
        python, _ = self._surveyed
        cpu = _CPUS.get(python.cpu, python.cpu)
        return replace(machine, platform=f"{machine.os}-{cpu}", python=python.version or None)

    def _look(self) -> tuple[Interpreter, Path | None]:
        """The environment as it is; or as it will be, with the Python that it is to be made from."""
        state: Interpreter | BaseInterpreter | None
        try:
            state = self._given if self._given and not self.options.venv else venvs.look_at(self._root)
        except BrokenEnvironmentError as error:
            if not (error.origin and self._may_rebuild(error.origin)):
                raise
            state = error.origin
        if isinstance(state, Interpreter):
            return state, None

        given = self._given or (self.provided.lower.python if self.provided.lower else None)
        carried = None if given else self.provided.python
        if carried:
            executable = carried.path
            python = interpreter.future_venv(self._root, carried.version, machine.cpu(), carried.path.parent)
        else:
            own_base = state.python() if state else None
            base = given or interpreter.ask(own_base or sys.executable)
            executable = base.executable
            python = interpreter.future_venv(self._root, base.version, base.cpu, base.base_prefix)
        if state:
            self._require_none_stranded(state, python)
        return python, executable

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
        python, _ = self._surveyed
        return [self._root, *(site for site in python.sites if venvs.lies_apart(site, self._root))]

    def plan(self, packages: Sequence[Package], entries: Entries) -> VenvPlan:
        python, base = self._look_again()
        self.provided.venv = python
        if not base and self._given and self._given.version != python.version:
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
            machine.require_vc_runtime(self.environment, self.source.added, self.notices, *folders)
        machine.warn_of_missing_system_parts(
            self.environment.needs.from_system, base or python.executable, self.notices
        )

        # Debian's `python3 -m venv` stops short of the activate scripts when it finds no ensurepip.
        lacks_activation = python.is_venv and not (self._root / SCRIPTS / "activate").exists()
        moved_from = self._former_root() if python.is_venv and not base else None
        makes = bool(base or lacks_activation or moved_from)
        return VenvPlan(makes_environment=makes, base=base, lacks_activation=lacks_activation, moved_from=moved_from)

    def _look_again(self) -> tuple[Interpreter, Path | None]:
        """Under the lock: another run, or the undoing of one, may have made or unmade it since the survey."""
        surveyed, existed = self._surveyed
        if existed and surveyed.executable.exists():
            return surveyed, None
        python, base = self._look()
        if surveyed.version and surveyed.series != python.series:
            raise MisfitError(
                f"{self._root} has changed to Python {python.version} since this install began",
                hint="run the same command again",
            )
        return python, base

    def _former_root(self) -> str | None:
        named = activation.named_folder(self._root / SCRIPTS)
        if named is None or venvs.is_same_folder(named, self._root):
            return None
        self.notices.warn(
            "moved",
            f"{self._root} was moved here from {named}: activation is mended, "
            "but scripts that other tools installed will name the old place until they install them again",
        )
        return named

    def stage(self, plan: VenvPlan, staging: Staging, entries: Entries) -> None:
        root_entries = entries[self._root]
        if plan.base:
            root_entries[_KEY] = self._stage_venv(plan.base, staging)
        elif plan.lacks_activation:
            scratch = staging.scratch(self._root)
            interpreter.stage_venv(self.python, scratch, self._root)
            for script in activation.scripts_in(scratch / SCRIPTS):
                staging.add(script, self._root / SCRIPTS / script.name)
        if plan.moved_from or self.provided.activation:
            self._stage_activation(plan.moved_from, staging, root_entries)

    def _stage_venv(self, base: Path, staging: Staging) -> ReceiptEntry:
        scratch = staging.scratch(self._root)
        self.provided.venv = interpreter.stage_venv(interpreter.ask(base), scratch, self._root)
        if (scratch / "lib64").is_symlink() and os.path.lexists(self._root / "lib64"):
            (scratch / "lib64").unlink()
        files = written(stamp_tree(scratch))
        staging.add(scratch, self._root)
        return ReceiptEntry(version=self.python.version, sha256="", folder=".", files=files, essential=True)

    def _stage_activation(self, moved_from: str | None, staging: Staging, entries: dict[str, ReceiptEntry]) -> None:
        """Edit the scripts and do not write them anew, as people add lines of their own."""
        scripts = self._root / SCRIPTS
        # One that is staged takes the place of the live one of its name.
        current = {path.name: path for path in chain(*map(activation.scripts_in, (scripts, staging.staged(scripts))))}
        for name, path in current.items():
            content = path.read_bytes()
            if moved_from:
                content = activation.repointed(path, old=moved_from, new=str(self._root))
            for component, additions in self.provided.activation.items():
                content = with_additions(name, content, self._root, component, additions)
            if content == path.read_bytes():
                continue
            staging.write(scripts / name, content)
            if _KEY in entries:
                stamps = {f"{SCRIPTS}/{name}": stamp_file(staging.staged(scripts / name))}
                entries[_KEY] = replace(entries[_KEY], files={**entries[_KEY].files, **written(stamps)})

    def finish(self, plan: VenvPlan) -> Finish:
        return Finish(next_steps=[venvs.how_to_use(self.python)])
