"""The conda packages that `--with compiler` and `--with nvcc` stand for. It uses neither disk nor network."""

from __future__ import annotations

import re
from collections.abc import Collection

from bundler.catalog.programs import programs as catalog
from bundler.components.programs.specs import SUBDIRS
from bundler.errors import NoSolutionError
from bundler.request.programs import ProgramSpec
from bundler.system.text import numbers
from bundler.target.model import Target

GCC = ("gcc", "gxx")
_OWN_COMPILERS = {"windows": "Microsoft's Build Tools for Visual Studio", "macos": "Apple's Command Line Tools"}


def compiler_specs(target: Target, gcc: str = "") -> list[ProgramSpec]:
    """A C and C++ compiler whose output runs on the target's glibc, a linker and ninja. Python has its own headers.

    *gcc* is a constraint on GCC's version, in place of the catalog's.
    """
    if target.os != "linux":
        raise NoSolutionError(
            f"no compiler can be carried for {target.platform}",
            f"torch needs {_OWN_COMPILERS[target.os]} there, whose licence does not allow it",
            hint="have those installed on the target; --add carries their installer",
        )
    compiler = catalog().compiler
    gcc = gcc or f">={compiler.oldest_gcc},<{compiler.newest_gcc + 1}"
    specs = [ProgramSpec(name, gcc if name in GCC else "") for name in compiler.packages]
    return [*specs, ProgramSpec(f"sysroot_{SUBDIRS[target.platform]}", f"<={target.glibc}")]


def nvcc_specs(target: Target, backend: str, wheels: Collection[str]) -> list[ProgramSpec]:
    """The newest nvcc that is not newer than the backend's CUDA, a GCC that it takes, and CUDA's headers.

    *wheels* are the names of the planned wheels. The headers that they hold do not travel twice.
    """
    nvcc = catalog().nvcc
    match = re.fullmatch(r"cu([0-9]+)([0-9])", backend)
    if not match:
        raise NoSolutionError(
            f"nvcc compiles for a CUDA backend, and this one is {backend}",
            hint="choose one such as cu126, or leave out `--with nvcc`",
        )
    major, minor = int(match[1]), int(match[2])
    if (major, minor) < numbers(nvcc.oldest_cuda):
        raise NoSolutionError(
            f"conda-forge has no nvcc for CUDA {major}.{minor}",
            f"its oldest is {nvcc.oldest_cuda}, and torch refuses an nvcc of another major version",
            hint="choose a backend of CUDA 12, or carry NVIDIA's installer of the toolkit with --add",
        )
    newest_gcc = max(gcc for cuda, gcc in nvcc.newest_gcc.items() if numbers(cuda) <= (major, minor))
    specs = compiler_specs(target, f">={catalog().compiler.oldest_gcc},<{newest_gcc + 1}")
    specs += [ProgramSpec(name, f">={major},<{major}.{minor + 1}") for name in nvcc.packages]
    in_wheels = {name.removesuffix(f"-cu{major}") for name in wheels}
    return specs + [ProgramSpec(package) for wheel, package in nvcc.headers.items() if wheel not in in_wheels]
