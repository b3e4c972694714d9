"""Parses an R package's metadata, from its DESCRIPTION file or from a repository's index."""

from __future__ import annotations

import gzip
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from email.parser import HeaderParser
from operator import eq, ge, gt, le, lt, ne
from pathlib import Path

from bundler.errors import IntegrityError
from bundler.system import limits, text

_COMPARE = {">=": ge, ">": gt, "==": eq, "<=": le, "<": lt, "!=": ne}
_NAME = r"[A-Za-z][A-Za-z0-9.]*"
_VERSION = r"[0-9][0-9.-]*"
_DEPENDENCY = re.compile(rf"\s*({_NAME})\s*(?:\(?\s*([<>=!]=?)\s*({_VERSION})\s*\)?)?\s*")
_DESCRIPTION_FILE = re.compile(r"(\./)?[^/]+/DESCRIPTION")
_FILE_TO_COMPILE = re.compile(r"(\./)?[^/]+/src/.+")


@dataclass(frozen=True)
class Dependency:
    name: str
    comparison: str | None = None
    version: str | None = None

    @classmethod
    def parse(cls, words: str) -> Dependency | None:
        match = _DEPENDENCY.fullmatch(words)
        return cls(*match.groups()) if match and match[2] in (None, *_COMPARE) else None

    @property
    def pin(self) -> str | None:
        return self.version if self.comparison == "==" else None

    def allows(self, version: str) -> bool:
        if not (self.comparison and self.version):
            return True
        return bool(_COMPARE[self.comparison](text.numbers(version), text.numbers(self.version)))

    def __str__(self) -> str:
        return f"{self.name} ({self.comparison} {self.version})" if self.comparison else self.name


@dataclass(frozen=True)
class Description:
    fields: dict[str, str]

    @classmethod
    def parse(cls, record: str) -> Description:
        """A record of PACKAGES, or a DESCRIPTION file. Both are in the format of mail headers."""
        return cls({key: " ".join(str(value).split()) for key, value in HeaderParser().parsestr(record).items()})

    @property
    def name(self) -> str:
        return self.fields.get("Package", "")

    @property
    def version(self) -> str:
        return self.fields.get("Version", "")

    @property
    def dependencies(self) -> list[Dependency]:
        lines = ",".join(self.fields.get(field, "") for field in ("Depends", "Imports", "LinkingTo"))
        return list(filter(None, map(Dependency.parse, lines.split(","))))

    @property
    def r_floor(self) -> str | None:
        floors = [need.version for need in self.dependencies if need.name == "R" and need.comparison in (">=", ">")]
        return text.newest(floors)

    @property
    def built_for(self) -> str | None:
        """The R series that a binary package was built under."""
        match = re.match(r"R ([0-9]+\.[0-9]+)", self.fields.get("Built", ""))
        return match[1] if match else None

    @property
    def needs_compiler(self) -> bool:
        return self.fields.get("NeedsCompilation") == "yes" and not self.built_for

    def suits(self, r_version: str | None) -> bool:
        floor = self.r_floor
        return not (r_version and floor) or text.numbers(r_version) >= text.numbers(floor)


def read_description(path: Path, filename: str) -> Description:
    what, hint = f"{filename} is not an R package", "download it again, or make it with `R CMD build`"
    try:
        descriptions = list(_in_zip(path) if zipfile.is_zipfile(path) else _in_tar(path))
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise IntegrityError(what, "it is cut short, or is no archive", hint=hint) from error
    if not descriptions:
        raise IntegrityError(what, "it has no DESCRIPTION", hint=hint)
    description = descriptions[0]
    if not (re.fullmatch(_NAME, description.name) and re.fullmatch(_VERSION, description.version)):
        raise IntegrityError(what, "its DESCRIPTION has no valid Package and Version", hint=hint)
    return description


def _in_zip(path: Path) -> Iterator[Description]:
    with zipfile.ZipFile(path) as archive:
        for name in filter(_DESCRIPTION_FILE.fullmatch, archive.namelist()):
            with archive.open(name) as member:
                yield Description.parse(text.decode(member.read(limits.TEXT_FILE_BYTES)))


def _in_tar(path: Path) -> Iterator[Description]:
    with tarfile.open(path) as tar:
        for info in tar:
            if _DESCRIPTION_FILE.fullmatch(info.name) and (member := tar.extractfile(info)):
                description = Description.parse(text.decode(member.read(limits.TEXT_FILE_BYTES)))
                # `R CMD build` writes this field. A tarball straight from git lacks it.
                is_silent = "NeedsCompilation" not in description.fields and not description.built_for
                if is_silent and any(map(_FILE_TO_COMPILE.fullmatch, tar.getnames())):
                    description.fields["NeedsCompilation"] = "yes"
                yield description
                return
