"""The names of conda packages' files in a bundle, and which packages start the installer where there is no Python."""

from __future__ import annotations

from typing import Iterable, Sequence

from bundler.format.manifest import Environment, Package
from bundler.system.graph import reachable

PROGRAM, LINKER, STARTER = "program", "linker", "starter"  # the roles, as format/components.py describes them
PYTHON, R = "python", "r-base"  # conda-forge's names
LIBRARY = "library"  # a SystemNeed is of this kind, or a PROGRAM
COMPILER, NVCC = TOOLCHAINS = ("compiler", "nvcc")  # names for --with that stand for several packages
FOLDER = "programs"  # in a bundle, and in a destination
TOOLS = "share/bundle/tools"  # in a Python environment: the commands that go first on PATH
ARCHIVES = ".archives"  # in a destination's folder: the files that the programs were linked from
SHELL_LAUNCHER, WINDOWS_LAUNCHER = "install.sh", "install.cmd"
STARTER_SUFFIX = ".starter"  # of the folder, beside a pack, that holds what a launcher needs


def program_named(name: str, environment: Environment) -> Package | None:
    return next((package for package in environment.having(PROGRAM) if package.name == name), None)


def wanted_programs(environment: Environment) -> set[str]:
    """The packages that travel for their commands: those that were asked for, and those that meet a need of one."""
    names = {package.name for package in environment.having(PROGRAM) if package.requested}
    carriers = set().union(*(need.carried_by for need in environment.system_needs if need.kind == PROGRAM))
    return names | (carriers - {PYTHON})  # which a compiler brings only for its headers


def with_all_they_need(names: Iterable[str], programs: Sequence[Package]) -> list[Package]:
    """The programs with these names and those that they depend on, in the order of *programs*."""
    needed = reachable(names, lambda name: [program.name for program in programs if name in program.required_by])
    return [program for program in programs if program.name in needed]


def needed_to_start(environment: Environment) -> list[Package]:
    """micromamba's loose files, and then Python's packages in the order in which they are linked."""
    return [*environment.having(STARTER), *with_all_they_need([PYTHON], environment.having(PROGRAM))]
