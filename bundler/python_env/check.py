"""Runs check_script.py, or the user's job, in an environment, and explains the usual reasons for a failure."""

from __future__ import annotations

import json
import os
import pkgutil
import re
from dataclasses import dataclass, replace
from pathlib import Path

from bundler.python_env.check_script import GPU_STEP, MARK
from bundler.python_env.interpreter import Interpreter
from bundler.system import process, text

_SHADOWABLE = re.compile(r"lib(nvJitLink|nvrtc|cudnn\w*)\.so[.0-9]*")


@dataclass(frozen=True)
class Step:
    """One part of the check."""

    name: str
    status: str  # ok, remark, warning or failed
    detail: str = ""


def check_python(python: Interpreter, *, gpu_in_doubt: bool = False) -> list[Step]:
    """With *gpu_in_doubt*, a GPU that was already warned about does not fail the check."""
    script = pkgutil.get_data("bundler.python_env", "check_script.py")
    run = process.run([python.executable, "-I", "-B", "-"], stdin=script or b"")

    steps = []
    for step in _last_reports(text.decode(run.stdout)) or [Step("start Python", "started")]:
        if step.status == "started":
            step = Step(step.name, "failed", f"Python died with {_ending(run)}")
        if step.status == "failed" and step.name == GPU_STEP and gpu_in_doubt:
            step = replace(step, status="warning")
        steps.append(step)
    return steps + shadowing(python.sites, os.environ.get("LD_LIBRARY_PATH", ""))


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


def shadowing(sites: list[Path], search_path: str) -> list[Step]:
    """Find a system CUDA on LD_LIBRARY_PATH that the loader takes in place of the wheels' own libraries."""
    folders = [Path(folder) for folder in search_path.split(":") if folder]
    if not folders:
        return []
    shadowed_folders = {}  # by the library that the loader takes
    for site in sites:
        for library in sorted([*site.glob("nvidia/*/lib/lib*.so*"), *site.glob("torch/lib/lib*.so*")]):
            rivals = [folder / library.name for folder in folders if (folder / library.name).exists()]
            if rivals and _SHADOWABLE.fullmatch(library.name) and not rivals[0].samefile(library):
                shadowed_folders[rivals[0]] = str(library.parent)
    if not shadowed_folders:
        return []
    ours = text.quoted(":".join(dict.fromkeys(shadowed_folders.values())))
    detail = (
        f"{text.listing(map(str, shadowed_folders))} will be loaded in place of the wheels' own, which causes "
        f"undefined symbols and cuDNN version errors. To cure it: export LD_LIBRARY_PATH={ours}:$LD_LIBRARY_PATH"
    )
    return [Step("LD_LIBRARY_PATH", "warning", detail)]
