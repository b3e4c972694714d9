"""Builds install.pyz: the offline half of this package, with its libraries."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from bundler.format import NATIVE_FOLDER

_PACKAGE = Path(__file__).resolve().parents[1]
_LEFT_OUT = (
    "api.py",
    "catalog/",
    "net/",
    "request/",
    "solver/",
    "torch_rules/",
    "components/",
    "fetch/",
    "cli/connected/",
    "manifests/",
)
# Python 2 must be able to parse this, to be told what is wrong.
_MAIN = """\
import sys

if sys.version_info < (3, 8):
    sys.stderr.write("error: this is Python %d.%d, and the installer needs 3.8 or later\\n" % sys.version_info[:2])
    sys.stderr.write("hint: run it with the Python that README.txt names, like `python3.11 install.pyz`\\n")
    sys.exit(6)

from bundler.boot import run

run()
"""


def _own_files() -> Iterator[tuple[str, bytes]]:
    for path in _PACKAGE.rglob("*.py"):
        name = path.relative_to(_PACKAGE).as_posix()
        if not name.startswith(_LEFT_OUT):
            yield f"bundler/{name}", path.read_text("utf-8").encode()


def _library_files(filename: str, path: Path) -> Iterator[tuple[str, bytes]]:
    if not filename.endswith("-none-any.whl"):
        yield f"{NATIVE_FOLDER}/{filename}", path.read_bytes()
        return
    with zipfile.ZipFile(path) as wheel:
        # Launchers for CPUs that are no target would only alarm a virus scanner.
        names = (name for name in wheel.namelist() if not name.endswith(("/", "32.exe", "arm.exe")))
        yield from ((name, wheel.read(name)) for name in names)


def build(libraries: Mapping[str, Path]) -> bytes:
    """*libraries* are verified wheels, by file name. The same ones give the same bytes."""
    files = {"__main__.py": _MAIN.encode(), **dict(_own_files())}
    for filename, path in libraries.items():
        files.update(_library_files(filename, path))
    output = io.BytesIO()
    output.write(b"#!/usr/bin/env python3\n")
    # Stored, because two builds of zlib do not deflate alike.
    with zipfile.ZipFile(output, "w") as archive:
        for name in sorted(files):
            info = zipfile.ZipInfo(name, (2020, 1, 1, 0, 0, 0))
            info.create_system, info.external_attr = 3, 0o100644 << 16
            archive.writestr(info, files[name])
    return output.getvalue()
