"""The entry point of install.pyz: makes its native libraries importable, then starts the command line."""

from __future__ import annotations

import atexit
import importlib.machinery
import io
import os
import shutil
import signal
import sys
import tempfile
import zipfile
import zipimport
from pathlib import Path

from bundler import LAUNCHER_OPTION
from bundler.format import NATIVE_FOLDER

_PROJECTS = {"isal": "isal", "Cryptodome": "pycryptodomex"}  # of the native libraries, by the name that is imported


class _NativeFinder:
    """A native library cannot load from a zip, so unpack it into a private folder when it is first imported."""

    def __init__(self, pyz: Path, temporary_folder: str | Path | None) -> None:
        self._pyz = pyz
        self._temporary_folder = temporary_folder

    def find_spec(self, name: str, path: object, target: object = None) -> importlib.machinery.ModuleSpec | None:
        wheel = self._loadable_wheel(_PROJECTS[name]) if name in _PROJECTS else None
        if not wheel:
            return None
        try:
            folder = tempfile.mkdtemp(prefix="bundle-", dir=self._temporary_folder)
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
            with zipfile.ZipFile(io.BytesIO(wheel)) as archive:
                archive.extractall(folder, [member for member in archive.namelist() if "/SelfTest/" not in member])
        except OSError as error:
            raise ImportError(f"cannot unpack {name}: {error}") from error
        return importlib.machinery.PathFinder.find_spec(name, [folder])

    def _loadable_wheel(self, project: str) -> bytes | None:
        from packaging import tags

        from bundler.target.tags import wheel_tags

        loadable = {str(tag) for tag in tags.sys_tags()}
        with zipfile.ZipFile(self._pyz) as pyz:
            for member in pyz.namelist():
                if member.startswith(f"{NATIVE_FOLDER}/{project}-") and loadable.intersection(wheel_tags(member)):
                    return pyz.read(member)
        return None


class _Importer(zipimport.zipimporter):
    def get_filename(self, fullname: str) -> str:
        """zipimport compiles a module just to name its file, and then again to run it: a third of our start-up."""
        name = os.path.join(self.archive, self.prefix, fullname.rpartition(".")[2])
        return os.path.join(name, "__init__.py") if self.is_package(fullname) else f"{name}.py"


def run() -> None:
    pyz = Path(__file__).absolute().parents[1]
    # install.sh and install.cmd run a checked copy of install.pyz, in a folder where they found that programs may run.
    script = sys._xoptions.get(LAUNCHER_OPTION)
    temporary_folder = pyz.parent if script else os.environ.get("BUNDLE_TMPDIR") or None
    sys.meta_path.insert(0, _NativeFinder(pyz, temporary_folder))
    sys.path_hooks.insert(0, _Importer)
    sys.path_importer_cache.clear()
    from bundler.cli.main import main

    if not script:
        main(pyz)
        return
    # install.sh starts us in the background, where a shell has Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    name = Path(script).name
    main(Path(script).with_suffix(".pyz"), typed=name if os.name == "nt" else f"sh {name}")  # the bundle is beside it
