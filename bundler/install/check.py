"""`bundle check`: asks each installer to test what is installed, and runs the user's script if one is given."""

from __future__ import annotations

from itertools import chain
from pathlib import Path

from bundler.errors import UsageError
from bundler.install.components import INSTALLERS
from bundler.install.components.job import run_kept_job
from bundler.install.options import InstallOptions
from bundler.python_env import venvs
from bundler.python_env.check import Step, check_python, run_script


def check(
    venv: Path | None = None,
    executable: str | None = None,
    *,
    prefix: Path | None = None,
    r_library: Path | None = None,
    script: Path | None = None,
    job: bool = False,
) -> list[Step]:
    """Check what lies where these say; by default in the active environment, ./bundle-env or the running Python's.

    *script* is a job of the user's own, which that environment's Python runs as a last step. With *job*, it
    runs the one that was rehearsed.
    """
    if script and not script.is_file():
        raise UsageError(f"{script} is not a file", hint="give --script a Python script")
    options = InstallOptions(venv=venv, interpreter=executable, prefix=prefix, r_library=r_library)
    steps = list(chain.from_iterable(installer.check(options) for installer in INSTALLERS))
    if job:
        steps.append(run_kept_job(venvs.find_or_running(venv, executable)))
    if script:
        steps.append(run_script(venvs.find_or_running(venv, executable), script))
    if steps:
        return steps
    if folder := prefix or r_library:
        raise UsageError(f"there is nothing to check in {folder}", hint="name the folder that install was given")
    # No component knows the place, so let Python say in its own words why it has no torch.
    return check_python(venvs.find_or_running(venv, executable))
