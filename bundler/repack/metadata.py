"""Reads an sdist's PKG-INFO, and writes the wheel's METADATA from it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement
from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version

from bundler.repack.contents import BuildResult, Requirements
from bundler.repack.declined import DeclinedError
from bundler.repack.sdist import Sdist
from bundler.system import text
from bundler.target import pep508

_FIELD = re.compile(r"([A-Za-z][A-Za-z0-9-]*):[ \t]*(.*)")
# What only an sdist says, and what the wheel says afresh.
_DROPPED = ("metadata-version", "dynamic", "license-file", "description")


@dataclass(frozen=True)
class PkgInfo:
    fields: list[tuple[str, str]]
    description: str

    @classmethod
    def of(cls, sdist: Sdist) -> PkgInfo:
        """Read line by line, since the `email` package's reading of odd headers differs between Pythons."""
        in_egg_info = sdist.glob("*.egg-info/PKG-INFO")
        path = in_egg_info[0] if len(in_egg_info) == 1 and not sdist.is_file("PKG-INFO") else "PKG-INFO"
        head, _, body = sdist.read_text(path).replace("\r", "\n").partition("\n\n")
        fields: list[tuple[str, list[str]]] = []
        for line in head.rstrip("\n").split("\n"):
            if match := _FIELD.fullmatch(line):
                fields.append((match[1], [match[2]]))
            elif fields:
                fields[-1][1].append(line.removeprefix(" " * 8))
        joined = [(name, "\n".join(lines)) for name, lines in fields]
        return cls(joined, body or next((value for name, value in joined if name == "Description"), ""))

    def every(self, field: str) -> list[str]:
        return [value.strip() for name, value in self.fields if name.lower() == field]

    def one(self, field: str) -> str:
        return next(iter(self.every(field)), "")

    @property
    def name(self) -> str:
        try:
            return canonicalize_name(self.one("name"), validate=True)
        except InvalidName as error:
            raise DeclinedError("its PKG-INFO has no valid name") from error

    @property
    def version(self) -> Version:
        try:
            return Version(self.one("version"))
        except InvalidVersion as error:
            raise DeclinedError("its PKG-INFO has no valid version") from error

    @property
    def binds_requirements(self) -> bool:
        """Whether every wheel of this sdist must have the requirements that are stated here (PEP 643)."""
        is_dynamic = "requires-dist" in map(str.lower, self.every("dynamic"))
        return text.numbers(self.one("metadata-version")) >= (2, 2) and not is_dynamic


def wheel_metadata(pkg_info: PkgInfo, contents: BuildResult, licence_files: list[str]) -> bytes:
    fields = [("Metadata-Version", "2.4")]
    fields += [(name, value) for name, value in pkg_info.fields if name.lower() not in _DROPPED and value != "UNKNOWN"]
    if contents.requires_python and not pkg_info.one("requires-python"):
        fields.append(("Requires-Python", contents.requires_python))
    fields += [("License-File", path) for path in licence_files]
    if contents.requirements:
        fields = [(name, value) for name, value in fields if name.lower() not in ("requires-dist", "provides-extra")]
        fields += _requirement_fields(contents.requirements)
    head = "".join(f"{name}: {_folded(value)}\n" for name, value in fields)
    return f"{head}\n{pkg_info.description}".encode(errors="replace")


def _folded(value: str) -> str:
    return re.sub(r"\r\n?|\n", "\n" + " " * 8, value)


def _requirement_fields(requirements: Requirements) -> Iterator[tuple[str, str]]:
    for line in requirements.always:
        yield "Requires-Dist", _with_markers(line, [])
    provided = set()
    for key, lines in requirements.by_extra.items():
        extra, _, marker = key.partition(":")
        extra = canonicalize_name(re.sub(r"[^A-Za-z0-9.-]+", "-", extra.strip()))
        markers = [f"({marker})"] if marker else []
        if extra:
            markers.append(f'extra == "{extra}"')
        if extra and extra not in provided:
            provided.add(extra)
            yield "Provides-Extra", extra
        for line in lines:
            yield "Requires-Dist", _with_markers(line, markers)


def _with_markers(line: str, markers: list[str]) -> str:
    """The author's own spelling is kept, since the way that `packaging` prints a requirement changes over time."""
    separator = r"\s;" if "@" in line.partition(";")[0] else ";"  # a URL may hold a semicolon
    requirement, *own = re.split(separator, line, maxsplit=1)
    if markers:
        markers = [f"({marker.strip()})" for marker in own] + markers
        line = f"{requirement.strip()} ; {' and '.join(markers)}"
    try:
        pep508.parse(line)
    except InvalidRequirement as error:
        raise DeclinedError(f"its requirement {line[:80]!r} is malformed") from error
    return line
