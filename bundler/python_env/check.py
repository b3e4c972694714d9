"""Proves that torch computes in an environment, and explains the usual reason when it does not."""

from __future__ import annotations

import json
import os
import pkgutil
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from bundler.errors import UsageError
from bundler.install.job import Step
from bundler.python_env import interpreter
from bundler.python_env.check_script import MARK
from bundler.python_env.interpreter import Interpreter
from bundler.system import text

_SHADOWABLE = re.compile(r"lib(nvJitLink|nvrtc|cudnn\w*)\.so[.0-9]*")


def check(venv: Path | None = None, executable: str | None = None) -> list[Step]:
    """Check the given environment, else the active one, else ./bundle-env, else the running Python's."""
    default = Path(interpreter.DEFAULT_VENV)
    folder = venv or (None if executable else interpreter.active_folder() or (default if default.is_dir() else None))
    if folder and not interpreter.python_in(folder).exists():
        raise UsageError(f"there is no Python environment in {folder}", hint="give --venv the one that install made")
    return check_python(interpreter.ask(interpreter.python_in(folder) if folder else executable or sys.executable))


def check_python(python: Interpreter, *, gpu_in_doubt: bool = False) -> list[Step]:
    """With *gpu_in_doubt*, a GPU that was already warned about does not fail the check."""
    script = pkgutil.get_data("bundler.python_env", "check_script.py")
    done = subprocess.run([str(python.executable), "-I", "-B", "-"], input=script, capture_output=True)
    lines = [line for line in text.decode(done.stdout).splitlines() if line.startswith(MARK)]
    reported = {
        name: Step(name, status, detail) for name, status, detail in (json.loads(line[len(MARK) :]) for line in lines)
    }
    steps = []
    for step in reported.values() or [Step("start Python", "started")]:
        if step.status == "started":
            last_words = " ".join(text.decode(done.stderr).strip().splitlines()[-2:])
            step = Step(step.name, "failed", f"Python died with status {done.returncode}. {last_words}".strip())
        if step.status == "failed" and step.name == "GPU kernel" and gpu_in_doubt:
            step = replace(step, status="warning")
        steps.append(step)
    return steps + shadowing(python.sites, os.environ.get("LD_LIBRARY_PATH", ""))


def shadowing(sites: list[Path], search_path: str) -> list[Step]:
    """Find a system CUDA on LD_LIBRARY_PATH that the loader takes in place of the wheels' own libraries."""
    folders = [Path(folder) for folder in search_path.split(":") if folder]
    shadowed = {}
    for site in sites if folders else ():
        for library in sorted([*site.glob("nvidia/*/lib/lib*.so*"), *site.glob("torch/lib/lib*.so*")]):
            first = next((folder / library.name for folder in folders if (folder / library.name).exists()), library)
            if _SHADOWABLE.fullmatch(library.name) and not first.samefile(library):
                shadowed[first] = library.parent
    if not shadowed:
        return []
    ours = text.quoted(":".join(dict.fromkeys(map(str, shadowed.values()))))
    detail = (
        f"{text.listing(map(str, shadowed))} will be loaded in place of the wheels' own, which causes undefined "
        f"symbols and cuDNN version errors. To cure it: export LD_LIBRARY_PATH={ours}:$LD_LIBRARY_PATH"
    )
    return [Step("LD_LIBRARY_PATH", "warning", detail)]
