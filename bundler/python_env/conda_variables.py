"""Works out the variables that `conda activate` would set for a prefix's packages, such as JAVA_HOME.

A package states them in etc/conda/env_vars.d, or sets them in a script in etc/conda/activate.d. The scripts are run
once, here, so that every shell gets the same values.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import tempfile
from pathlib import Path

from bundler.errors import BundleError
from bundler.python_env import micromamba
from bundler.system import process

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# What scripts keep for conda's own use, and what would change which Python or libraries the user gets.
_NOT_FROM_SCRIPTS = re.compile(r"(?i).*(conda|backup).*|_|PWD|OLDPWD|SHLVL|PATH|LD_.*|PYTHON.*")
_PRINT = '-I -B -c "import json, os; print(json.dumps(dict(os.environ)))"'
# Each prints the variables before the packages' scripts, and again after them.
_SH = f"""
"$0" {_PRINT}
for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$script" >&2; done
exec "$0" {_PRINT}
"""
_CMD = f"""@echo off
"%CONDA_PREFIX%\\python.exe" {_PRINT}
{{calls}}
@"%CONDA_PREFIX%\\python.exe" {_PRINT}
"""


def of_prefix(prefix: Path) -> dict[str, str]:
    """As under conda, the scripts see the stated variables, and have the last word."""
    stated = stated_in(prefix)
    return dict(sorted({**stated, **_set_by_scripts(prefix, stated)}.items()))


def stated_in(prefix: Path) -> dict[str, str]:
    """As conda reads them: a later file wins, and names are put in capitals. PATH is activation's own."""
    variables = {}
    for path in sorted(prefix.glob("etc/conda/env_vars.d/*")):
        try:
            table = dict(json.loads(path.read_bytes()))
            for name, value in table.items():
                if not _NAME.fullmatch(name):
                    raise ValueError(f"{name!r} cannot be the name of a variable")
                variables[name.upper()] = str(value)
        except (ValueError, TypeError) as error:
            what = f"a conda package's {path.relative_to(prefix).as_posix()} is not a JSON table of variables"
            raise BundleError(what, str(error), hint="fetch again with another release of that package") from error
    variables.pop("PATH", None)
    return variables


def _set_by_scripts(prefix: Path, stated: dict[str, str]) -> dict[str, str]:
    scripts = sorted(prefix.glob(f"etc/conda/activate.d/*.{'bat' if os.name == 'nt' else 'sh'}"))
    if not scripts:
        return {}
    run = _run_scripts(scripts, prefix, stated)
    if not run.ok:  # as when a script needs bash, and there is none
        return {}
    before, after = (json.loads(line) for line in run.stdout.splitlines() if line.startswith(b"{"))
    changed = {name: value for name, value in after.items() if before.get(name) != value}
    return {name: value for name, value in changed.items() if not _NOT_FROM_SCRIPTS.fullmatch(name)}


def _run_scripts(scripts: list[Path], prefix: Path, stated: dict[str, str]) -> process.Completed:
    """They see none of the installing user's variables, since the result is for every user."""
    commands = [str(folder) for folder in micromamba.command_folders(prefix)]
    environment = {**stated, "CONDA_PREFIX": str(prefix)}
    if os.name != "nt":
        environment["PATH"] = os.pathsep.join([*commands, os.defpath])
        command = [shutil.which("bash") or "/bin/sh", "-c", _SH, str(micromamba.python_in(prefix))]
        return process.run(command, environment=environment, folder=prefix)

    system = os.path.join(os.environ["SYSTEMROOT"], "System32")
    environment.update(SYSTEMROOT=os.environ["SYSTEMROOT"], PATH=os.pathsep.join([*commands, system]))
    # The paths go in variables, since cmd reads a batch file in the console's code page.
    paths = {f"CONDA_SCRIPT_{number}": str(script) for number, script in enumerate(scripts)}
    environment.update(paths)
    calls = "\n".join(f'@call "%{name}%" >nul' for name in paths)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "activate.bat").write_text(_CMD.format(calls=calls), encoding="ascii")
        command = [os.path.join(system, "cmd.exe"), "/d", "/c", ".\\activate.bat"]
        return process.run(command, environment=environment, folder=folder)
