"""Runs check_script.py, or the user's job, in an environment, and reports each step."""

from __future__ import annotations

import json
import os
import pkgutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Mapping, Sequence

from bundler.python_env import job
from bundler.python_env.check_script import GPU_STEP, MARK
from bundler.python_env.interpreter import Interpreter
from bundler.system import process, text


@dataclass(frozen=True)
class Step:
    """One part of the check."""

    name: str
    status: str  # ok, remark, warning or failed
    detail: str = ""


def check_python(
    python: Interpreter, modules: Sequence[str] = ("torch",), *, gpu_in_doubt: bool = False, keep_bytecode: bool = False
) -> list[Step]:
    """Import the *modules*, and compute with torch if it is one of them.

    With *gpu_in_doubt*, a GPU that was already warned about does not fail the check. Compiling torch is most of the
    time, so *keep_bytecode* makes the next check quick, and the user's first import too.
    """
    script = pkgutil.get_data("bundler.python_env", "check_script.py")
    run = process.run([python.executable, "-I", *([] if keep_bytecode else ["-B"]), "-", *modules], stdin=script or b"")

    steps = []
    for step in _last_reports(text.decode(run.stdout)) or [Step("start Python", "started")]:
        if step.status == "started":
            step = Step(step.name, "failed", f"Python died with {_ending(run)}")
        if step.status == "failed" and step.name == GPU_STEP and gpu_in_doubt:
            step = replace(step, status="warning")
        steps.append(step)
    return steps


def run_script(python: Interpreter, script: Path) -> Step:
    """Run the user's own *script* or notebook from its folder."""
    script = script.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        command = job.for_script(python.executable, str(script), Path(scratch))
        return run_activated(python, f"run {script.name}", command, script.parent, {})


def run_activated(
    python: Interpreter, name: str, command: list[str], folder: Path, defaults: Mapping[str, str]
) -> Step:
    """Run a job as it would run in the activated environment. The user's own variables win over *defaults*."""
    activate = python.schemes["scripts"] / "activate"
    if python.is_venv and os.name != "nt" and activate.is_file():
        command = ["/bin/sh", "-c", '. "$0" && exec "$@"', str(activate), *command]
    search_path = os.pathsep.join([str(python.schemes["scripts"]), *os.get_exec_path()])
    variables = {**defaults, **os.environ, "PATH": search_path, "PYTHONDONTWRITEBYTECODE": "1"}
    run = process.run(command, folder=folder, environment=variables)
    return Step(name, "ok") if run.ok else Step(name, "failed", f"it ended with {_ending(run)}")


def _ending(run: process.Completed) -> str:
    return " ".join([f"status {run.exit_code}.", *(run.last_errors(2) or run.output.splitlines()[-2:])])


def _last_reports(output: str) -> list[Step]:
    steps = {}
    for line in output.splitlines():
        if line.startswith(MARK):
            step = Step(*json.loads(line[len(MARK) :]))
            steps[step.name] = step
    return list(steps.values())
