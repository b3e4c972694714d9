"""The folder that a destination's programs are linked into: whose each file is, and what is written beside them."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Mapping

from bundler.format.programs import PROGRAM, PYTHON, TOOLS
from bundler.install.receipt import ReceiptEntry, key
from bundler.python_env import conda_variables, micromamba
from bundler.python_env.activation import Additions
from bundler.python_env.interpreter import SCRIPTS

LIBRARIES = "wheel-libraries"
_SONAME = re.compile(r"lib.+\.so(\.[0-9]+)+|lib.+-[0-9.]+\.so(\.[0-9]+)*")
# Wheels bring their own copies of these, and LD_LIBRARY_PATH would come before them.
_WHEELS_OWN = re.compile(
    r"lib(cu(da|dart|dnn|blas|fft|file|pti|rand|solver|sparse)|nv|nccl|npp|torch|c10|gomp|i?omp|mkl|python)"
)
_SYSTEM_LIBRARIES = ("lib", "lib64", "usr/lib", "usr/lib64", "lib/*-linux-gnu", "usr/lib/*-linux-gnu")
_LOADER_CACHE = Path("/etc/ld.so.cache")


def owners_of_files(prefix: Path) -> dict[str, str]:
    """The name of each file's package, by the file's path from *prefix*, as micromamba recorded them."""
    owners = {}
    for path in sorted((prefix / micromamba.METADATA).glob("*.json")):
        record = json.loads(path.read_bytes())
        for file in (*record["files"], f"{micromamba.METADATA}/{path.name}"):
            owners[file.replace("\\", "/")] = record["name"].lower()
    return owners


def additions_of(prefix: Path) -> Additions:
    """What `conda activate` would set, and the libraries for wheels."""
    libraries = prefix / LIBRARIES
    commands = micromamba.command_folders(prefix)
    return Additions(conda_variables.of_prefix(prefix), commands, libraries if libraries.is_dir() else None)


def for_venv(additions: Additions, root: Path, entries: Mapping[str, ReceiptEntry]) -> Additions:
    """With no --with, which always asks for Python, activation adds nothing that the machine's programs notice."""
    first_on_path = [root / SCRIPTS, root / TOOLS / "bin"]
    python = entries.get(key(PROGRAM, PYTHON))
    if python and python.requested:
        return replace(additions, commands=[*first_on_path, *additions.commands])
    return Additions(commands=first_on_path)


def link_libraries_for_wheels(prefix: Path) -> None:
    """Fill the folder that goes on LD_LIBRARY_PATH, with the libraries that this machine lacks and no others.

    The whole of lib would break the machine's own ssh and git, which would load its OpenSSL in place of theirs. The
    carried Python finds all of lib unaided, but the loader ignores that for a wheel's library that has a RUNPATH.
    """
    on_this_machine = _system_library_names()
    for library in sorted(prefix.glob("lib/lib*")):
        if _SONAME.fullmatch(library.name) and not (library.name in on_this_machine or _WHEELS_OWN.match(library.name)):
            (prefix / LIBRARIES).mkdir(exist_ok=True)
            (prefix / LIBRARIES / library.name).symlink_to(f"../lib/{library.name}")


def _system_library_names() -> set[str]:
    paths = chain.from_iterable(Path("/").glob(f"{folder}/lib*.so*") for folder in _SYSTEM_LIBRARIES)
    names = {path.name for path in paths}
    with suppress(OSError):
        names.update(map(os.fsdecode, re.findall(rb"/(lib[^/\0]+)\0", _LOADER_CACHE.read_bytes())))
    return names


def configure_r(prefix: Path, library: Path | None) -> None:
    """Have the carried R find its own compilers, and *library*, with no activation."""
    search_path = os.pathsep.join(folder.as_posix() for folder in micromamba.command_folders(prefix))
    lines = [f'PATH="{search_path}{os.pathsep}${{PATH}}"']
    if library:
        lines.append(f'R_LIBS_USER="{library.as_posix()}"')
    with (prefix / "lib" / "R" / "etc" / "Renviron.site").open("ab") as settings:
        settings.write(os.fsencode("".join(f"{line}\n" for line in lines)))
