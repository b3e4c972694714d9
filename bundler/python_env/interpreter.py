"""The Python environment to install into: finding it, asking it about itself, and making a venv."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from bundler.archive.names import is_litter
from bundler.errors import BundleError, UsageError
from bundler.system import text
from bundler.system.transaction import STATE

DEFAULT_VENV = "bundle-env"
_SCRIPTS = "Scripts" if os.name == "nt" else "bin"
_ASK = """
import json, os, platform, sys, sysconfig
paths = sysconfig.get_paths()
venv = sys.prefix != getattr(sys, "base_prefix", sys.prefix)
print(json.dumps({
    "version": "%d.%d.%d" % sys.version_info[:3] + "t" * bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
    "cpython": platform.python_implementation() == "CPython" and sys.maxsize > 2**32,
    "machine": sysconfig.get_platform().rpartition("-")[2] if os.name == "nt" else platform.machine(),
    "executable": sys.executable, "base_prefix": getattr(sys, "base_prefix", sys.prefix), "venv": venv,
    "managed": not venv and os.path.exists(os.path.join(paths["stdlib"], "EXTERNALLY-MANAGED")),
    "paths": paths,
}))
"""


@dataclass(frozen=True)
class Interpreter:
    executable: Path
    version: str
    cpu: str
    root: Path
    schemes: dict[str, Path]  # purelib, platlib, scripts, data and headers
    base_prefix: Path
    is_venv: bool
    externally_managed: bool

    @property
    def sites(self) -> list[Path]:
        return list(dict.fromkeys([self.schemes["purelib"], self.schemes["platlib"]]))

    def moved(self, root: Path) -> Interpreter:
        """The same environment, once it lies in *root*."""
        schemes = {name: root / path.relative_to(self.root) for name, path in self.schemes.items()}
        return replace(self, executable=root / _SCRIPTS / self.executable.name, root=root, schemes=schemes)


def ask(executable: str | Path) -> Interpreter:
    found = os.path.abspath(shutil.which(str(executable)) or executable)
    try:
        done = subprocess.run([found, "-I", "-B", "-c", _ASK], capture_output=True, stdin=subprocess.DEVNULL)
        facts = json.loads(done.stdout.splitlines()[-1])
        paths = {name: Path(facts["paths"][name]).resolve() for name in ("purelib", "platlib", "scripts", "data")}
    except (OSError, ValueError, LookupError, TypeError) as error:
        why = error.strerror if isinstance(error, OSError) else "it does not answer as a Python does"
        raise UsageError(f"cannot run {executable}", str(why), hint="give --interpreter the path of a Python") from None
    if not facts["cpython"]:
        raise UsageError(f"{executable} is not a 64-bit CPython", hint="give --interpreter the path of one")
    root = Path(os.path.commonpath(list(paths.values())))
    python = f"python{text.minor(facts['version'])}"
    paths["headers"] = root / "include" / ("site" if facts["venv"] else "") / python
    return Interpreter(
        Path(facts["executable"]),
        facts["version"],
        facts["machine"].lower(),
        root,
        paths,
        Path(facts["base_prefix"]),
        facts["venv"],
        facts["managed"],
    )


def python_in(folder: Path) -> Path:
    if os.name != "nt":
        return folder / "bin" / "python"
    return folder / "python.exe" if (folder / "conda-meta").is_dir() else folder / "Scripts" / "python.exe"


def active_folder() -> Path | None:
    """The activated venv or conda environment. Conda's base is active all the time, and nobody means that."""
    conda = os.environ.get("CONDA_PREFIX") if os.environ.get("CONDA_DEFAULT_ENV") != "base" else None
    folder = os.environ.get("VIRTUAL_ENV") or conda
    return Path(folder) if folder else None


def existing(folder: Path) -> Interpreter | None:
    """The environment in *folder*, or ``None`` if a venv has yet to be made, or finished, there."""
    if (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").is_dir():
        try:
            found = ask(python_in(folder))
        except UsageError:
            return None
        return found if found.root == folder.resolve() else None
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != STATE and not is_litter(name)]
        if others := [name for name in files if not is_litter(name) and name != ".gitignore"]:
            raise UsageError(
                f"{folder} is not a virtual environment, and holds other files",
                os.path.join(parent, others[0]),
                hint="give --venv a new or empty folder",
            )
    return None


def lacks_activation(interpreter: Interpreter) -> bool:
    """Debian's `python3 -m venv` stops short of the activate scripts when it finds no ensurepip."""
    return interpreter.is_venv and not (interpreter.root / _SCRIPTS / "activate").exists()


def stage_venv(base: Interpreter, staging: Path, root: Path) -> Interpreter:
    """Make a venv, with no pip, in *staging* below *root*, and write it as if it lay in *root* already."""
    command = [str(base.executable), "-I", "-B", "-m", "venv", "--without-pip", "--prompt", root.name, str(staging)]
    done = subprocess.run(command, capture_output=True)
    if done.returncode:
        raise BundleError(
            f"{base.executable} cannot make a virtual environment in {root}",
            *text.decode(done.stderr + done.stdout).strip().splitlines()[-3:],
            hint="choose a folder on a disk that has room and allows links (FAT32 does not)",
        )
    staged = ask(python_in(staging))
    detour = str(staging)[len(str(root)) :]
    for path in (staging / "pyvenv.cfg", *(staging / _SCRIPTS).glob("[aA]ctivate*")):
        # Cutting the detour out leaves the rest quoted however this Python's venv quotes paths.
        path.write_bytes(path.read_bytes().replace(os.fsencode(detour), b""))
    return staged.moved(root)


def activation(interpreter: Interpreter) -> str:
    if not interpreter.is_venv:
        conda = (interpreter.root / "conda-meta").is_dir()
        return f"conda activate {text.quoted(interpreter.root)}" if conda else text.quoted(interpreter.executable)
    script = text.quoted(interpreter.root / _SCRIPTS / "activate")
    return script if os.name == "nt" else f". {script}"
