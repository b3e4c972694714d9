"""`bundle install` and `bundle check`"""

from __future__ import annotations

from pathlib import Path
from typing import Any, Iterator, Sequence

import click

from bundler.cli import options
from bundler.cli.console import Console, command
from bundler.cli.options import PATH
from bundler.cli.summary import change_lines, tally
from bundler.errors import BundleError
from bundler.install.check import check
from bundler.install.driver import install
from bundler.install.options import InstallOptions, InstallResult, probe_advice
from bundler.python_env.check import Step
from bundler.system import text

_SEE_NEEDS = "`show` lists the bundle's needs and fetch's warnings"


def _steps(steps: Sequence[Step]) -> list[str]:
    return [f"{step.status:<7} {step.name}" + (f": {step.detail}" if step.detail else "") for step in steps]


def _exit_code(console: Console, steps: Sequence[Step], what: str, hint: str = _SEE_NEEDS) -> int:
    """The exit code, after the error if a step failed."""
    failed = [f"{step.name}: {step.detail}" for step in steps if step.status == "failed"]
    if not failed:
        return 0
    cures = [step.detail for step in steps if step.status == "warning" and step.name == "LD_LIBRARY_PATH"]
    return console.error(BundleError(what, *failed, hint=cures[0] if cures else hint))


def _lines(result: InstallResult, dry_run: bool) -> Iterator[str]:
    yield from change_lines(result.changes, dry_run)
    yield f"{result.destination} ({result.environment}){' would have' if dry_run else ':'} {tally(result.changes)}"
    if result.rollback_size:
        room = text.size(result.rollback_size)
        yield f"`rollback` undoes this. The kept states take {room}, which `rollback --discard` frees."
    yield from _steps(result.check)
    yield from result.next_steps


@command("install")
@options.reading
@click.option("--venv", type=PATH, help="The virtual environment to install into. It is made if it is missing.")
@click.option(
    "--interpreter", metavar="EXE", help="The Python to make the venv from, or to install into. For R: Rscript."
)
@click.option("--layer-on", type=PATH, help="A shared environment. The venv uses its packages, and gets only the rest.")
@click.option("--prefix", type=PATH, help="Where libtorch, lantern or source trees go.")
@click.option("--r-library", type=PATH, help="The R library to install into. By default, your own.")
@click.option("--backend", metavar="NAME", help="Which of the bundle's backends to install.")
@click.option("--base", multiple=True, type=PATH, help="The bundle that this update builds on.")
@click.option("--only", multiple=True, metavar="NAME", help="Install just this package and what it needs.")
@click.option("--exact", is_flag=True, help="Also remove what the bundle does not hold.")
@click.option("--compile", is_flag=True, help="Compile bytecode now, and not at first import.")
@click.option("--flush", is_flag=True, help="Wait until a first install is on the disk, as an update always does.")
@click.option("--keep", type=int, metavar="N", help="How many states to keep for rollback from now on. At first, 3.")
@click.option("--no-check", is_flag=True, help="Do not run torch afterwards.")
@click.option("--force", is_flag=True, help="Go on although the machine does not fit. Hashes are checked regardless.")
@click.option("--reinstall", is_flag=True, help="Replace even what is identical.")
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
def install_command(
    console: Console,
    path: Path | None,
    also: Sequence[Path],
    trust: Path | None,
    password_file: Path | None,
    base: Sequence[Path],
    no_check: bool,
    **given: Any,
) -> int:
    """Install a bundle, with no network.

    It goes to --venv, else --interpreter's environment, else the active one, else a new bundle-env here.
    """
    bundle = options.opened(path, also, trust, password_file)
    bases = options.open_bases(base, also, password_file)
    result = install(bundle, InstallOptions(bases=bases, check=not no_check, **given), console)
    data = {
        "id": bundle.manifest.id,
        "environment": result.environment,
        "destination": result.destination,
        "changed": result.changed,
        "ok": result.ok,
        "changes": result.changes,
        "check": result.check,
        "next_steps": result.next_steps,
        "rollback_size": result.rollback_size,
        "notes": console.notes,
    }
    console.result(data, list(_lines(result, given["dry_run"])))
    hint = f"`rollback` undoes this. Then {probe_advice(result.destination)}" if not result.created else _SEE_NEEDS
    return _exit_code(console, result.check, "it is installed, but the check failed", hint)


@command("check")
@click.option("--venv", type=PATH, help="The environment to check. By default the active one, else ./bundle-env.")
@click.option("--interpreter", metavar="EXE", help="The Python whose environment to check. For R: Rscript.")
@click.option("--prefix", type=PATH, help="Where libtorch was installed.")
@click.option("--r-library", type=PATH, help="The R library that holds torch.")
@click.option("--job", is_flag=True, help="Then run the job that fetch rehearsed.")
@click.option("--script", type=PATH, help="Then run this Python script or notebook of your own, from its folder.")
def check_command(console: Console, venv: Path | None, interpreter: str | None, **given: Any) -> int:
    """Prove that torch computes in an environment, on the GPU too if there is one."""
    steps = check(venv, interpreter, **given)
    console.result({"ok": all(step.status != "failed" for step in steps), "check": steps}, _steps(steps))
    return _exit_code(console, steps, "the check failed")
