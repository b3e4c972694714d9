"""Which folder is meant by an environment, and what state it is in.

A folder with no working Python is one of three things: absent, half made, or unable to start just now.
"""

from __future__ import annotations

import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from bundler.archive.names import is_litter
from bundler.errors import BundleError, UsageError
from bundler.python_env import interpreter
from bundler.python_env.interpreter import SCRIPTS, Interpreter, InterpreterWontStartError, python_in
from bundler.system import disk, text
from bundler.system.lock import STATE

DEFAULT_VENV = "bundle-env"
# In turn: uv's, virtualenv's and Poetry's; pip's and conda's; Jupyter's and the linters'; a network disk's.
_BOOKKEEPING = re.compile(
    r"\.lock|\.gitignore|CACHEDIR\.TAG|pip-selfcheck\.json|\.conda_envs_dir_test"
    r"|\.ipynb_checkpoints|\.(mypy|pytest|ruff)_cache|\.nfs[0-9a-fA-F]+|\.fuse_hidden[0-9a-f]+"
)


@dataclass(frozen=True)
class BaseInterpreter:
    """What pyvenv.cfg says that a venv was made from."""

    home: Path | None
    series: str | None

    @classmethod
    def of(cls, folder: Path) -> BaseInterpreter:
        lines = (line.partition("=") for line in text.read_text(folder / "pyvenv.cfg").splitlines())
        settings = {name.strip(): value.strip() for name, _, value in lines}
        home, version = settings.get("home"), settings.get("version") or settings.get("version_info")
        return cls(Path(home) if home else None, text.minor(version) if version else None)

    def python(self) -> Path | None:
        if not self.home:
            return None
        candidates = [self.home / name for name in (f"python{self.series}", "python3", "python.exe")]
        return next((path for path in candidates if path.is_file()), None)


class BrokenEnvironmentError(BundleError):
    def __init__(self, folder: Path, reason: str, origin: BaseInterpreter | None) -> None:
        reasons = [f"{python_in(folder)}: {reason}"]
        hint = "mend it with the tool that made it, or give --venv a new folder"
        if origin and origin.home:
            reasons.append(f"it was made from the Python in {origin.home}")
            hint = (
                f"if {origin.home} is on a share, mount that; if it is gone for good, "
                f"add --force and --interpreter with another Python {origin.series}"
            )
        super().__init__(f"the environment in {folder} cannot start", *reasons, hint=hint)
        self.origin = origin


def active_folder() -> Path | None:
    """The activated venv or conda environment. Conda's base is active all the time, and nobody means that."""
    conda = os.environ.get("CONDA_PREFIX") if os.environ.get("CONDA_DEFAULT_ENV") != "base" else None
    folder = os.environ.get("VIRTUAL_ENV") or conda
    return Path(folder) if folder else None


def folder_for(venv: Path | None, executable: str | None) -> Path:
    """The root of --venv, else of --interpreter's environment, else of the active one, else ./bundle-env."""
    if executable and not venv:
        return interpreter.ask(executable).root
    return (venv or active_folder() or Path(DEFAULT_VENV)).resolve()


def find(venv: Path | None, executable: str | None) -> Interpreter | None:
    """The environment that these name, which must exist; or ``None`` if they name none and there is no default."""
    if executable and not venv:
        return interpreter.ask(executable)
    if not (venv or active_folder() or Path(DEFAULT_VENV).is_dir()):
        return None
    folder = folder_for(venv, None)
    if not os.path.lexists(python_in(folder)):
        raise UsageError(f"there is no Python environment in {folder}", hint="give --venv the one that install made")
    return interpreter.ask(python_in(folder))


def find_or_running(venv: Path | None, executable: str | None) -> Interpreter:
    return find(venv, executable) or interpreter.ask(sys.executable)


def look_at(folder: Path) -> Interpreter | BaseInterpreter | None:
    """The environment in *folder*; the origin of a half-made venv; or ``None`` if there is nothing yet.

    Raises BrokenEnvironmentError for one that cannot start, and UsageError for a folder of other things.
    """
    origin = BaseInterpreter.of(folder) if (folder / "pyvenv.cfg").exists() else None
    if not (origin or is_conda(folder)):
        _require_no_files(folder)
        return None
    if origin and not os.path.lexists(python_in(folder)):
        return origin
    try:
        python = interpreter.ask(python_in(folder))
    except InterpreterWontStartError as error:
        # Its base may only be unmounted. Rebuilding on another Python would strand every package in it.
        raise BrokenEnvironmentError(folder, error.reason, origin) from error
    if python.root != folder.resolve():
        raise BrokenEnvironmentError(folder, f"it takes its packages from {python.root}", origin)
    return python


def _require_no_files(folder: Path) -> None:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != STATE and not is_bookkeeping(name)]
        if others := [name for name in files if not is_bookkeeping(name)]:
            raise UsageError(
                f"{folder} is not a virtual environment, and holds other files",
                os.path.join(parent, others[0]),
                hint="give --venv a new or empty folder",
            )


def is_bookkeeping(path: str) -> bool:
    """Whether a tool, a desktop or a file system keeps this file or folder for itself. Python loads none of them."""
    name = os.path.basename(path)
    return is_litter(name) or bool(_BOOKKEEPING.fullmatch(name))


def is_conda(folder: Path) -> bool:
    return (folder / "conda-meta").is_dir()


def is_same_folder(path: str | Path | None, other: Path) -> bool:
    return path is not None and os.path.isdir(path) and os.path.isdir(other) and os.path.samefile(path, other)


def lies_apart(folder: Path, root: Path) -> bool:
    """Whether *folder*, though named from *root*, is linked out of it or mounted by itself."""
    if not folder.is_dir():
        return False
    return root not in folder.resolve().parents or not disk.same_mount(root, folder)


def how_to_use(python: Interpreter) -> str:
    if python.is_venv:
        script = text.quoted(python.root / SCRIPTS / "activate")
        return f"Activate it with: {script}" if os.name == "nt" else f"Activate it with: . {script}"
    if is_conda(python.root):
        return f"Use it with: conda activate {text.quoted(python.root)}"
    return f"Use it with: {text.quoted(python.executable)}"
