"""`bundle check`: proves that what is installed computes, whichever components it is."""

from __future__ import annotations

from pathlib import Path

from bundler.errors import UsageError
from bundler.install.components import INSTALLERS
from bundler.install.job import InstallOptions
from bundler.python_env.check import Step
from bundler.python_env.check import check as check_environment


def check(
    venv: Path | None = None,
    executable: str | None = None,
    *,
    prefix: Path | None = None,
    r_library: Path | None = None,
) -> list[Step]:
    """Check what lies where these say; by default in the active environment, ./bundle-env or the running Python's."""
    options = InstallOptions(venv=venv, interpreter=executable, prefix=prefix, r_library=r_library)
    steps = [step for installer in INSTALLERS for step in installer.check(options)]
    if steps:
        return steps
    if folder := prefix or r_library:
        raise UsageError(f"there is nothing to check in {folder}", hint="name the folder that install was given")
    # No component knows the place, so let Python say in its own words why it has no torch.
    return check_environment(venv, executable)
