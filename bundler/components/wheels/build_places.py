"""Where a build runs: in a twin of the target, with the target's Python and glibc; or else on this host."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Protocol

from bundler.catalog.programs import programs
from bundler.catalog.twin import twin_packages
from bundler.components.programs.on_this_host import Pythons
from bundler.components.twin.contents import first_contents
from bundler.components.twin.root import NoTwinError, Root
from bundler.components.twin.store import PYTHON, TwinStore
from bundler.components.twin.twin import Twin, TwinMaker
from bundler.components.wheels.build_source import SourceTree
from bundler.format.programs import TOOLCHAINS
from bundler.python_env import interpreter
from bundler.python_env.interpreter import Interpreter
from bundler.request import targets
from bundler.request.model import Request
from bundler.request.programs import ProgramSpec, program_specs
from bundler.request.services import Services
from bundler.system import disk, process
from bundler.target.model import Needs, ProbedSystem, Target

_ABSENT_HEADER = re.compile(r"fatal error: '?([\w./+-]+)'?(?:: No such file| file not found)")
_COMPILED_SOURCE = (".c", ".cc", ".cpp", ".cxx", ".pyx")
# These name the host's own files and tools. A build in a twin gets all the other variables.
_OF_THE_HOST = re.compile(
    r"PATH|HOME|PWD|TE?MP(DIR)?|LD_.*|CC|CXX|CPP|LD|AR|LDSHARED|LDCXXSHARED|CPATH|.*_(INCLUDE|PREFIX)_PATH|LIBRARY_PATH"
    r"|PKG_CONFIG.*|_?CONDA.*|VIRTUAL_ENV|XDG_.*|LANG|LC_.*"
)
# The compiler is newer than the target's libstdc++, so what a module needs of that goes into the module.
_LINKER_FLAGS = "-static-libstdc++ -static-libgcc -Wl,--exclude-libs,libstdc++.a"
_TO_THE_HOST = "a build has no network and none of this host's tools, which --no-twin gives it"


class Invocation(NamedTuple):
    command: Sequence[str]
    variables: Mapping[str, str]


class BuildPlace(Protocol):
    @property
    def machine(self) -> Target:
        """What the build's tools must run on."""

    @property
    def identity(self) -> str:
        """All of the place that may show in a wheel."""

    def make_venv(self, folder: Path) -> Interpreter: ...

    def invocation(self, command: Sequence[str], folder: Path, variables: Mapping[str, str]) -> Invocation:
        """How to run a back end's *command* there. *variables* has no PATH but the venv's."""

    def grow(self, errors: str | None) -> bool:
        """Add what the last build called for. *errors* is None if it passed. Returns whether to build again."""

    def hint_for(self, errors: str) -> str | None:
        """What to try, if the build failed for want of something there."""


@dataclass(frozen=True)
class HostBuild:
    machine: Target
    python: Path

    @property
    def identity(self) -> str:
        return self.machine.describe()

    def make_venv(self, folder: Path) -> Interpreter:
        return interpreter.stage_venv(interpreter.ask(self.python), folder, folder)

    def invocation(self, command: Sequence[str], folder: Path, variables: Mapping[str, str]) -> Invocation:
        return Invocation(command, {**variables, "PATH": os.pathsep.join([variables["PATH"], *os.get_exec_path()])})

    def grow(self, errors: str | None) -> bool:
        return False

    def hint_for(self, errors: str) -> str | None:
        header = _ABSENT_HEADER.search(errors)
        if not header:
            return None
        package = "Python" if header[1] == "Python.h" else twin_packages().build.package_with(header[1])
        return f"install the development files of {package or f'the library that has {header[1]}'} on this host"


