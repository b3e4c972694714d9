"""Repacks an sdist: chooses the reader for its build back end, and writes the wheel."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import re
import stat
import zipfile
from collections.abc import Iterable
from typing import IO

from bundler.archive import names
from bundler.repack import backends
from bundler.repack.contents import BuildResult
from bundler.repack.declined import DeclinedError
from bundler.repack.metadata import PkgInfo, wheel_metadata
from bundler.repack.sdist import MOST_UNPACKED_BYTES, Sdist
from bundler.repack.setup_py.statements import is_python_3
from bundler.system import text

_WHEEL = b"Wheel-Version: 1.0\nGenerator: torch-bundler (repacked)\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
_LICENCE_PATTERNS = ("LICEN[CS]E*", "COPYING*", "NOTICE*", "AUTHORS*")
_COMPILED = re.compile(r"\.(so(\.[0-9.]+)?|pyd|dylib|dll)$")
_TOP_MODULE = re.compile(r"\w+(/__init__)?\.py")
_PYTHON_SHEBANG = re.compile(rb"#!.*python[0-9.]*([ \t].*)?")
_LONGEST_SHEBANG = 1000
_MOST_ZIP_MEMBERS = 60_000  # so that the wheel needs no zip64 records, which Pythons write differently


def repack(sdist: Sdist, output: IO[bytes]) -> str:
    """Write the wheel that a build would give to the empty file *output*, and return its file name."""
    pkg_info = PkgInfo.of(sdist)
    stem = f"{pkg_info.name.replace('-', '_')}-{pkg_info.version}"
    contents = backends.read_contents(sdist, pkg_info)
    licences = _licence_files(sdist, contents)
    metadata = wheel_metadata(pkg_info, contents, licences)

    files = dict(contents.library)
    files.update({f"{stem}.data/data/{path}": source for path, source in contents.data.items()})
    files.update({f"{stem}.dist-info/licenses/{path}": path for path in licences})
    scripts = {f"{stem}.data/scripts/{name}": source for name, source in contents.scripts.items()}
    _check_files(sdist, contents, files | scripts)
    if not pkg_info.one("requires-python"):
        _require_python_3(sdist, contents)

    with zipfile.ZipFile(output, "w") as archive:
        writer = WheelWriter(archive)
        for path, source in sorted(files.items()):
            is_executable = sdist.is_executable(source) and source not in contents.never_executable
            writer.add(path, sdist.chunks(source), is_executable=is_executable)
        for path, source in sorted(scripts.items()):
            writer.add(path, [with_portable_shebang(sdist.read(source))], is_executable=True)
        writer.add(f"{stem}.dist-info/METADATA", [metadata])
        writer.add(f"{stem}.dist-info/WHEEL", [_WHEEL])
        if entry_points := _entry_points_txt(contents.entry_points):
            writer.add(f"{stem}.dist-info/entry_points.txt", [entry_points])
        writer.add(f"{stem}.dist-info/top_level.txt", [_top_level_txt(contents.library)])
        writer.add_record(f"{stem}.dist-info/RECORD")
    return f"{stem}-py3-none-any.whl"


def _licence_files(sdist: Sdist, contents: BuildResult) -> list[str]:
    found: set[str] = set()
    for pattern in (*_LICENCE_PATTERNS, *contents.licence_patterns):
        found.update(filter(sdist.is_file, sdist.glob(pattern)))
    return sorted(found)


def _check_files(sdist: Sdist, contents: BuildResult, files: dict[str, str]) -> None:
    for path, source in sorted(files.items()):
        if not sdist.is_file(source):
            raise DeclinedError(f"its build needs {source!r}, which it lacks")
        if names.escape_risk(path, windows=False):
            raise DeclinedError(f"its build would install {path!r}, which is not a safe name")
        if _COMPILED.search(path):
            raise DeclinedError(f"it holds compiled code, {source}")
    for path in sorted(contents.library):
        if path.partition("/")[0].endswith((".dist-info", ".data")):
            raise DeclinedError(f"its build would install {path!r} among the wheel's own files")
    if len(files) > _MOST_ZIP_MEMBERS or sum(map(sdist.size, files.values())) > MOST_UNPACKED_BYTES:
        raise DeclinedError(f"its wheel would be over {_MOST_ZIP_MEMBERS:,} files or {text.size(MOST_UNPACKED_BYTES)}")


def _require_python_3(sdist: Sdist, contents: BuildResult) -> None:
    """An sdist does not say that it is only for Python 2, as a wheel's name does. Its top modules show it."""
    tops = [source for path, source in sorted(contents.library.items()) if _TOP_MODULE.fullmatch(path)]
    if tops and not any(is_python_3(sdist.read(source)) for source in tops):
        raise DeclinedError(f"its {tops[0]} is not Python 3")


def with_portable_shebang(script: bytes) -> bytes:
    """An installer puts the environment's own interpreter in the place of `#!python`."""
    first_line, _, rest = re.sub(rb"\r\n?", b"\n", script).partition(b"\n")
    match = _PYTHON_SHEBANG.fullmatch(first_line[:_LONGEST_SHEBANG])
    return b"#!python%s\n%s" % (match[1] or b"", rest) if match else script


def _entry_points_txt(entry_points: dict[str, list[str]]) -> bytes:
    sections = []
    for group, lines in sorted(entry_points.items()):
        if not re.fullmatch(r"[^\[\]\r\n]+", group) or not all(re.fullmatch(r"[^=\r\n]+=.+", line) for line in lines):
            raise DeclinedError(f"its entry points of {group!r} are malformed")
        if lines:
            sections.append("\n".join([f"[{group}]", *sorted(set(lines)), ""]))
    return "\n".join(sections).encode(errors="replace")


def _top_level_txt(library: Iterable[str]) -> bytes:
    modules = {path.partition("/")[0].removesuffix(".py") for path in library if path.endswith(".py")}
    return "".join(f"{module}\n" for module in sorted(modules)).encode()


class WheelWriter:
    """Members are stored, not deflated: zlib, zlib-ng and their releases compress the same input differently."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._record: list[tuple[str, str, str]] = []

    def add(self, path: str, chunks: Iterable[bytes], *, is_executable: bool = False) -> None:
        member = zipfile.ZipInfo(path, date_time=(1980, 1, 1, 0, 0, 0))
        member.create_system = 3  # Unix, on Windows too
        member.external_attr = (stat.S_IFREG | (0o755 if is_executable else 0o644)) << 16
        digest = hashlib.sha256()
        with self._archive.open(member, "w") as file:
            for chunk in chunks:
                digest.update(chunk)
                file.write(chunk)
        encoded = base64.urlsafe_b64encode(digest.digest()).rstrip(b"=").decode()
        self._record.append((path, f"sha256={encoded}", str(member.file_size)))

    def add_record(self, path: str) -> None:
        record = io.StringIO()
        csv.writer(record, lineterminator="\n").writerows([*self._record, (path, "", "")])
        self.add(path, [record.getvalue().encode()])
