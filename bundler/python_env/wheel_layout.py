"""Turns an unpacked wheel into the files that it installs: schemes, launchers and RECORD."""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path
from typing import Iterator, Sequence

from installer.records import RecordEntry
from installer.scripts import Script
from installer.utils import Scheme, construct_record_file, parse_metadata_file

from bundler.archive import wheel
from bundler.archive.members import Member
from bundler.python_env.distributions import parse_record, record_entry, recorded_sha256
from bundler.python_env.interpreter import Interpreter
from bundler.python_env.shebang import with_shebang
from bundler.python_env.wheel_rules import EntryPoint, entry_points, for_python, require_installable
from bundler.system import disk, text
from bundler.system.transaction import merge

INSTALLER_NAME = "bundle"
_WRITTEN_BY_INSTALLERS = ("RECORD", "INSTALLER", "REQUESTED", "direct_url.json")


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


class Layout:
    """One wheel, unpacked in *unpacked*, on its way to *interpreter*. Call :meth:`finish`, then move it."""

    def __init__(self, filename: str, unpacked: Path, members: Sequence[Member], interpreter: Interpreter) -> None:
        self._filename = filename
        self._unpacked = unpacked
        self._members = members
        self._interpreter = interpreter
        names = [member.name for member in members]
        self._info = wheel.dist_info(filename, names)
        wheel_file = text.decode(_read(unpacked / self._info / "WHEEL"))
        stated_entry_points = text.decode(_read(unpacked / self._info / "entry_points.txt"))
        require_installable(filename, names, wheel_file, stated_entry_points)
        self._scripts = for_python(entry_points(filename, stated_entry_points), text.minor(interpreter.version))
        is_pure = str(parse_metadata_file(wheel_file).get("Root-Is-Purelib")).strip().lower() == "true"
        self._data_folders = {name.partition("/")[0] for name in names if re.match(r"[^/]+\.data/", name)}
        # What goes elsewhere than site-packages waits here, in a folder for each scheme.
        self._elsewhere = unpacked.with_suffix(".schemes")

        self.site = interpreter.schemes["purelib" if is_pure else "platlib"]
        self.record: dict[str, RecordEntry] = {}  # by path from the site
        self.crcs: dict[str, int] = {}  # of the files whose hash was taken on the wheel's word
        self.names_interpreter = False

    def finish(self, requested: bool) -> str:
        """Write launchers and RECORD. Return the fingerprint of RECORD."""
        self._record_members()
        self._gather_data()
        for script in self._scripts:
            self._write_launcher(script)
        self._write_mark("INSTALLER", f"{INSTALLER_NAME}\n")
        if requested:
            self._write_mark("REQUESTED", "")

        own_path = f"{self._info}/RECORD"
        entries = [*self.record.values(), RecordEntry(own_path, None, None)]
        with construct_record_file((Scheme("purelib"), entry) for entry in entries) as stream:
            (self._unpacked / own_path).write_bytes(content := stream.read())
        fingerprint = hashlib.sha256(content).hexdigest()
        self.record[own_path] = record_entry(own_path, fingerprint, len(content))
        return fingerprint

    def folders(self) -> Iterator[tuple[Path, Path]]:
        """Each folder of finished files, and the folder of the environment that it merges into."""
        for scheme in wheel.SCHEMES:
            if (self._elsewhere / scheme).is_dir():
                yield self._elsewhere / scheme, self._scheme_folder(scheme)
        yield self._unpacked, self.site

    def move_into(self, tree: Path) -> None:
        """Move the files to their places in *tree*, which stands for the environment's root."""
        for folder, live in self.folders():
            merge(folder, tree / live.relative_to(self._interpreter.root))

    def _scheme_folder(self, scheme: str) -> Path:
        folder = self._interpreter.schemes[scheme]
        return folder / self._filename.partition("-")[0] if scheme == "headers" else folder

    def _path_from_site(self, scheme: str, name: str) -> str:
        return os.path.relpath(self._scheme_folder(scheme) / name, self.site).replace(os.sep, "/")

    def _record_file(self, path: str, file: Path) -> None:
        self.record[path] = record_entry(path, disk.sha256_of(file), file.stat().st_size)
        self.crcs.pop(path, None)

    def _record_members(self) -> None:
        """Paths come from what was unpacked, never from the wheel's RECORD, which could name any file at all."""
        stated = {entry.path: entry for entry in parse_record(_read(self._unpacked / self._info / "RECORD"))}
        not_the_wheels = {f"{self._info}/{name}" for name in _WRITTEN_BY_INSTALLERS}
        for member in self._members:
            if member.name in not_the_wheels:
                (self._unpacked / member.name).unlink()
                continue
            path, entry = member.name, stated.get(member.name)
            if member.name.partition("/")[0] in self._data_folders:
                _, scheme, name = member.name.split("/", 2)
                path = self._path_from_site(scheme, name)
                if scheme == "scripts":
                    self._point_at_interpreter(self._unpacked / member.name)
                    entry = None
            if entry and entry.size == member.size and recorded_sha256(entry):
                self.record[path] = RecordEntry(path, entry.hash_, entry.size)
                self.crcs[path] = member.crc
            else:
                self._record_file(path, self._unpacked / member.name)

    def _gather_data(self) -> None:
        for name in sorted(self._data_folders):
            merge(self._unpacked / name, self._elsewhere)
            disk.remove_tree(self._unpacked / name)

    def _write_mark(self, name: str, content: str) -> None:
        path = f"{self._info}/{name}"
        (self._unpacked / path).write_bytes(content.encode())
        self._record_file(path, self._unpacked / path)

    def _write_launcher(self, entry_point: EntryPoint) -> None:
        script = Script(
            entry_point.name, entry_point.module, entry_point.attribute, "gui" if entry_point.gui else "console"
        )
        executable = str(self._interpreter.executable)
        if os.name == "nt":
            filename, content = script.generate(f'"{executable}"' if " " in executable else executable, "win-amd64")
        else:
            filename, content = script.generate(executable, "posix")
        launcher = self._elsewhere / "scripts" / filename
        launcher.parent.mkdir(parents=True, exist_ok=True)
        launcher.write_bytes(content)
        disk.make_executable(launcher)
        self._record_file(self._path_from_site("scripts", filename), launcher)
        self.names_interpreter = True

    def _point_at_interpreter(self, script: Path) -> None:
        disk.make_executable(script)
        with script.open("rb") as file:
            if file.read(len(b"#!python")) != b"#!python":
                return
            rest_of_line, _, body = file.read().partition(b"\n")
        python = self._interpreter.executable
        if os.name == "nt" and rest_of_line.startswith(b"w"):
            python = python.with_name("pythonw.exe")
        script.write_bytes(with_shebang(body, str(python)))
        self.names_interpreter = True