class TwinBuild:
    """The compiler and the packages of --with are large, so each is added only when the build turns out to need it."""

    def __init__(
        self, twin: Twin, machine: Target, store: TwinStore, with_programs: Sequence[ProgramSpec], workspace: Path
    ) -> None:
        self.machine = replace(machine, system=ProbedSystem())
        self.identity = f"a twin of {machine.describe()} with {sorted(map(str, with_programs))}"
        self._twin = twin
        self._store = store
        self._to_add = with_programs
        self._workspace = workspace
        self._python = store.python(machine.python_series)

    def _root(self) -> Root:
        temporary = self._workspace / "tmp"
        temporary.mkdir(exist_ok=True)
        return self._twin.root(self._python).with_writable({"/tmp": temporary, str(self._workspace): self._workspace})

    def make_venv(self, folder: Path) -> Interpreter:
        command = [f"{PYTHON}/bin/python", "-I", "-B", "-m", "venv", "--without-pip", str(folder)]
        making = process.run(self._root().command(command, "/"), environment={})
        if not making.ok:
            raise NoTwinError("the twin's Python does not start", *making.last_errors(3), hint=_TO_THE_HOST)
        return interpreter.future_venv(folder, self.machine.python_series, self.machine.cpu, Path(PYTHON))

    def invocation(self, command: Sequence[str], folder: Path, variables: Mapping[str, str]) -> Invocation:
        # pyproject_hooks runs a script of its own, and takes the answer from a temporary folder of the host's.
        _, script, _, answers = command
        root = self._root().with_mounts({script: Path(script)}).with_writable({answers: Path(answers)})
        inside = {name: value for name, value in variables.items() if not _OF_THE_HOST.fullmatch(name)}
        # Or the wheel would hold the path of this host's cache, and differ from build to build.
        hidden_path = f"-ffile-prefix-map={self._workspace}=/build"
        inside |= {
            "PATH": f"{variables['PATH']}:{root.search_path}:{PYTHON}/bin",
            "HOME": "/tmp",
            "LANG": "C.UTF-8",
            "CC": "gcc",
            "CXX": "g++",
            "CPATH": f"{PYTHON}/include",
            "LIBRARY_PATH": f"{PYTHON}/lib",
            "CMAKE_PREFIX_PATH": PYTHON,
            "PKG_CONFIG_PATH": f"{PYTHON}/lib/pkgconfig:{PYTHON}/share/pkgconfig",
            "CPPFLAGS": f"{variables.get('CPPFLAGS', '')} {shlex.quote(hidden_path)}".strip(),
            "LDFLAGS": f"{variables.get('LDFLAGS', '')} {_LINKER_FLAGS}".strip(),
        }
        return Invocation(root.command(command, folder), inside)

    def grow(self, errors: str | None) -> bool:
        """Also after a build that passed: many go on without their extension when the compiler fails."""
        has_grown = self._twin.grow(errors or "")
        self._twin.forget_calls()
        has_compiler = not set(self._twin.contents.stood_in.programs).isdisjoint(programs().compiler.commands)
        if self._to_add and (has_compiler or errors):
            self._python = self._store.python_with(self._to_add, self.machine.python_series, self.machine.glibc or "")
            self._to_add, has_grown = (), True
        if has_grown:
            disk.remove_tree(self._workspace / "tmp")
        return has_grown

    def hint_for(self, errors: str) -> str | None:
        header = _ABSENT_HEADER.search(errors)
        if not header:
            if package := twin_packages().build.package_missed_in(errors):
                return f"it looks for conda-forge's {package}: add `--with {package}`, which carries its library too"
            return _TO_THE_HOST if _needs_the_host(errors) else None
        if package := twin_packages().build.package_with(header[1]):
            return f"{header[1]} is in conda-forge's {package}: add `--with {package}`, which carries its library too"
        return f"name the conda-forge package that has {header[1]} with --with; or build on this host, with --no-twin"


def _needs_the_host(errors: str) -> bool:
    """Whether the build wanted the network, or a program that the twin does not have."""
    signs = (
        r"name resolution|resolve host|Network is unreachable|not found$|[Nn]o stand-in|(?i:rust|cargo|fortran|nvcc)\b"
    )
    return bool(re.search(signs, errors, re.MULTILINE))


class BuildPlaces:
    def __init__(self, request: Request, services: Services) -> None:
        self._twins = TwinMaker.of(request, services)
        self._conda_channel = request.conda_channel
        self._services = services
        self._with_programs = [spec for spec in program_specs(request) if spec.name not in (*TOOLCHAINS, "python")]

    def twin_for(self, target: Target, tree: SourceTree, workspace: Path, scratch: Path) -> TwinBuild | None:
        """None if the build is to run on this host. The build can write to *workspace*, and not to *scratch*."""
        # The user's own code is no stranger's, and a pure wheel is the same anywhere.
        if tree.own_files and not any(path.suffix in _COMPILED_SOURCE for path in tree.own_files.files):
            return None
        machine = _build_machine(target, has_history=not tree.origin.partition("#")[2].startswith("sha256="))
        try:
            twin = self._twins.make(machine, first_contents(machine, Needs()), scratch, [machine.python_series])
        except NoTwinError as error:
            self._twins.tell_of(error, "builds use this host's compiler and libraries, and can read your files")
            return None
        runtime = twin.contents.runtime
        machine = replace(machine, glibc=runtime.glibc if runtime else targets.host().glibc)
        return TwinBuild(twin, machine, self._twins.store, self._with_programs, workspace)

    def host_for(self, target: Target, scratch: Path) -> HostBuild:
        """With the target's Python, which is conda-forge's if this host has none of that series."""
        python = Pythons(scratch, self._conda_channel, self._services).of_series(target.python_series)
        return HostBuild(replace(targets.host(), python=target.python_series), python)


def _build_machine(target: Target, *, has_history: bool) -> Target:
    """The target, with build tools. For another platform only a pure wheel will do, so there is no compiler."""
    host = targets.host()
    is_native = target.platform == host.platform
    left_out = [*(() if is_native else programs().compiler.commands), *(() if has_history else ["git"])]
    tools = tuple(name for name in twin_packages().build.programs if name not in left_out)
    system = ProbedSystem(tools, python_headers=(target.python_series,))
    glibc = target.glibc if is_native else targets.DEFAULT_GLIBC
    return Target(host.platform, target.python_series, glibc, system=system)
