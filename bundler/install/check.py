"""`bundle check`: proves that what is installed computes, whichever components it is."""

from __future__ import annotations

import sys
from pathlib import Path

from bundler.errors import UsageError
from bundler.install.components import INSTALLERS
from bundler.install.options import InstallOptions
from bundler.python_env import interpreter, venvs
from bundler.python_env.check import Step, check_python, run_job


def check(
    venv: Path | None = None,
    executable: str | None = None,
    *,
    prefix: Path | None = None,
    r_library: Path | None = None,
    script: Path | None = None,
) -> list[Step]:
    """Check what lies where these say; by default in the active environment, ./bundle-env or the running Python's.

    *script* is a job of the user's own, which that environment's Python runs as a last step.
    """
    if script and not script.is_file():
        raise UsageError(f"{script} is not a file", hint="give --script a Python script")
    options = InstallOptions(venv=venv, interpreter=executable, prefix=prefix, r_library=r_library)
    steps = [step for installer in INSTALLERS for step in installer.check(options)]
    if script:
        return [*steps, run_job(_python(venv, executable), script)]
    if steps:
        return steps
    if folder := prefix or r_library:
        raise UsageError(f"there is nothing to check in {folder}", hint="name the folder that install was given")
    # No component knows the place, so let Python say in its own words why it has no torch.
    return check_python(_python(venv, executable))


def _python(venv: Path | None, executable: str | None) -> interpreter.Interpreter:
    return venvs.find(venv, executable) or interpreter.ask(sys.executable)
