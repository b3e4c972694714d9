"""Runs the real installer in the sandbox, on files that lie wherever fetch has them. It needs only the offline half.

Its argument is a JSON file of settings, which scratch_install.py writes.
"""

from __future__ import annotations

import io
import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from bundler.errors import BundleError
from bundler.format.bundle import Bundle
from bundler.format.manifest import MANIFEST
from bundler.install.driver import install
from bundler.install.options import InstallOptions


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
    settings_path = Path(sys.argv[1])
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


if __name__ == "__main__":
    main()
