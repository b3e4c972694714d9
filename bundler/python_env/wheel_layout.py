"""Turns an unpacked wheel into the files that it installs: schemes, launchers and RECORD."""

from __future__ import annotations

import base64
import configparser
import csv
import hashlib
import io
import os
import re
from pathlib import Path
from typing import Iterator, Sequence

from installer.scripts import Script
from installer.utils import parse_entrypoints

from bundler.archive import wheel
from bundler.archive.members import Member
from bundler.archive.names import escape_risk
from bundler.errors import IntegrityError
from bundler.python_env.interpreter import Interpreter
from bundler.system import disk, text
from bundler.system.transaction import merge

INSTALLER_NAME = "bundle"
_VENV_OWN = re.compile(r"pythonw?[0-9.]*|activate")
_OURS = ("RECORD", "INSTALLER", "REQUESTED", "direct_url.json")


def _hashed(path: Path) -> tuple[str, int]:
    encoded = base64.urlsafe_b64encode(bytes.fromhex(disk.sha256_of(path))).decode().rstrip("=")
    return f"sha256={encoded}", path.stat().st_size


def _read(path: Path) -> str:
    return text.decode(path.read_bytes()) if path.is_file() else ""


def entry_points(filename: str, stated: str) -> list[tuple[str, str, str, str]]:
    """The scripts in an entry_points.txt: name, module, attribute, and console or gui."""
    hint = "choose another release of it"
    try:
        points: list[tuple[str, str, str, str]] = list(parse_entrypoints(stated))
    except (configparser.Error, AssertionError, ValueError):
        why = "each script should be a line like name = module:function"
        raise IntegrityError(f"{filename} has a malformed entry_points.txt", why, hint=hint) from None
    for name, *_ in points:
        if "/" in name or escape_risk(name, windows=os.name == "nt"):
            raise IntegrityError(f"{filename} names a script outside the environment", repr(name), hint=hint)
        if _VENV_OWN.fullmatch(name):
            raise IntegrityError(f"{filename} would replace the environment's own {name}", hint=hint)
    return points


class Layout:
    """One wheel, unpacked in *unpacked*, on its way to *interpreter*."""

    def __init__(self, filename: str, unpacked: Path, members: Sequence[Member], interpreter: Interpreter) -> None:
        self._filename, self._unpacked, self._members, self._interpreter = filename, unpacked, members, interpreter
        names = [member.name for member in members]
        wheel.check_layout(filename, names)
        self._info = wheel.dist_info(filename, names)
        pure = re.search(r"(?im)^Root-Is-Purelib:\s*true", _read(unpacked / self._info / "WHEEL"))
        self._site = interpreter.schemes["purelib" if pure else "platlib"]
        self._data = {name.partition("/")[0] for name in names if re.match(r"[^/]+\.data/", name)}
        self._launchers = unpacked.with_suffix(".scripts")

    def _scheme(self, name: str) -> Path:
        folder = self._interpreter.schemes[name]
        return folder / self._filename.partition("-")[0] if name == "headers" else folder

    def _recorded_path(self, scheme: str, rest: str) -> str:
        return os.path.relpath(self._scheme(scheme) / rest, self._site).replace(os.sep, "/")

    def _launcher(self, name: str, module: str, attribute: str, gui: bool) -> tuple[str, bytes]:
        script = Script(name, module, attribute, "gui" if gui else "console")
        executable = str(self._interpreter.executable)
        if os.name == "nt":
            return script.generate(f'"{executable}"' if " " in executable else executable, "win-amd64")
        return script.generate(executable, "posix")

    def _write_launchers(self) -> Iterator[tuple[str, str, int]]:
        stated = _read(self._unpacked / self._info / "entry_points.txt")
        for name, module, attribute, section in entry_points(self._filename, stated):
            filename, data = self._launcher(name, module, attribute, section == "gui")
            self._launchers.mkdir(exist_ok=True)
            (self._launchers / filename).write_bytes(data)
            _make_runnable(self._launchers / filename)
            yield (self._recorded_path("scripts", filename), *_hashed(self._launchers / filename))

    def _point_at_interpreter(self, script: Path) -> None:
        with script.open("rb") as file:
            rest = file.read().partition(b"\n")[2] if file.read(8) == b"#!python" else None
        if rest is not None:
            # The launcher's own first lines, which cope with spaces and long paths.
            launcher = Script("x", "x", "x", "console").generate(str(self._interpreter.executable), "posix")[1]
            script.write_bytes(launcher.partition(b"# -*- coding")[0] + rest)
        _make_runnable(script)

    def _rows(self) -> Iterator[tuple[str, str, int]]:
        """Paths come from what was unpacked, never from the wheel's RECORD, which could name any file at all."""
        stated = csv.reader(_read(self._unpacked / self._info / "RECORD").splitlines())
        hashes = {(row[0], row[2]): row[1] for row in stated if len(row) == 3}
        ours = {f"{self._info}/{name}" for name in _OURS}
        for member in self._members:
            name, known = member.name, hashes.get((member.name, str(member.size)))
            if name in ours:
                (self._unpacked / name).unlink()
                continue
            if self._data and name.partition("/")[0] in self._data:
                _, scheme, rest = name.split("/", 2)
                name = self._recorded_path(scheme, rest)
                if scheme == "scripts":
                    self._point_at_interpreter(self._unpacked / member.name)
                    known = None
            yield (name, known, member.size) if known else (name, *_hashed(self._unpacked / member.name))

    def finish(self, requested: bool) -> str:
        """Write launchers and RECORD. Return the fingerprint of RECORD."""
        rows = {row[0]: row for row in (*self._rows(), *self._write_launchers())}
        for name, content in {"INSTALLER": f"{INSTALLER_NAME}\n", **({"REQUESTED": ""} if requested else {})}.items():
            path = f"{self._info}/{name}"
            (self._unpacked / path).write_bytes(content.encode())
            rows[path] = (path, *_hashed(self._unpacked / path))
        output = io.StringIO()
        csv.writer(output, lineterminator="\n").writerows([*rows.values(), (f"{self._info}/RECORD", "", "")])
        record = output.getvalue().encode()
        (self._unpacked / self._info / "RECORD").write_bytes(record)
        return hashlib.sha256(record).hexdigest()

    def move_into(self, tree: Path) -> None:
        """Move the files to their places in *tree*, which stands for the environment's root."""
        root = self._interpreter.root
        for data in sorted(self._data):
            for scheme in wheel.SCHEMES:
                if (self._unpacked / data / scheme).is_dir():
                    merge(self._unpacked / data / scheme, tree / self._scheme(scheme).relative_to(root))
            disk.remove_tree(self._unpacked / data)
        if self._launchers.exists():
            merge(self._launchers, tree / self._scheme("scripts").relative_to(root))
        merge(self._unpacked, tree / self._site.relative_to(root))


def _make_runnable(path: Path) -> None:
    mode = path.stat().st_mode
    path.chmod(mode | (mode & 0o444) >> 2)
