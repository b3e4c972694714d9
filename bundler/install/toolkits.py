"""Looks for what an environment leaves to the machine: the CUDA toolkit, and shared libraries.

Their absence is only a warning. The files install soundly, and on a cluster a module may yet be loaded.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Sequence

from bundler.install.options import Notices
from bundler.system import text
from bundler.target.model import Needs

USUAL_HOME = "/usr/local/cuda"
_CURE = "load its module or have it installed"


def warn_of_missing(needs: Needs, library_path: str, notices: Notices) -> None:
    """*library_path* is the LD_LIBRARY_PATH that the libraries will be loaded under."""
    if needs.cuda_toolkit:
        version = _cuda_toolkit(needs.cuda_toolkit)
        demand = f"this build needs the CUDA toolkit {needs.cuda_toolkit}"
        if not version:
            notices.warn("cuda", f"{demand}, and no nvcc is on PATH, in CUDA_HOME or in {USUAL_HOME}: {_CURE}")
        elif text.numbers(version)[0] != text.numbers(needs.cuda_toolkit)[0]:
            notices.warn("cuda", f"{demand}, and the one here is {version}: {_CURE}")
    if missing := _missing_libraries(needs.libraries, library_path):
        notices.warn("libraries", f"torch will not load without {text.listing(missing)}, which this machine lacks")


def _cuda_toolkit(wanted: str) -> str | None:
    """The version of the one that CMake would find."""
    homes = [os.environ.get(name) for name in ("CUDAToolkit_ROOT", "CUDA_HOME", "CUDA_PATH")]
    usual_homes = [USUAL_HOME, f"{USUAL_HOME}-{wanted}"]
    folders = [
        *(os.path.join(home, "bin") for home in homes if home),
        *os.get_exec_path(),
        *(f"{home}/bin" for home in usual_homes),
    ]
    match = re.search(r"release ([1-9][0-9]*\.[0-9]+)", _output_of("nvcc", "--version", folders))
    return match[1] if match else None


def _missing_libraries(names: Sequence[str], library_path: str) -> list[str]:
    if not names:
        return []
    known_to_loader = _output_of("ldconfig", "-p", ["/sbin", "/usr/sbin", *os.get_exec_path()]).split()
    folders = [Path(folder) for folder in library_path.split(":") if folder]
    unlisted = [name for name in names if name not in known_to_loader]
    return [name for name in unlisted if not any((folder / name).exists() for folder in folders)]


def _output_of(program: str, argument: str, folders: Sequence[str]) -> str:
    path = shutil.which(program, path=os.pathsep.join(folders))
    if not path:
        return ""
    try:
        return text.decode(subprocess.run([path, argument], capture_output=True, stdin=subprocess.DEVNULL).stdout)
    except OSError:  # such as one for another CPU, on a disk that a cluster shares
        return ""
