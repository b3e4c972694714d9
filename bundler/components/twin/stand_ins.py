"""Finds conda-forge's packages that stand in for the programs and libraries that the probe saw."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from bundler.catalog.libraries import libraries
from bundler.catalog.programs import programs
from bundler.components.programs.compilers import compiler_specs
from bundler.components.twin.store import COMPILER, STAND_INS, TwinStore
from bundler.errors import NetworkError, NoSolutionError
from bundler.python_env import conda_variables
from bundler.request.programs import ProgramSpec
from bundler.system import text
from bundler.target.model import SystemParts, Target


@dataclass(frozen=True)
class StandIns:
    prefixes: dict[str, Path] = field(default_factory=dict)  # by their paths in the twin
    commands: dict[str, str] = field(default_factory=dict)  # for a shell in the twin, by the program's name
    libraries: tuple[str, ...] = ()  # those that were wanted, and are in STAND_INS


def stand_ins_for(wanted: SystemParts, target: Target, store: TwinStore) -> StandIns:
    """As many as conda-forge has. *target* has the twin's glibc."""
    prefixes: dict[str, Path] = {}
    # It has a prefix of its own, or its half a gigabyte would be kept once for each set of other stand-ins.
    if compiler := _compiler(wanted, target, store):
        prefixes[COMPILER] = compiler
    others = [name for name in wanted.programs if not (compiler and (compiler / "bin" / name).exists())]
    if specs := _specs_for(others, wanted.libraries):
        with suppress(NoSolutionError, NetworkError):
            prefixes[STAND_INS] = store.stand_ins(specs, target.glibc or "")

    commands = {}
    for inside, prefix in prefixes.items():
        variables = [f"{name}={shlex.quote(value)}" for name, value in conda_variables.stated_in(prefix).items()]
        for name in target.system.programs:
            if (prefix / "bin" / name).exists():
                commands[name] = " ".join([*variables, "exec", shlex.quote(f"{inside}/bin/{name}")])
    linked = prefixes.get(STAND_INS)
    return StandIns(
        prefixes, commands, tuple(name for name in wanted.libraries if linked and (linked / "lib" / name).exists())
    )


def _specs_for(program_names: Sequence[str], library_names: Sequence[str]) -> list[ProgramSpec]:
    carriers = programs().carried_by
    specs = [ProgramSpec(carriers[name]) for name in program_names if name in carriers]
    for name in library_names:
        if carrier := libraries().carrier(name):
            version = libraries().carrier_version(name)
            specs.append(ProgramSpec(carrier, f"={version}" if version else ""))
    return list(dict.fromkeys(specs))


def _compiler(wanted: SystemParts, target: Target, store: TwinStore) -> Path | None:
    if set(wanted.programs).isdisjoint(programs().compiler.commands):
        return None
    for gcc in _gcc_constraints(target):
        with suppress(NoSolutionError, NetworkError):
            return store.compiler(compiler_specs(target, gcc), target.glibc or "")
    return None


def _gcc_constraints(target: Target) -> list[str]:
    """The target's own release first, since code that is too new for it must fail here too. Then the catalog's."""
    version = text.numbers(target.system.compilers.get("g++") or target.system.compilers.get("gcc") or "")
    return [f"<{version[0] + 1}", ""] if version else [""]
