"""Tests that an installed libtorch loads, and that a program built against it computes."""

from __future__ import annotations

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Sequence

from bundler.python_env.check import Step
from bundler.system import process, text

_NAMES = ("libtorch.so", "libtorch.dylib", "torch.dll")
_LOAD = "import ctypes, sys\ntry: ctypes.CDLL(sys.argv[1])\nexcept OSError as error: sys.exit(str(error))"
_BUILD_STEP = "build and run a C++ program"
_PROJECT = """\
cmake_minimum_required(VERSION 3.10)
project(check CXX)
find_package(Torch REQUIRED)
add_executable(check check.cpp)
target_link_libraries(check ${TORCH_LIBRARIES})
set_property(TARGET check PROPERTY CXX_STANDARD ${STANDARD})
add_custom_command(TARGET check POST_BUILD COMMAND check)
"""
# These headers compile in a third of the time of torch/torch.h.
_PROGRAM = """\
#include <ATen/core/Tensor.h>
#include <ATen/ops/ones.h>
int main() { return at::ones({2, 3}).mm(at::ones({3, 2})).sum().item<float>() == 12 ? 0 : 1; }
"""
_LAST_LINES = 8


def library_in(prefix: Path) -> Path | None:
    return next((prefix / "lib" / name for name in _NAMES if (prefix / "lib" / name).exists()), None)


def load(library: Path) -> Step:
    """In a process of its own, which a library may well crash."""
    failure = _failure_of([sys.executable, "-I", "-c", _LOAD, str(library)], library)
    if failure and "executable stack" in failure:
        return Step("load libtorch", "remark", "it can be linked to, but this glibc will not open it at run time")
    return Step("load libtorch", "failed", failure) if failure else Step("load libtorch", "ok")


def build_and_run(prefix: Path, library: Path) -> Step:
    config = prefix / "share" / "cmake" / "Torch" / "TorchConfig.cmake"
    if not (shutil.which("cmake") and config.is_file()):
        lack = "cmake is not on PATH" if config.is_file() else f"there is no {config}"
        return Step(_BUILD_STEP, "remark", f"not tried, since {lack}")

    standard = re.search(r"CXX_STANDARD ([0-9]+)", text.read_text(config))
    settings = [f"-DCMAKE_PREFIX_PATH={prefix.as_posix()}", f"-DSTANDARD={standard[1] if standard else 17}"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "CMakeLists.txt").write_text(_PROJECT)
        Path(folder, "check.cpp").write_text(_PROGRAM)
        for command in (["cmake", *settings, "."], ["cmake", "--build", ".", "--config", "Release"]):
            if failure := _failure_of(command, library, folder):
                return Step(_BUILD_STEP, "failed", failure)
    return Step(_BUILD_STEP, "ok")


def _failure_of(command: Sequence[str], library: Path, folder: str | None = None) -> str | None:
    # Windows finds a program's libraries through PATH.
    environment = {**os.environ, "PATH": os.pathsep.join([*os.get_exec_path(), str(library.parent)])}
    run = process.run(command, folder=folder, environment=environment)
    if run.ok:
        return None
    lines = [line.strip() for line in text.decode(run.stderr or run.stdout).splitlines() if line.strip()]
    first_error = next((number for number, line in enumerate(lines) if "error" in line.lower()), 0)
    return " ".join(lines[first_error:][:_LAST_LINES]) or f"{command[0]} died with status {run.exit_code}"
