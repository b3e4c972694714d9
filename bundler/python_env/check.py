"""Runs check_script.py, or the user's job, in an environment, and reports each step."""

from __future__ import annotations

import json
import os
import pkgutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Sequence

from bundler.python_env.check_script import GPU_STEP, MARK
from bundler.python_env.interpreter import Interpreter
from bundler.system import process, text


@dataclass(frozen=True)
class Step:
    """One part of the check."""

    name: str
    status: str  # ok, remark, warning or failed
    detail: str = ""


def check_python(python: Interpreter, modules: Sequence[str] = ("torch",), *, gpu_in_doubt: bool = False) -> list[Step]:
    """Import the *modules*, and compute with torch if it is one of them.

    With *gpu_in_doubt*, a GPU that was already warned about does not fail the check.
    """
    script = pkgutil.get_data("bundler.python_env", "check_script.py")
    run = process.run([python.executable, "-I", "-B", "-", *modules], stdin=script or b"")

    steps = []
    for step in _last_reports(text.decode(run.stdout)) or [Step("start Python", "started")]:
        if step.status == "started":
            step = Step(step.name, "failed", f"Python died with {_ending(run)}")
        if step.status == "failed" and step.name == GPU_STEP and gpu_in_doubt:
            step = replace(step, status="warning")
        steps.append(step)
    return steps


def run_job(python: Interpreter, script: Path) -> Step:
    """Run the user's own *script* from its folder, as it would run in the activated environment."""
    script = script.resolve()
    command = [str(python.executable), "-B", str(script)]
    activate = python.schemes["scripts"] / "activate"
    if python.is_venv and os.name != "nt" and activate.is_file():
        command = ["/bin/sh", "-c", '. "$0" && exec "$@" >/dev/null', str(activate), *command]
    search_path = os.pathsep.join([str(python.schemes["scripts"]), *os.get_exec_path()])
    run = process.run(command, folder=script.parent, environment={**os.environ, "PATH": search_path})
    name = f"run {script.name}"
    return Step(name, "ok") if run.ok else Step(name, "failed", f"it ended with {_ending(run)}")


def _ending(run: process.Completed) -> str:
    return " ".join([f"status {run.exit_code}.", *run.last_errors(2)])


def _last_reports(output: str) -> list[Step]:
    steps = {}
    for line in output.splitlines():
        if line.startswith(MARK):
            step = Step(*json.loads(line[len(MARK) :]))
            steps[step.name] = step
    return list(steps.values())
