"""Makes the linked programs and libraries reachable from the Python environment, with no activation.

It installs python_env/programs_hook.py, and fills a folder of tools. Its `bin` goes first on PATH, and has a script for
each command of the packages that were asked for or needed. What those merely depend on goes last on PATH, so that the
machine's own openssl or perl stays in use. With nvcc, the folder is also the CUDA_HOME.

All is worked out from the receipt, so it covers what earlier bundles installed too.
"""

from __future__ import annotations

import os
import re
import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import Iterator, Mapping, Sequence

from bundler.format.manifest import Environment, Package
from bundler.format.programs import FOLDER, NVCC, PROGRAM, PYTHON, TOOLS
from bundler.install.components import cuda_home
from bundler.install.components.venv import VenvInstaller
from bundler.install.installer import Entries, Finish, Installer, InstallPlan
from bundler.install.options import Change, InstallOptions
from bundler.install.receipt import ReceiptEntry, key, split_key, written
from bundler.install.staging import Staging
from bundler.install.stamps import stamp_tree
from bundler.python_env import conda_variables, micromamba
from bundler.python_env.check import Step
from bundler.python_env.interpreter import SCRIPTS, Interpreter
from bundler.python_env.start_hook import StartHook
from bundler.system import process, text
from bundler.target import probe

_NAME = "program-access"
_KEY = key("environment", _NAME)
_LIBSTDCXX = "libstdc++.so.6"
_COMPILERS = ("cc", "c++", "gcc", "g++")
_COMMAND = re.compile(r"bin/[^/]+")
_COMPILE = r"""
import ctypes, subprocess, sys, sysconfig, tempfile
code = b'#include <Python.h>\n#include <string>\nextern "C" int one() { return std::stoi("1"); }'
with tempfile.TemporaryDirectory() as folder:
    flags = ["-shared", "-fPIC", "-fopenmp", "-I" + sysconfig.get_path("include"), "-o", folder + "/one.so"]
    if subprocess.run(["g++", *flags, "-x", "c++", "-"], input=code).returncode:
        sys.exit(1)
    assert ctypes.CDLL(folder + "/one.so").one() == 1
"""


