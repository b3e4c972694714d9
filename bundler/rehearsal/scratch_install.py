"""Installs a planned environment with the real installer.

That happens in the sandbox: the installer starts the environment's Python, which runs the packages' .pth files, and
what it writes depends on the machine that it sees.
"""

from __future__ import annotations

import importlib.util
import json
import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from bundler.catalog.packages import installer_libraries
from bundler.checks.files import BundleFiles
from bundler.errors import BundleError
from bundler.format.manifest import Environment
from bundler.net.verified import VerifiedFile
from bundler.rehearsal import install_script
from bundler.rehearsal.sandbox import Sandbox
from bundler.system import disk

# The script is run by its path, since importing it would load the connected half too.
_START = (
    "import json, runpy, sys; sys.path += json.loads(sys.argv.pop()); "
    "runpy.run_path(sys.argv.pop(), run_name='__main__')"
)
_IN_TWIN = Path("/opt/twin/installer")
_LAST_LINES = 6
_SECONDS = 3600


@dataclass(frozen=True)
class ScratchInstaller:
    sandbox: Sandbox
    # In a twin, where this host's own Python does not run: the folder of one of the same series.
    python_prefix: Path | None = None

    def install(self, environment: Environment, files: BundleFiles, python: Path | None) -> None:
        """Make the sandbox's `env` hold exactly this environment. What is there already is not unpacked again.

        *python* is the one to make it from, unless it carries its own.
        """
        venv = self.sandbox.folder / "env"
        _remove_if_made_otherwise(venv, python)
        paths = {file.path for file in files.manifest.added}.union(*(each.paths for each in environment.packages))
        whole = files.manifest.as_whole()
        needed_files = tuple(whole.by_path[path] for path in sorted(paths))
        manifest = replace(whole, environments=(environment,), files=needed_files)
        manifest = replace(manifest, id=manifest.identity())
        settings = {
            "manifest": manifest.to_bytes().decode(),
            "files": {path: str(self._where(files.at(path).verified)) for path in paths},
            "venv": str(venv),
            "python": str(python) if python and not venv.exists() else None,
        }
        settings_path = self.sandbox.folder / "install.json"
        settings_path.unlink(missing_ok=True)
        settings_path.write_text(json.dumps(settings), "utf-8")

        sandbox, executable, script, search_path = self._what_to_run()
        command: list[str | Path] = [executable, "-I", "-c", _START, settings_path, script, json.dumps(search_path)]
        ended = replace(sandbox, seconds=_SECONDS).run(command, sandbox.folder, {})
        if ended.status != 0:
            raise BundleError(
                f"{environment.name} could not be installed for the rehearsal",
                *(ended.output.strip().splitlines()[-_LAST_LINES:] or ["the time ran out"]),
                hint="it is installed in the cache's folder, which needs room and must allow programs; see --cache-dir",
            )

    @property
    def _gathered(self) -> Path:
        """Beside the sandbox's folder, where the packages' code cannot write to the files."""
        return self.sandbox.folder.with_name("files")

    def _where(self, file: VerifiedFile) -> Path:
        """A twin is shown this one file, and not the user's folder that it may lie in."""
        if not self.sandbox.root:
            return file.path.absolute()
        self._gathered.mkdir(exist_ok=True)
        gathered = self._gathered / file.sha256
        if not gathered.exists():
            try:
                os.link(file.path.resolve(), gathered)
            except OSError:  # it is on another disk
                shutil.copyfile(file.path, gathered)
        return _IN_TWIN / "files" / file.sha256

    def _what_to_run(self) -> tuple[Sandbox, Path, Path, list[str]]:
        """The sandbox, the Python, the script, and where that Python finds the installer."""
        script, root = Path(install_script.__file__), self.sandbox.root
        if not (root and self.python_prefix):
            # With an empty home, Python would no longer find a bundler that was installed for one user.
            search_path = [*sys.path, str(script.parents[2])]
            return self.sandbox, Path(sys.executable), script, [os.path.abspath(folder) for folder in search_path]
        library = _IN_TWIN / "lib"
        mounts = {str(library / name): folder for name, folder in _installers_packages().items()}
        mounts |= {str(_IN_TWIN / "python"): self.python_prefix, str(_IN_TWIN / "files"): self._gathered}
        self._gathered.mkdir(exist_ok=True)
        sandbox = replace(self.sandbox, root=root.with_mounts(mounts))
        return sandbox, _IN_TWIN / "python/bin/python", library / script.relative_to(script.parents[2]), [str(library)]


def _installers_packages() -> Mapping[str, Path]:
    """The folders of bundler and of the libraries of its offline half, as they are installed on this host."""
    folders = {}
    for name in ("bundler", *(library.name for library in installer_libraries())):
        spec = importlib.util.find_spec(name)
        if spec and spec.origin:
            folders[name] = Path(spec.origin).parent
    return folders


def _remove_if_made_otherwise(venv: Path, python: Path | None) -> None:
    """An environment keeps its Python, and an attempt that adds a program brings another."""
    marker = venv.parent.with_name(f"{venv.parent.name}.made-from")
    if marker.exists() and marker.read_text("utf-8") != str(python):
        disk.remove_tree(venv)
    marker.write_text(str(python), "utf-8")
