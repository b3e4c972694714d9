"""Reads a wheel's METADATA and other small members, and checks its layout."""

from __future__ import annotations

import re
import zipfile
from dataclasses import dataclass
from email.parser import HeaderParser
from email.utils import getaddresses
from typing import IO, Iterable, Iterator

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from bundler.archive.members import ZIP_ERRORS
from bundler.errors import IntegrityError
from bundler.system import limits, text
from bundler.target import pep508
from bundler.target.model import Target

SCHEMES = ("purelib", "platlib", "scripts", "data", "headers")
_LONGEST_LICENCE_NAME = 80
_UNSTATED = "UNKNOWN"  # what old setuptools wrote in an empty field


@dataclass(frozen=True)
class Metadata:
    name: str
    version: str
    requires: tuple[str, ...] = ()
    requires_python: str | None = None
    extras: tuple[str, ...] = ()
    license: str | None = None
    supplier: str | None = None

    def requirements(self, target: Target, extras: Iterable[str] = ()) -> Iterator[Requirement]:
        """What the package needs on *target*. Raises InvalidRequirement for a line that applies and is malformed."""
        asked = {canonicalize_name(extra) for extra in extras}
        for line in self.requires:
            named = pep508.extras_named(line)
            # Most lines belong to extras that nobody asked for, and parsing is what resolving spends its time on.
            if named and " or " not in line and asked.isdisjoint(map(canonicalize_name, named)):
                continue
            requirement = pep508.parse(line)
            if pep508.marker_holds(requirement.marker, target, asked):
                yield requirement


def parse_metadata(data: bytes) -> Metadata:
    headers = re.split(rb"\r?\n\r?\n", data, maxsplit=1)[0]
    fields: dict[str, list[str]] = {}
    for name, value in HeaderParser().parsestr(text.decode(headers)).items():
        fields.setdefault(name.lower(), []).append(value)

    def every(name: str) -> tuple[str, ...]:
        return tuple(" ".join(str(value).split()) for value in fields.get(name.lower(), ()))

    def one(name: str) -> str:
        return next(iter(every(name)), "")

    return Metadata(
        name=canonicalize_name(one("Name")),
        version=one("Version"),
        requires=every("Requires-Dist"),
        requires_python=one("Requires-Python") or None,
        extras=tuple(map(canonicalize_name, every("Provides-Extra"))),
        license=one("License-Expression") or _licence_name(one("License"), every("Classifier")),
        supplier=_supplier(one("Author") or one("Maintainer"), one("Author-email") or one("Maintainer-email")),
    )


def _licence_name(stated: str, classifiers: Iterable[str]) -> str | None:
    """The License field often holds the whole licence; a classifier then names it better."""
    if stated.upper() == _UNSTATED:
        stated = ""
    if 0 < len(stated) <= _LONGEST_LICENCE_NAME:
        return stated
    classified = [line.rpartition(" :: ")[2] for line in classifiers if line.startswith("License ::")]
    return " / ".join(classified) or stated[:_LONGEST_LICENCE_NAME] or None


def _supplier(name: str, addresses: str) -> str | None:
    """Newer metadata has no Author, and puts the name before the address."""
    if name and name.upper() != _UNSTATED:
        return name
    names = [display_name or address for display_name, address in getaddresses([addresses])]
    return ", ".join(name for name in names if name and name.upper() != _UNSTATED) or None


def lacks_version(filename: str) -> bool:
    """Whether a wheel's name has a word such as `any` or `latest` for a version, as spaCy's models on the hub do."""
    parts = filename.split("-")
    if len(parts) not in (5, 6):
        return False
    try:
        Version(parts[1])
    except InvalidVersion:
        return True
    return False


def with_version(filename: str, version: str) -> str:
    name, _, *rest = filename.split("-")
    return "-".join([name, version, *rest])


def dist_info(filename: str, names: Iterable[str]) -> str:
    """The wheel's own .dist-info folder. Vendored packages may bring others."""
    project = canonicalize_name(filename.partition("-")[0])
    for name in names:
        folder, _, rest = name.partition("/")
        if rest == "METADATA" and folder.endswith(".dist-info") and canonicalize_name(folder).startswith(project + "-"):
            return folder
    raise IntegrityError(f"{filename} is not a wheel", f"it has no {project}-*.dist-info/METADATA")


def read_member(source: IO[bytes], filename: str, member: str | None = None) -> bytes | None:
    """A small file in a wheel, or ``None`` if it has none of that name. By default, its METADATA."""
    try:
        with zipfile.ZipFile(source) as archive:
            member = member or f"{dist_info(filename, archive.namelist())}/METADATA"
            with archive.open(member) as file:
                return file.read(limits.TEXT_FILE_BYTES)
    except KeyError:
        return None
    except ZIP_ERRORS as error:
        raise IntegrityError(f"{filename} is not a wheel", str(error), hint="download or build it again") from error


def check_layout(filename: str, names: Iterable[str]) -> None:
    """Refuse a wheel with members that have no place to go."""
    for name in names:
        parts = name.split("/")
        if len(parts) > 1 and parts[0].endswith(".data") and (len(parts) < 3 or parts[1] not in SCHEMES):
            raise IntegrityError(f"{filename} is not a valid wheel", f"{name} is in none of {text.listing(SCHEMES)}")


def torch_build_facts(version_py: bytes) -> dict[str, str]:
    """The values in torch/version.py that tell which build it is."""
    assigned = r"""(?m)^(__version__|cuda|hip|rocm|xpu)\s*(?::[^=\n]*)?=\s*['"]([^'"]+)['"]"""
    return dict(re.findall(assigned, text.decode(version_py)))
