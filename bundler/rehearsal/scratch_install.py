"""Installs a planned environment with the real installer, from files that lie wherever fetch has them.

That happens in the sandbox, since the installer starts the environment's Python, which runs the packages' .pth files.
"""

from __future__ import annotations

import io
import json
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO

from bundler.checks.files import BundleFiles
from bundler.errors import BundleError
from bundler.format.bundle import Bundle
from bundler.format.manifest import MANIFEST, Environment
from bundler.install.driver import install
from bundler.install.options import InstallOptions
from bundler.rehearsal.sandbox import Sandbox

# With an empty home, Python would no longer find a bundler that was installed for one user.
_START = f"import json, sys; sys.path[:] = json.loads(sys.argv[1]); import {__name__} as module; module.main()"
_LAST_LINES = 6
_SECONDS = 3600


def install_into(venv: Path, environment: Environment, files: BundleFiles, python: Path | None) -> None:
    """Make *venv* hold exactly this environment. What is there already, torch above all, is not unpacked again."""
    sandbox = Sandbox(venv.parent, _SECONDS)
    paths = {file.path for file in files.manifest.added}.union(*(package.paths for package in environment.packages))
    # Whichever patch level this host's Python has, it stands for all that the environment is for.
    packages = tuple(replace(package, marker=None) for package in environment.packages)
    environment = replace(environment, packages=packages, needs=replace(environment.needs, requires_python=None))
    whole = files.manifest.as_whole()
    manifest = replace(whole, environments=(environment,), files=tuple(whole.by_path[path] for path in sorted(paths)))
    manifest = replace(manifest, id=manifest.identity())
    settings = {
        "manifest": manifest.to_bytes().decode(),
        "files": {path: str(files.at(path).verified.path.absolute()) for path in paths},
        "venv": str(venv),
        "python": str(python) if python and not venv.exists() else None,
    }
    settings_path = sandbox.folder / "install.json"
    settings_path.write_text(json.dumps(settings), "utf-8")

    search_path = json.dumps([str(Path(folder).absolute()) for folder in sys.path])
    ended = sandbox.run([sys.executable, "-I", "-c", _START, search_path, settings_path], sandbox.folder, {})
    if ended.status != 0:
        raise BundleError(
            f"{environment.name} could not be installed for the rehearsal",
            *(ended.output.strip().splitlines()[-_LAST_LINES:] or ["the time ran out"]),
            hint="it is installed in the cache's folder, which needs room and must allow programs; see --cache-dir",
        )


class _ScatteredFiles:
    def __init__(self, manifest: bytes, places: Mapping[str, str]) -> None:
        self._manifest = manifest
        self._places = places

    def names(self) -> list[str]:
        return [MANIFEST, *self._places]

    def size(self, name: str) -> int | None:
        if name == MANIFEST:
            return len(self._manifest)
        return Path(self._places[name]).stat().st_size if name in self._places else None

    def open(self, name: str) -> IO[bytes]:
        return io.BytesIO(self._manifest) if name == MANIFEST else open(self._places[name], "rb", buffering=0)


def main() -> None:
    settings_path = Path(sys.argv[2])
    settings = json.loads(settings_path.read_bytes())
    bundle = Bundle(settings_path, _ScatteredFiles(settings["manifest"].encode(), settings["files"]), resent=())
    # Forced, since this host need not have the target's GPU.
    options = InstallOptions(
        venv=Path(settings["venv"]), interpreter=settings["python"], exact=True, force=True, check=False
    )
    try:
        install(bundle, options)
    except (BundleError, OSError) as error:
        sys.exit(str(error))
