"""Asks a Python interpreter about its version and folders, and makes a venv from it."""

from __future__ import annotations

import json
import os
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from bundler.errors import BundleError, UsageError
from bundler.python_env import activation
from bundler.system import process, text
from bundler.target.model import series_of as series_of

SCRIPTS = "Scripts" if os.name == "nt" else "bin"
_ASK = """
import json, os, platform, sys, sysconfig
paths = sysconfig.get_paths()
base_prefix = getattr(sys, "base_prefix", sys.prefix)
print(json.dumps({
    "version": "%d.%d.%d" % sys.version_info[:3] + ("t" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""),
    "cpython": platform.python_implementation() == "CPython" and sys.maxsize > 2**32,
    "machine": sysconfig.get_platform().rpartition("-")[2] if os.name == "nt" else platform.machine(),
    "executable": sys.executable,
    "base_prefix": base_prefix,
    "venv": sys.prefix != base_prefix,
    "managed": os.path.exists(os.path.join(paths["stdlib"], "EXTERNALLY-MANAGED")),
    "paths": paths,
}))
"""


class InterpreterWontStartError(UsageError):
    def __init__(self, executable: str | Path, reason: str) -> None:
        super().__init__(f"cannot run {executable}", reason, hint="give --interpreter the path of a Python")
        self.reason = reason


@dataclass(frozen=True)
class Interpreter:
    executable: Path
    version: str
    cpu: str
    root: Path
    schemes: dict[str, Path]  # purelib, platlib, scripts, data and headers, as named from the root
    base_prefix: Path
    is_venv: bool
    externally_managed: bool = False

    @property
    def series(self) -> str:
        return series_of(self.version)

    @property
    def sites(self) -> list[Path]:
        return list(dict.fromkeys([self.schemes["purelib"], self.schemes["platlib"]]))

    def moved(self, root: Path) -> Interpreter:
        """The same environment, once it lies in *root*."""
        schemes = {name: root / path.relative_to(self.root) for name, path in self.schemes.items()}
        return replace(self, executable=root / SCRIPTS / self.executable.name, root=root, schemes=schemes)


def python_in(folder: Path) -> Path:
    if os.name != "nt":
        return folder / "bin" / "python"
    return folder / "python.exe" if (folder / "conda-meta").is_dir() else folder / "Scripts" / "python.exe"


def ask(executable: str | Path) -> Interpreter:
    path = os.path.abspath(shutil.which(str(executable)) or executable)
    try:
        run = process.run([path, "-I", "-B", "-c", _ASK])
    except OSError as error:
        raise InterpreterWontStartError(executable, str(error.strerror)) from error
    try:
        facts = json.loads(run.stdout.splitlines()[-1])
        stated = {name: Path(facts["paths"][name]) for name in ("purelib", "platlib", "scripts", "data")}
    except (ValueError, LookupError, TypeError) as error:
        reason = ": ".join(["it does not answer as a Python does", *run.last_errors(1)])
        raise InterpreterWontStartError(executable, reason) from error
    if not facts["cpython"]:
        raise UsageError(f"{executable} is not a 64-bit CPython", hint="give --interpreter the path of one")

    prefix = Path(os.path.commonpath(list(stated.values())))
    root = prefix.resolve()
    schemes = {name: _within(root, path.relative_to(prefix)) for name, path in stated.items()}
    if schemes["platlib"].resolve() == schemes["purelib"].resolve():
        schemes["platlib"] = schemes["purelib"]
    schemes["headers"] = _headers(root, facts["version"], in_venv=facts["venv"])
    return Interpreter(
        executable=Path(facts["executable"]),
        version=facts["version"],
        cpu=facts["machine"].lower(),
        root=root,
        schemes=schemes,
        base_prefix=Path(facts["base_prefix"]),
        is_venv=facts["venv"],
        externally_managed=facts["managed"] and not facts["venv"],
    )


def _within(root: Path, relative: Path) -> Path:
    """Follow a link such as lib64 to lib, but not one to another disk: RECORD climbs from here to the scripts."""
    real = (root / relative).resolve()
    return real if root in real.parents and len(real.parts) == len((root / relative).parts) else root / relative


def _headers(root: Path, version: str, *, in_venv: bool) -> Path:
    include = root / "include" / "site" if in_venv else root / "include"
    return include / f"python{text.minor(version)}"


def future_venv(root: Path, version: str, cpu: str, base_prefix: Path) -> Interpreter:
    """What a venv that is yet to be made in *root* will say of itself."""
    library = root / "Lib" if os.name == "nt" else root / "lib" / f"python{series_of(version)}"
    schemes = {
        "purelib": library / "site-packages",
        "platlib": library / "site-packages",
        "scripts": root / SCRIPTS,
        "data": root,
        "headers": _headers(root, version, in_venv=True),
    }
    return Interpreter(
        executable=python_in(root),
        version=version,
        cpu=cpu,
        root=root,
        schemes=schemes,
        base_prefix=base_prefix,
        is_venv=True,
    )


def stage_venv(base: Interpreter, staging: Path, root: Path) -> Interpreter:
    """Make a venv, with no pip, in *staging*, and write it as if it lay in *root* already."""
    # A shell expands its prompt each time that it shows it, however the script quoted it.
    prompt = re.sub(r"[^\w.+ -]", "_", root.name)
    run = process.run([base.executable, "-I", "-B", "-m", "venv", "--without-pip", f"--prompt={prompt}", staging])
    if not run.ok:
        lacks_links = "not permitted" in run.output or "symlink" in run.output
        raise BundleError(
            f"{base.executable} cannot make a virtual environment in {root}",
            *run.output.splitlines()[-3:],
            hint="choose a disk that allows links, as FAT32 does not" if lacks_links else "try another --venv folder",
        )
    staged = ask(python_in(staging))
    for path in (staging / "pyvenv.cfg", *activation.scripts_in(staging / SCRIPTS)):
        path.write_bytes(activation.repointed(path, old=str(staging), new=str(root)))
    return staged.moved(root)
