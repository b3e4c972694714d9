"""The R on this machine."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Mapping, Sequence

from bundler.errors import BundleError, MisfitError
from bundler.python_env.check import Step
from bundler.system import disk, text

_ASK = (
    "cat('', 'bundle-r', format(getRversion()), R.home('bin'), "
    "path.expand(strsplit(Sys.getenv('R_LIBS_USER'), .Platform$path.sep)[[1]][1]), .libPaths(), sep='\\n')"
)
_TENSOR = (
    ".libPaths(c(commandArgs(TRUE), .libPaths())); library(torch); "
    "stopifnot(as.numeric(torch_tensor(c(1, 2))$sum()) == 3)"
)


class R:
    def __init__(self, rscript: str | None) -> None:
        found = shutil.which(rscript or "Rscript")
        if not found:
            raise MisfitError(f"{rscript or 'Rscript'} was not found", hint="give --interpreter the path of Rscript")
        self._rscript = os.path.abspath(found)
        done = _run([self._rscript, "-e", _ASK], os.environ)
        lines = text.decode(done.stdout).partition("bundle-r")[2].strip().splitlines()
        if len(lines) < 4:
            raise BundleError(f"{found} does not run as Rscript", *_last_lines(done), hint="check --interpreter")
        self.version, self._bin = lines[0], Path(lines[1])
        self.libraries = [Path(line) for line in lines[3:]]
        self.user_library = self.libraries[0] if lines[2] in ("NA", "NULL") else Path(lines[2])

    def install_package(self, file: Path, staging: Path, library: Path) -> None:
        """Install into *staging*, seeing what is there and in *library*. torch is told not to download anything."""
        libraries = os.pathsep.join(map(str, [staging, library, *self.libraries]))
        environment = {**os.environ, "R_LIBS": libraries, "TORCH_INSTALL": "0", "TORCH_LOAD": "0"}
        command = [str(self._bin / "R"), "CMD", "INSTALL", f"--library={staging}", str(file)]
        done = _run(command, {**environment, "TMPDIR": str(file.parent)})
        if done.returncode:
            raise BundleError(
                f"R could not install {file.name}",
                *_last_lines(done),
                hint="a source package needs make, a C++ compiler and R's headers on this machine",
            )

    def make_tensor(self, library: Path, home: Path) -> list[Step]:
        """In a fresh R. torch_is_installed() would not do: it only looks for file names."""
        environment = {**os.environ, "TORCH_HOME": str(home), "TORCH_INSTALL": "0", "TORCH_LOAD": "1"}
        done = self._run(_TENSOR, [library], environment)
        if not done.returncode:
            return [Step("make a tensor in R", "ok")]
        # R torch hides why lantern did not load, so ask the loader itself.
        for lantern in sorted(home.glob("lib/*lantern.*"))[:1]:
            loaded = self._run("dyn.load(commandArgs(TRUE))", [lantern], environment)
            done = loaded if loaded.returncode else done
        return [Step("make a tensor in R", "failed", " ".join(_last_lines(done)))]

    def _run(
        self, code: str, arguments: Sequence[Path], environment: Mapping[str, str]
    ) -> subprocess.CompletedProcess[bytes]:
        # The user's .Renviron would override TORCH_HOME.
        command = [self._rscript, "--no-environ", "-e", code, *map(str, arguments)]
        libraries = {"R_LIBS": os.pathsep.join(map(str, self.libraries))}
        return _run(command, {**environment, **libraries})


def _run(command: Sequence[str], environment: Mapping[str, str]) -> subprocess.CompletedProcess[bytes]:
    # Not in the current folder, which may be the bundle: R would run a stray .Rprofile there.
    folder = disk.nearest_folder(Path.home())
    return subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, env=environment, cwd=folder)


def _last_lines(done: subprocess.CompletedProcess[bytes]) -> list[str]:
    return [line.strip() for line in text.decode(done.stdout + done.stderr).strip().splitlines()[-12:]]


def installed_version(package: Path) -> str | None:
    description = package / "DESCRIPTION"
    match = re.search(r"(?m)^Version:\s*(\S+)", text.read_text(description)) if description.is_file() else None
    return match[1] if match else None
