"""Has micromamba link conda packages into a folder, with no network and none of the user's conda settings."""

from __future__ import annotations

import errno
import os
import re
import sys
from pathlib import Path
from typing import Mapping

from bundler import LAUNCHER_OPTION
from bundler.errors import BundleError, UsageError
from bundler.python_env import spaced_prefix
from bundler.system import process, text

EXECUTABLE = "micromamba.exe" if os.name == "nt" else "micromamba"
CACHE = "pkgs"  # the folder, in the workspace, where the packages' files are to be put
METADATA = "conda-meta"
# Linking writes the folder's path into Python sources, scripts and lists of paths, and quotes it in none of them.
_UNLINKABLE = re.compile(r"[;%]" if os.name == "nt" else r"""['"\\:$`\n]""")
_LONGEST_PATH = 240  # a package leaves 255 bytes in its binaries for the path
_HOME_VARIABLES = ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TMPDIR")
_USERS_SETTINGS = re.compile(r"_?(CONDA|MAMBA)|XDG_|PYTHON")


def prefix_in(programs: Path) -> Path:
    """On Windows it lies deeper: a python.exe takes a pyvenv.cfg in the folder above its own for its own."""
    return programs / "conda" if os.name == "nt" else programs


def python_in(prefix: Path) -> Path:
    return prefix / "python.exe" if os.name == "nt" else prefix / "bin" / "python"


def command_folders(prefix: Path) -> list[Path]:
    """What conda puts on PATH."""
    if os.name != "nt":
        return [prefix / "bin"]
    return [
        prefix / name for name in (".", "Library/mingw-w64/bin", "Library/usr/bin", "Library/bin", "Scripts", "bin")
    ]


def require_linkable(prefix: Path) -> None:
    if character := _UNLINKABLE.search(str(prefix)):
        why = f"its path has the character {character[0]!r}, which conda's packages cannot take"
    elif len(os.fsencode(prefix)) > _LONGEST_PATH:
        why = f"its path is longer than {_LONGEST_PATH} bytes, which is all that conda's packages have room for"
    else:
        return
    raise UsageError(f"programs cannot be installed in {prefix}", why, hint="choose another folder")


def prepare(prefix: Path) -> None:
    """Make an empty conda environment, which is what `link` fills."""
    (prefix / METADATA).mkdir(parents=True, exist_ok=True)
    (prefix / METADATA / "history").touch()


def link(hashes: Mapping[str, str], prefix: Path, workspace: Path, *, seen_at: str | None = None) -> None:
    """*workspace* holds micromamba, and in CACHE the files that *hashes* names. They are linked in that order.

    *seen_at* is the path under which *prefix* will be used, if that is another.
    """
    # micromamba finds each package in its cache by name and hash, and never looks at the address. A true address
    # would become part of the path that it unpacks into, which on Windows is then too long.
    address = "file:///C:/bundle/noarch" if os.name == "nt" else "file:///bundle/noarch"
    lines = ["@EXPLICIT", *(f"{address}/{name}#{sha256}" for name, sha256 in hashes.items())]
    (workspace / "packages.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")

    executable = workspace / EXECUTABLE
    executable.chmod(0o755)
    command = [str(executable), "install", "--yes", "--quiet", "--offline", "--no-rc", "--no-pyc", "--no-shortcuts"]
    command += ["--root-prefix", str(workspace), "--prefix", str(prefix), "--file", str(workspace / "packages.txt")]
    command += ["--relocate-prefix", seen_at] if seen_at else []
    environment = {name: value for name, value in os.environ.items() if not _USERS_SETTINGS.match(name)}
    environment.update(dict.fromkeys(_HOME_VARIABLES, str(workspace)))
    caches = [workspace / CACHE, *_launchers_cache()]
    if not any("," in str(cache) for cache in caches):
        environment["CONDA_PKGS_DIRS"] = ",".join(map(str, caches))
    what = f"the conda packages could not be linked in {prefix}"
    hint = "choose a folder on a disk that has room, and allows links and programs; FAT32 allows neither"
    try:
        run = process.run(command, environment=environment, folder=workspace)
    except OSError as error:
        if error.errno == errno.ENOSPC:
            raise
        raise BundleError(what, f"micromamba does not start: {error.strerror}", hint=hint) from error
    if not run.ok:
        last_lines = text.decode(run.stdout + run.stderr).strip().splitlines()[-8:]
        if any(os.strerror(errno.ENOSPC) in line for line in last_lines):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(prefix))
        raise BundleError(what, *last_lines, f"micromamba ended with status {run.exit_code}", hint=hint)
    spaced_prefix.mend(prefix)


def _launchers_cache() -> list[Path]:
    """Where install.sh has unpacked Python's packages already, from copies that it checked, if it started us."""
    cache = Path(sys.prefix).parent / CACHE
    return [cache] if LAUNCHER_OPTION in sys._xoptions and cache.is_dir() else []
