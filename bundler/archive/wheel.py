"""What a wheel says about itself."""

from __future__ import annotations

import re
import zipfile
from dataclasses import dataclass
from email.parser import HeaderParser
from typing import IO, Iterable, Iterator

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bundler.archive.members import ZIP_ERRORS
from bundler.errors import IntegrityError
from bundler.system import limits, text
from bundler.target import requirements
from bundler.target.model import Target

SCHEMES = ("purelib", "platlib", "scripts", "data", "headers")


@dataclass(frozen=True)
class Metadata:
    name: str
    version: str
    requires: tuple[str, ...] = ()
    requires_python: str | None = None
    extras: tuple[str, ...] = ()
    license: str | None = None

    def requirements(self, target: Target, extras: Iterable[str] = ()) -> Iterator[Requirement]:
        """What the package needs on *target*. Raises InvalidRequirement for a line that applies and is malformed."""
        asked = {canonicalize_name(extra) for extra in extras}
        for line in self.requires:
            named = requirements.extras_named(line)
            # Most lines belong to extras that nobody asked for, and parsing is what resolving spends its time on.
            if named and " or " not in line and asked.isdisjoint(map(canonicalize_name, named)):
                continue
            requirement = requirements.parse(line)
            if requirements.marker_holds(requirement.marker, target, asked):
                yield requirement


def parse_metadata(data: bytes) -> Metadata:
    headers = re.split(rb"\r?\n\r?\n", data, maxsplit=1)[0]
    fields = HeaderParser().parsestr(text.decode(headers))

    def every(name: str) -> tuple[str, ...]:
        return tuple(" ".join(str(value).split()) for value in fields.get_all(name, ()))

    def one(name: str) -> str:
        return next(iter(every(name)), "")

    classified = [line.rpartition(" :: ")[2] for line in every("Classifier") if line.startswith("License ::")]
    stated = one("License")
    # The License field often holds the whole licence; a classifier then names it better.
    brief = stated if 0 < len(stated) <= 80 and stated.upper() != "UNKNOWN" else None
    licence = one("License-Expression") or brief or " / ".join(classified) or stated[:80]
    return Metadata(
        canonicalize_name(one("Name")),
        one("Version"),
        every("Requires-Dist"),
        one("Requires-Python") or None,
        tuple(map(canonicalize_name, every("Provides-Extra"))),
        licence if licence.upper() not in ("", "UNKNOWN") else None,
    )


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
        raise IntegrityError(f"{filename} is not a wheel", str(error), hint="download or build it again") from None


def check_layout(filename: str, names: Iterable[str]) -> None:
    """Refuse a wheel with members that have no place to go."""
    for name in names:
        parts = name.split("/")
        if len(parts) > 1 and parts[0].endswith(".data") and (len(parts) < 3 or parts[1] not in SCHEMES):
            raise IntegrityError(f"{filename} is not a valid wheel", f"{name} is in none of {text.listing(SCHEMES)}")
