"""CRAN-like repositories: their indexes, and the packages in them."""

from __future__ import annotations

import gzip
import io
import operator
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.parser import HeaderParser
from pathlib import Path

from bundler.errors import IntegrityError, NetworkError
from bundler.net import failures, urls
from bundler.net.client import Client
from bundler.net.failures import AbsentError
from bundler.net.link import Link
from bundler.system import limits, text
from bundler.target.model import Target

# These are part of R itself.
BASE = frozenset(
    {
        "R",
        "base",
        "compiler",
        "datasets",
        "graphics",
        "grDevices",
        "grid",
        "methods",
        "parallel",
        "splines",
        "stats",
        "stats4",
        "tcltk",
        "tools",
        "utils",
    }
)
_COMPARE = {
    ">=": operator.ge,
    ">": operator.gt,
    "==": operator.eq,
    "<=": operator.le,
    "<": operator.lt,
    "!=": operator.ne,
}
_DEPENDENCY = re.compile(r"\s*([A-Za-z][A-Za-z0-9.]*)\s*(?:\(?\s*([<>=!]=?)\s*([0-9][0-9.-]*)\s*\)?)?\s*")


@dataclass(frozen=True)
class Dependency:
    name: str
    comparison: str | None = None
    version: str | None = None

    @classmethod
    def parse(cls, words: str) -> Dependency | None:
        match = _DEPENDENCY.fullmatch(words)
        return cls(*match.groups()) if match and match[2] in (None, *_COMPARE) else None

    def allows(self, version: str) -> bool:
        return not self.comparison or bool(
            _COMPARE[self.comparison](text.numbers(version), text.numbers(self.version or ""))
        )

    def __str__(self) -> str:
        return f"{self.name} ({self.comparison} {self.version})" if self.comparison else self.name


class Description:
    """A record of PACKAGES, or a DESCRIPTION file. Both are in the format of mail headers."""

    def __init__(self, record: str) -> None:
        self.fields = {key: " ".join(str(value).split()) for key, value in HeaderParser().parsestr(record).items()}
        self.name, self.version = self.fields.get("Package", ""), self.fields.get("Version", "")

    @property
    def dependencies(self) -> list[Dependency]:
        lines = ",".join(self.fields.get(field, "") for field in ("Depends", "Imports", "LinkingTo"))
        return list(filter(None, map(Dependency.parse, lines.split(","))))

    @property
    def r_floor(self) -> str | None:
        floors = [each.version for each in self.dependencies if each.name == "R" and each.comparison in (">=", ">")]
        return max(filter(None, floors), key=text.numbers, default=None)

    @property
    def built_for(self) -> str | None:
        """The R series that a binary package was built under."""
        match = re.match(r"R ([0-9]+\.[0-9]+)", self.fields.get("Built", ""))
        return match[1] if match else None

    def suits(self, r_version: str | None) -> bool:
        return not (r_version and self.r_floor) or text.numbers(r_version) >= text.numbers(self.r_floor or "")


def read_description(path: Path, filename: str) -> Description:
    with suppress(tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, gzip.BadGzipFile):
        if filename.endswith(".zip"):
            with zipfile.ZipFile(path) as archive:
                for name in filter(_is_description, archive.namelist()):
                    with archive.open(name) as member:
                        return Description(text.decode(member.read(limits.TEXT_FILE_BYTES)))
        else:
            with tarfile.open(path) as tar:
                for info in tar:
                    if _is_description(info.name) and (file := tar.extractfile(info)):
                        return Description(text.decode(file.read(limits.TEXT_FILE_BYTES)))
    raise IntegrityError(f"{filename} is not an R package", "it has no DESCRIPTION", hint="check --cran-url")


def _is_description(name: str) -> bool:
    return bool(re.fullmatch(r"(\./)?[^/]+/DESCRIPTION", name))


def user_agent(url: str, target: Target) -> str | None:
    """Posit Package Manager serves Linux binaries only to a client that says which R it is."""
    if "/__linux__/" not in url or not target.r_version:
        return None
    version = ".".join([*target.r_version.split("."), "0"][:3])
    return f"R ({version} {target.cpu}-pc-linux-gnu {target.cpu} linux-gnu)"


def binary_folders(target: Target) -> Iterator[tuple[str, str]]:
    """Where a repository may keep binaries for the target, each with the ending of their names."""
    series = text.minor(target.r_version or "")
    if series and target.os == "windows":
        yield f"bin/windows/contrib/{series}", ".zip"
    elif series and target.os == "macos":
        flavours = ["sonoma-arm64/", "big-sur-arm64/"] if target.cpu == "arm64" else ["big-sur-x86_64/", ""]
        yield from ((f"bin/macosx/{flavour}contrib/{series}", ".tgz") for flavour in flavours)


class Folder:
    """One folder of a repository, with its PACKAGES."""

    def __init__(self, client: Client, url: str, ending: str, target: Target) -> None:
        self.url, self._ending, self._target = url, ending, target
        self._agent = user_agent(url, target)
        self._records: dict[str, list[str]] = {}
        for record in re.split(r"\n\s*\n", self._index(client)):
            if match := re.search(r"(?m)^Package:\s*(\S+)", record):
                self._records.setdefault(match[1], []).append(record.strip())

    def _index(self, client: Client) -> str:
        headers: Mapping[str, str] = {"User-Agent": self._agent} if self._agent else {}
        try:
            body, _ = client.session.read(f"{self.url}/PACKAGES.gz", limits.INDEX_PAGE_BYTES, headers)
        except AbsentError:
            body, _ = client.session.read(f"{self.url}/PACKAGES", limits.INDEX_PAGE_BYTES, headers)
        try:
            if body.startswith(b"\x1f\x8b"):  # unless the server sent it as gzip encoding, and it is undone already
                body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limits.INDEX_PAGE_BYTES)
        except (OSError, EOFError, zlib.error):
            raise NetworkError(
                f"the PACKAGES index of {urls.host(self.url)} is damaged", hint="try another mirror"
            ) from None
        if body.lstrip().startswith(b"<"):
            raise failures.login_page(f"{self.url}/PACKAGES")
        return text.decode(body)

    @property
    def names(self) -> list[str]:
        return list(self._records)

    def find(self, name: str) -> list[tuple[Description, Link]]:
        """Newest first."""
        found = []
        for description in map(Description, self._records.get(name, [])):
            fields = description.fields
            filename = fields.get("File") or f"{name}_{description.version}{self._ending}"
            url = "/".join(filter(None, [self.url, fields.get("Path"), filename]))
            # Package Manager lists the source's MD5 even where it serves a binary.
            md5 = fields.get("MD5sum") if not re.search(r"/__linux__/|/bin/linux/", url) else None
            found.append(
                (
                    description,
                    Link(
                        filename.rpartition("/")[2],
                        url,
                        other_hash=("md5", md5.lower()) if md5 else None,
                        user_agent=self._agent,
                    ),
                )
            )
        return sorted(found, key=lambda each: text.numbers(each[0].version), reverse=True)

    def archived(self, name: str, version: str) -> str:
        return f"{self.url}/Archive/{name}/{name}_{version}.tar.gz"
