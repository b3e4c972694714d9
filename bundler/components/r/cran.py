"""CRAN-like repositories: their indexes, and the packages in them."""

from __future__ import annotations

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from bundler.components.r.description import Description
from bundler.errors import NetworkError
from bundler.net import failures
from bundler.net.client import Client
from bundler.net.failures import AbsentError
from bundler.net.hashes import Hash
from bundler.net.link import Link
from bundler.system import limits, text
from bundler.target.model import Target

_HASH_FIELDS = {"MD5sum": "md5", "SHA256": "sha256", "SHA256sum": "sha256"}
_GZIP = b"\x1f\x8b"


class RCandidate(NamedTuple):
    """A release of a package, and where its file is to be had."""

    description: Description
    link: Link


def user_agent(url: str, target: Target) -> str | None:
    """Posit Package Manager serves Linux binaries only to a client that says which R it is."""
    if "/__linux__/" not in url or not target.r_version:
        return None
    version = ".".join([*target.r_version.split("."), "0"][:3])
    return f"R ({version} {target.cpu}-pc-linux-gnu {target.cpu} linux-gnu)"


class CranFolder:
    """One folder of a repository, with its PACKAGES."""

    def __init__(self, url: str, ending: str, index: str, target: Target) -> None:
        self.url = url
        self._ending = ending
        self._agent = user_agent(url, target)
        self._records: dict[str, list[str]] = {}
        for record in re.split(r"\n\s*\n", index):
            if match := re.search(r"(?m)^Package:\s*(\S+)", record):
                self._records.setdefault(match[1], []).append(record.strip())

    @classmethod
    def download(cls, client: Client, url: str, ending: str, target: Target) -> CranFolder:
        agent = user_agent(url, target)
        headers = {"User-Agent": agent} if agent else {}
        try:
            body, _ = client.session.read(f"{url}/PACKAGES.gz", limits.INDEX_PAGE_BYTES, headers)
        except AbsentError:
            body, _ = client.session.read(f"{url}/PACKAGES", limits.INDEX_PAGE_BYTES, headers)
        if body.lstrip().startswith(b"<"):
            raise failures.login_page(f"{url}/PACKAGES")
        return cls(url, ending, index_text(body, f"{url}/PACKAGES"), target)

    @property
    def names(self) -> list[str]:
        return list(self._records)

    def candidates(self, name: str) -> list[RCandidate]:
        """Newest first."""
        descriptions = [Description.parse(record) for record in self._records.get(name, [])]
        descriptions.sort(key=lambda description: text.numbers(description.version), reverse=True)
        return [RCandidate(description, self._link(description)) for description in descriptions]

    def _link(self, description: Description) -> Link:
        fields = description.fields
        filename = fields.get("File") or f"{description.name}_{description.version}{self._ending}"
        url = "/".join(filter(None, [self.url, fields.get("Path"), filename]))
        stated = tuple(Hash.of(name, fields[field]) for field, name in _HASH_FIELDS.items() if fields.get(field))
        if re.search(r"/__linux__/|/bin/linux/", url):
            stated = ()  # Package Manager lists the source's hashes even where it serves a binary
        return Link(filename.rpartition("/")[2], url, other_hashes=stated, user_agent=self._agent)

    def archived(self, name: str, version: str) -> Link:
        filename = f"{name}_{version}.tar.gz"
        return Link(filename, f"{self.url}/Archive/{name}/{filename}", user_agent=self._agent)


def index_text(content: bytes, where: str) -> str:
    """A server or a browser may have undone the compression already."""
    if not content.startswith(_GZIP):
        return text.decode(content)
    try:
        return text.decode(gzip.GzipFile(fileobj=io.BytesIO(content)).read(limits.INDEX_PAGE_BYTES))
    except (OSError, EOFError, zlib.error) as error:
        raise NetworkError(f"the index {where} is damaged", hint="get it again, or from another mirror") from error


def source_folder(client: Client, root: str, target: Target) -> CranFolder:
    return CranFolder.download(client, f"{root}/src/contrib", ".tar.gz", target)


def binary_folder(client: Client, root: str, target: Target) -> CranFolder | None:
    for path, ending in _binary_paths(target):
        with suppress(AbsentError):
            return CranFolder.download(client, f"{root}/{path}", ending, target)
    return None


def _binary_paths(target: Target) -> Iterator[tuple[str, str]]:
    """Where a repository may keep binaries for the target, each with the ending of their names."""
    series = text.minor(target.r_version or "")
    if series and target.os == "windows":
        yield f"bin/windows/contrib/{series}", ".zip"
    elif series and target.os == "macos":
        flavours = ["sonoma-arm64/", "big-sur-arm64/"] if target.cpu == "arm64" else ["big-sur-x86_64/", ""]
        yield from ((f"bin/macosx/{flavour}contrib/{series}", ".tgz") for flavour in flavours)
