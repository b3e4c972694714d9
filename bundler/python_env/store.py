"""The folder of an environment that holds its models, datasets, responses and job, and the hook that serves them."""

from __future__ import annotations

import json
import os
import pkgutil
from pathlib import Path

from bundler import replay
from bundler.python_env.check import Step
from bundler.python_env.interpreter import Interpreter
from bundler.system import disk, process, text

FOLDER = "share/bundle"
JOB = "job"
# Named one by one, since install.pyz has no folder to list.
_MODULES = ("__init__", "addresses", "aiohttp_client", "clients", "hub", "in_place", "messages", "store")
_EARLIER_HOOK = "_bundle_model_defaults"  # that of torch-bundler 0.2, which set variables
_ASK = (
    f"import json, sys; hook = sys.modules.get({replay.NAME!r}); "
    f"print(json.dumps([hook.stores if hook else [], {_EARLIER_HOOK!r} in sys.modules]))"
)


def hook_package() -> dict[str, bytes]:
    """The files of bundler.replay, by their paths from a folder on `sys.path`."""
    return {f"{replay.NAME}/{name}.py": pkgutil.get_data(replay.__name__, f"{name}.py") or b"" for name in _MODULES}


class Store:
    def __init__(self, python: Interpreter) -> None:
        self._python = python
        self.folder = python.root / FOLDER
        self.hub = self.folder / replay.HUB
        self.checkpoints = self.folder / replay.CHECKPOINTS
        self.responses = self.folder / replay.RESPONSES
        self.variables = self.folder / replay.VARIABLES
        self.job = self.folder / JOB

    def hook_files(self) -> dict[Path, bytes]:
        """What makes every start of this Python look here, activated or not."""
        site = self._python.schemes["purelib"]
        from_site = Path(os.path.relpath(self.folder, site)).as_posix()
        files = {site / name: content for name, content in hook_package().items()}
        files[site / f"{replay.NAME}.pth"] = f"import {replay.NAME}; {replay.NAME}.start({from_site!a})\n".encode()
        return files

    def check(self) -> list[Step]:
        """Start the environment's Python, and see that it has started the hook. No step, if nothing needs it."""
        has_models = any(self.hub.glob("*s--*")) or self.checkpoints.is_dir()
        if not (has_models or self.responses.is_dir() or self.variables.is_dir()):
            return []
        name = "models" if has_models else "replay"
        run = process.run([self._python.executable, "-I", "-B", "-c", _ASK])
        try:
            stores, has_earlier_hook = json.loads(run.stdout.splitlines()[-1])
        except (ValueError, IndexError):
            return [Step(name, "failed", f"Python did not start: {text.decode(run.stderr).strip()}")]
        if not (has_earlier_hook or any(disk.is_same_path(store, self.folder) for store in stores)):
            return [Step(name, "failed", f"Python starts without {replay.NAME}.pth; install the bundle again")]
        if os.environ.get("BUNDLE_REPLAY") == "0":
            return [Step(name, "warning", f"BUNDLE_REPLAY is 0, so nothing in {self.folder} is used")]
        return [Step(name, "ok", f"Python looks in {self.folder}")]
