"""Where a rehearsal runs: in a twin of the target, or else on the host with its programs off PATH."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from bundler.checks.files import BundleFiles
from bundler.components.programs.on_this_host import Pythons
from bundler.components.twin.contents import TwinContents, first_contents
from bundler.components.twin.layout import link_host_programs
from bundler.components.twin.root import NoTwinError
from bundler.components.twin.store import PYTHON as PYTHON_IN_TWIN
from bundler.components.twin.store import TwinStore
from bundler.components.twin.twin import Twin, TwinMaker
from bundler.format.manifest import Environment
from bundler.format.programs import PYTHON, program_named
from bundler.rehearsal import host
from bundler.rehearsal.sandbox import Sandbox
from bundler.rehearsal.scratch_install import ScratchInstaller
from bundler.request import targets
from bundler.request.model import Request
from bundler.request.services import Services
from bundler.target.model import SystemParts, Target


class Place(Protocol):
    @property
    def machine(self) -> Target:
        """What code finds there."""

    @property
    def is_twin(self) -> bool:
        """Whether the system there is the target's, and not the host's."""

    def install(self, environment: Environment, files: BundleFiles) -> Sandbox:
        """The sandbox, with the environment in its folder `env`."""

    def grow(self, errors: str) -> bool:
        """Add what a run failed for want of, if the target has that. Returns whether to run it again."""

    def used(self) -> SystemParts:
        """What the last run had of that which the probe saw."""

    def not_proved(self) -> Iterator[str]: ...


@dataclass(frozen=True)
class InTwin:
    twin: Twin
    store: TwinStore
    sandbox: Sandbox
    host: Target

    @property
    def machine(self) -> Target:
        runtime = self.twin.contents.runtime
        return replace(self.host, glibc=runtime.glibc, glibcxx=runtime.glibcxx) if runtime else self.host

    @property
    def is_twin(self) -> bool:
        return self.twin.contents.runtime is not None

    def install(self, environment: Environment, files: BundleFiles) -> Sandbox:
        prefix = None if program_named(PYTHON, environment) else self.store.python(self.host.python_series)
        sandbox = replace(self.sandbox, root=self.twin.root(prefix))
        installer = ScratchInstaller(sandbox, self.store.python(targets.host().python_series))
        installer.install(environment, files, prefix and Path(PYTHON_IN_TWIN, "bin", "python"))
        self.twin.forget_calls()
        return sandbox

    def grow(self, errors: str) -> bool:
        return self.twin.grow(errors)

    def used(self) -> SystemParts:
        return self.twin.used()

    def not_proved(self) -> Iterator[str]:
        return self.twin.differences()


@dataclass(frozen=True)
class OnHost:
    machine: Target
    sandbox: Sandbox
    pythons: Pythons
    why: str
    is_twin: bool = False

    def install(self, environment: Environment, files: BundleFiles) -> Sandbox:
        python = None if program_named(PYTHON, environment) else self.pythons.of_series(self.machine.python_series)
        ScratchInstaller(self.sandbox).install(environment, files, python)
        return self.sandbox

    def grow(self, errors: str) -> bool:
        return False

    def used(self) -> SystemParts:
        return SystemParts()

    def not_proved(self) -> Iterator[str]:
        yield f"that it does without this host's libraries and files: there was no twin ({self.why})"
        if not self.sandbox.cuts_the_network:
            yield "that other programs than Python do without the network: this host cannot cut it for them"


class Places:
    """Keeps the place of each target for the whole fetch, so that a twin grows only once."""

    def __init__(self, request: Request, services: Services, scratch: Path) -> None:
        self._seconds = request.rehearse_timeout
        self._notes = services.notes
        self._scratch = scratch
        self._twins = TwinMaker.of(request, services)
        self._pythons = Pythons(scratch, request.conda_channel, services)
        self._places: dict[tuple[Target, TwinContents], Place] = {}

    def place_for(self, environment: Environment) -> Place:
        target, this_host = environment.target, host.host_for(environment)
        is_native = target.os == "linux" and target.platform == this_host.platform
        contents = first_contents(target, environment.needs) if is_native else TwinContents(None)
        if (target, contents) not in self._places:
            folder = self._scratch / f"python{target.python_series}"
            folder.mkdir(exist_ok=True)
            sandbox = Sandbox(folder, self._seconds)
            try:
                pythons = [targets.host().python_series]  # for the installer
                pythons += [] if program_named(PYTHON, environment) else [target.python_series]
                twin = self._twins.make(target, contents, self._scratch, pythons)
                self._places[target, contents] = InTwin(twin, self._twins.store, sandbox, this_host)
            except NoTwinError as error:
                self._places[target, contents] = self._on_host(target, this_host, sandbox, error)
        return self._places[target, contents]

    def _on_host(self, target: Target, this_host: Target, sandbox: Sandbox, error: NoTwinError) -> OnHost:
        if os.name == "nt":
            programs = [Path(os.environ["SYSTEMROOT"], "System32"), *_folders_of(target.system.programs)]
        else:
            programs = [Path(tempfile.mkdtemp(prefix="programs", dir=self._scratch))]
            link_host_programs(programs[0], target.system.programs)
        self._twins.tell_of(error, "the rehearsal runs on this host, and can use its libraries and read your files")
        return OnHost(this_host, replace(sandbox, host_programs=programs), self._pythons, error.what)


def _folders_of(programs: Sequence[str]) -> list[Path]:
    """Windows has no links for a plain user, and a program there needs the libraries beside it."""
    paths = filter(None, map(shutil.which, programs))
    return list(dict.fromkeys(Path(path).parent for path in paths))
