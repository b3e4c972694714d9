"""Starts the command line from inside install.pyz."""

from __future__ import annotations

import atexit
import importlib.machinery
import io
import os
import shutil
import sys
import tempfile
import zipfile
import zipimport
from pathlib import Path

from bundler.format import NATIVE_FOLDER

_WHEELS = {"isal": "isal", "Cryptodome": "pycryptodomex"}


class _NativeFinder:
    """A native library cannot load from a zip, so unpack it into a private folder when it is first imported."""

    def __init__(self, pyz: Path) -> None:
        self._pyz = pyz

    def find_spec(self, name: str, path: object, target: object = None) -> importlib.machinery.ModuleSpec | None:
        if name not in _WHEELS:
            return None
        from packaging import tags

        from bundler.target.tags import wheel_tags

        loadable = set(map(str, tags.sys_tags()))
        with zipfile.ZipFile(self._pyz) as pyz:
            ours = (member for member in pyz.namelist() if member.startswith(f"{NATIVE_FOLDER}/{_WHEELS[name]}-"))
            member = next((member for member in ours if loadable.intersection(wheel_tags(member))), None)
            if not member:
                return None
            try:
                folder = tempfile.mkdtemp(prefix="bundle-", dir=os.environ.get("BUNDLE_TMPDIR") or None)
                atexit.register(shutil.rmtree, folder, ignore_errors=True)
                with zipfile.ZipFile(io.BytesIO(pyz.read(member))) as wheel:
                    wheel.extractall(folder, [each for each in wheel.namelist() if "/SelfTest/" not in each])
            except OSError as error:
                raise ImportError(f"cannot unpack {name}: {error}") from None
        return importlib.machinery.PathFinder.find_spec(name, [folder])


class _Importer(zipimport.zipimporter):
    def get_filename(self, fullname: str) -> str:
        """zipimport compiles a module just to name its file, and then again to run it: a third of our start-up."""
        name = os.path.join(self.archive, self.prefix, fullname.rpartition(".")[2])
        return os.path.join(name, "__init__.py") if self.is_package(fullname) else f"{name}.py"


def run() -> None:
    pyz = Path(__file__).absolute().parents[1]
    sys.meta_path.insert(0, _NativeFinder(pyz))
    sys.path_hooks.insert(0, _Importer)
    sys.path_importer_cache.clear()
    from bundler.cli.main import main

    main(pyz)