class ProgramAccessInstaller(Installer[InstallPlan]):
    component = "programs"

    @classmethod
    def applies(cls, environment: Environment) -> bool:
        """A bundle with no programs may still drop the last of them, or replace the wheels that CUDA_HOME links to."""
        return VenvInstaller.applies(environment)

    @classmethod
    def check(cls, options: InstallOptions) -> list[Step]:
        python = options.find_python()
        return _check_compiler(python) if python else []

    @property
    def _prefix(self) -> Path:
        return micromamba.prefix_in(self.python.root / FOLDER)

    @property
    def _tools(self) -> Path:
        return self.python.root / TOOLS

    def plan(self, packages: Sequence[Package], entries: Entries) -> InstallPlan:
        """It is written along with the programs, so only a repair is a change of its own."""
        entry = entries[self.python.root].get(_KEY)
        is_damaged = entry and not entry.is_intact(self.python.root)
        return InstallPlan([Change(_NAME, "repair")] if is_damaged else [])

    def stage(self, plan: InstallPlan, staging: Staging, entries: Entries) -> None:
        root = self.python.root
        staying = {name: entry for name, entry in entries[root].items() if name not in self.provided.surplus}
        if not any(split_key(name)[0] == PROGRAM for name in staying):
            staging.remove_files(entries[root].pop(_KEY).paths(root) if _KEY in entries[root] else ())
            return
        tree = staging.scratch(root)
        self._write(tree, staying)
        new = ReceiptEntry(version="1", sha256="", folder=".", files=written(stamp_tree(tree)), essential=True)
        old = entries[root].get(_KEY)
        if old == new and not plan.changes:
            return
        staging.remove_files(old.paths(root) if old else ())
        staging.add(tree, root)
        entries[root][_KEY] = new

    def finish(self, plan: InstallPlan) -> Finish:
        return Finish(_check_compiler(self.python) if self.options.check else ())

    def _write(self, tree: Path, entries: Mapping[str, ReceiptEntry]) -> None:
        """*tree* stands for the environment's root."""
        wanted = list(_files_of_wanted_programs(entries))
        variables = conda_variables.of_prefix(self._prefix) if wanted else {}
        # Windows runs no scripts in the place of programs. There they are found last on PATH.
        runnable = [name for name in wanted if _COMMAND.fullmatch(name) and os.access(self._prefix / name, os.X_OK)]
        commands = [] if os.name == "nt" else sorted(map(os.path.basename, runnable))
        for command in commands:
            for name in self._names_of(command):
                _write_file(tree / TOOLS / "bin" / name, self._script_for(command, variables)).chmod(0o755)

        for_python = _set_by(wanted, self._prefix, variables)
        if NVCC in commands:
            cuda_home.link(tree / TOOLS, self._prefix, self.python.root, entries)
            for_python["CUDA_HOME"] = str(self._tools)
        first = [str(self._tools / "bin")] if commands else []
        last = list(map(str, self._command_folders())) if wanted else []
        libraries = str(self._prefix / "lib") if sys.platform == "linux" else ""
        preloaded = self._preloaded() if libraries else []
        hook = StartHook(self.python, "_bundle_programs", "programs_hook.py")
        for path, content in hook.files(first, last, for_python, libraries, preloaded).items():
            _write_file(tree / path.relative_to(self.python.root), content)

    def _command_folders(self) -> list[Path]:
        """The environment's own come first, since the carried Python sees none of its packages."""
        return [self.python.root / SCRIPTS, *micromamba.command_folders(self._prefix)]

    def _names_of(self, command: str) -> list[str]:
        """Debian's Python builds extensions with x86_64-linux-gnu-gcc."""
        is_gcc = command in ("gcc", "g++")
        return [command, f"{self.python.cpu}-linux-gnu-{command}"] if is_gcc else [command]

    def _script_for(self, command: str, variables: Mapping[str, str]) -> bytes:
        """It runs the command as if the environment were activated, which then affects nothing else."""
        search_path = os.pathsep.join(map(str, [self._tools / "bin", *self._command_folders()]))
        lines = ["#!/bin/sh", f'export PATH={shlex.quote(search_path)}:"$PATH"']
        for name, value in variables.items():
            lines.append(f'[ -n "${{{name}+set}}" ] || export {name}={shlex.quote(value)}')
        words = [str(self._prefix / "bin" / command)]
        headers = self._prefix / "include" / f"python{self.python.series}"
        if command in _COMPILERS and headers.is_dir():
            # For a venv that keeps the machine's Python, which may have come without them.
            words += ["-idirafter", str(headers)]
        lines.append(f'exec {shlex.join(words)} "$@"\n')
        return os.fsencode("\n".join(lines))

    def _preloaded(self) -> list[str]:
        carried, own = probe.glibcxx(str(self._prefix / "lib")), probe.glibcxx("")
        return [_LIBSTDCXX] if text.numbers(carried or "") > text.numbers(own or "") else []


def _check_compiler(python: Interpreter) -> list[Step]:
    """Build and load a library as torch does, in the temporary folder, which may not allow that."""
    if not (python.root / TOOLS / "bin" / "g++").exists():
        return []
    name = "compile and load C++"
    run = process.run([python.executable, "-I", "-B", "-c", _COMPILE])
    return [Step(name, "ok") if run.ok else Step(name, "failed", " ".join(run.last_errors(2)))]


def _files_of_wanted_programs(entries: Mapping[str, ReceiptEntry]) -> Iterator[str]:
    """Their paths from the prefix."""
    for entry_key, entry in entries.items():
        role, name = split_key(entry_key)
        if role == PROGRAM and entry.requested and name != PYTHON:
            yield from entry.files


def _set_by(files: Sequence[str], prefix: Path, variables: Mapping[str, str]) -> dict[str, str]:
    """The variables that the activation files among *files* name. Python's packages read some, such as JAVA_HOME."""
    words = set()
    for name in files:
        if name.startswith("etc/conda/"):
            with suppress(OSError):
                words.update(re.findall(r"\w+", text.decode((prefix / name).read_bytes()).upper()))
    return {name: value for name, value in variables.items() if name.upper() in words}


def _write_file(path: Path, content: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path
