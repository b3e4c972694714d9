"""The command line that starts a job. The rehearsal and `bundle check` both use it, so that they run the same."""

from __future__ import annotations

import os
import pkgutil
from pathlib import Path

from bundler.python_env import notebook_script


def for_script(python: Path, script: str, scratch: Path) -> list[str]:
    """*script* may be a notebook. What runs one is then written into the folder *scratch*."""
    if not script.lower().endswith(notebook_script.SUFFIX):
        return [str(python), os.path.join(".", script) if script.startswith("-") else script]
    runner = scratch / "run_notebook.py"
    runner.write_bytes(pkgutil.get_data("bundler.python_env", "notebook_script.py") or b"")
    return [str(python), str(runner), script]


def for_command(command: str) -> list[str]:
    return ["cmd", "/d", "/c", command] if os.name == "nt" else ["/bin/sh", "-c", command]
