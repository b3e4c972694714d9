"""Builds install.pyz: the offline half of this package, with its libraries."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from bundler.format import NATIVE_FOLDER
from bundler.net.verified import VerifiedFile

_PACKAGE = Path(__file__).resolve().parents[1]
# The offline half: all of bundler that install.pyz carries, each with what lies below it. The import linter reads this
# list too, and holds these modules to importing only one another and the libraries of manifests/installer.toml.
OFFLINE = (
    "boot",
    "errors",
    "events",
    "system",
    "target",
    "archive",
    "replay",
    "python_env",
    "format",
    "install",
    "report",
    "serve",
    "cli.main",
    "cli.console",
    "cli.options",
    "cli.packing",
    "cli.summary",
    "cli.terminal",
    "cli.offline",
)
# Python 2 must be able to parse this, to be told what is wrong.
_MAIN = """\
import os
import sys

if sys.version_info < (3, 8):
    sys.stderr.write("error: this is Python %d.%d, and the installer needs 3.8 or later\\n" % sys.version_info[:2])
    script = sys.argv[0][: -len("pyz")] + ("cmd" if os.name == "nt" else "sh")
    if os.path.isfile(script):
        hint = "this bundle brings its own: run `%s%s` in its place" % ("" if os.name == "nt" else "sh ", script)
    else:
        hint = "run it with a newer one, like `python3.11 install.pyz`; if there is none, fetch with `--with python`"
    sys.stderr.write("hint: %s\\n" % hint)
    sys.exit(6)

from bundler.boot import run

run()
"""


def is_offline(module: str) -> bool:
    """Whether install.pyz carries the module with this full name. A package comes along with anything inside it."""
    for name in OFFLINE:
        listed = f"bundler.{name}."
        if f"{module}.".startswith(listed) or listed.startswith(f"{module}."):
            return True
    return False


def _own_files() -> Iterator[tuple[str, bytes]]:
    for path in _PACKAGE.rglob("*.py"):
        name = f"bundler/{path.relative_to(_PACKAGE).as_posix()}"
        module = name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        if is_offline(module):
            yield name, path.read_text("utf-8").encode()  # as text, for the same line ends on every host


def _library_files(filename: str, content: bytes) -> Iterator[tuple[str, bytes]]:
    if not filename.endswith("-none-any.whl"):
        yield f"{NATIVE_FOLDER}/{filename}", content
        return
    with zipfile.ZipFile(io.BytesIO(content)) as wheel:
        # Launchers for CPUs that are no target would only alarm a virus scanner.
        names = (name for name in wheel.namelist() if not name.endswith(("/", "32.exe", "arm.exe")))
        yield from ((name, wheel.read(name)) for name in names)


def build(libraries: Mapping[str, VerifiedFile]) -> bytes:
    """*libraries* are wheels, by file name. The same ones give the same bytes."""
    files = {"__main__.py": _MAIN.encode(), **dict(_own_files())}
    for filename, wheel in libraries.items():
        files.update(_library_files(filename, wheel.read_bytes()))
    output = io.BytesIO()
    output.write(b"#!/usr/bin/env python3\n")
    # Stored, because two builds of zlib do not deflate alike.
    with zipfile.ZipFile(output, "w") as archive:
        for name in sorted(files):
            info = zipfile.ZipInfo(name, (2020, 1, 1, 0, 0, 0))
            info.create_system, info.external_attr = 3, 0o100644 << 16
            archive.writestr(info, files[name])
    return output.getvalue()
