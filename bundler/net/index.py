"""Parses index pages, JSON or HTML, and the pages and folders of `--find-links`, into lists of files."""

from __future__ import annotations

import codecs
from contextlib import suppress
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin

import msgspec
from distlib.index import DEFAULT_INDEX
from packaging.utils import canonicalize_name

from bundler.errors import NetworkError
from bundler.net import block_page, failures, hashes, urls
from bundler.net.hashes import Hash
from bundler.net.link import Link
from bundler.net.session import Session
from bundler.system import limits, text

PYPI = urljoin(DEFAULT_INDEX, "/simple")

_ACCEPT = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.5, text/html;q=0.01"
_PACKAGE_FILES = (".whl", ".tar.gz", ".zip")


@dataclass(frozen=True)
class _Location:
    """Where a page lies, which is what its links are relative to."""

    asked: str
    answered: str
    mirrors: urls.Mirrors


class IndexFile(msgspec.Struct, eq=False, gc=False, rename="kebab"):
    """One file on a page, with the fields of the JSON form of the simple API.

    A large resolve reads some 300,000 of these and looks closely at a few hundred. So they are decoded straight into
    a struct that the garbage collector need not visit, and nothing else is worked out until it is asked for. Indexes
    get the types of these fields wrong in many ways, hence Any.
    """

    filename: str
    url: str = ""
    hashes: Any = None
    size: Any = None
    stated_python: Any = msgspec.field(default=None, name="requires-python")
    stated_yanked: Any = msgspec.field(default=None, name="yanked")
    upload_time: Any = None
    core_metadata: Any = None
    dist_info_metadata: Any = None  # the older name of core-metadata
    location: Any = None  # a _Location, which the page's reader fills in

    @property
    def requires_python(self) -> str | None:
        return str(self.stated_python) if self.stated_python else None

    @property
    def yanked(self) -> str | None:
        """None if the file is not yanked; else the reason, which may be empty."""
        if not self.stated_yanked:
            return None
        return self.stated_yanked if isinstance(self.stated_yanked, str) else ""

    @property
    def uploaded(self) -> str | None:
        return str(self.upload_time) if self.upload_time else None

    @property
    def link(self) -> Link:
        location: _Location = self.location
        try:
            url, _, fragment = location.mirrors.follow(self.url, location.asked, location.answered).partition("#")
        except ValueError as error:
            what = f"{urls.redact(location.asked)} gives a malformed address for {self.filename}"
            raise NetworkError(what, hint="tell whoever runs that index") from error
        # Only a page on this host may point at this host's files.
        is_local = url.startswith("file:") and location.asked.startswith("file:")
        stated = _checkable(self.hashes, fragment)
        sha256 = hashes.sha256_among(stated)
        metadata = self.core_metadata or self.dist_info_metadata
        return Link(
            filename=self.filename,
            url=None if is_local else url,
            path=urls.local_path(url) if is_local else None,
            sha256=sha256,
            other_hashes=tuple(each for each in stated if each != (hashes.SHA256, sha256)),
            size=self.size if type(self.size) is int and self.size >= 0 else None,
            has_metadata=bool(metadata),
            metadata_hashes=_checkable(metadata),
            requires_python=self.requires_python,
            yanked=self.yanked,
            uploaded=self.uploaded,
        )


def _checkable(*statements: object) -> tuple[Hash, ...]:
    """JSON gives hashes as a table, and HTML as ``name=value``. An empty value states nothing."""
    stated: list[Hash] = []
    for statement in filter(None, statements):
        stated += hashes.in_table(statement) if isinstance(statement, dict) else hashes.in_fragment(str(statement))
    known = sorted({each for each in stated if each.value and each.is_known})
    if hashes.sha256_among(known):
        return tuple(each for each in known if each.is_well_formed)
    # With no sound SHA-256 to go by, a malformed hash is kept, so that no file will match.
    return tuple(known)


class _JsonPage(msgspec.Struct):
    files: list[IndexFile]


_decode_json = msgspec.json.Decoder(_JsonPage).decode


class _HtmlPage(HTMLParser):
    """Collects anchors as they pass. It builds no tree, so tags that are never closed cost nothing."""

    def __init__(self, body: bytes) -> None:
        super().__init__()
        self.entries: list[IndexFile] = []
        self._base: str | None = None
        self.feed(text.decode(body))
        self.close()

    def parse_marked_section(self, i: int, report: int = 1) -> int:
        # An undocumented hook. Python before 3.13 raises AssertionError for an unknown section; browsers skip it.
        return self.parse_bogus_comment(i)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        href = (attributes.get("href") or "").strip()
        if tag == "base" and href and self._base is None:
            self._base = href
        elif tag == "a" and href:
            self.entries.append(_anchor(urljoin(self._base, href) if self._base else href, attributes))


def _anchor(href: str, attributes: dict[str, str | None]) -> IndexFile:
    # On torch_stable.html an anchor's text is a path, so the name is taken from the address.
    path = href.partition("#")[0].partition("?")[0]
    metadata = attributes.get("data-core-metadata") or attributes.get("data-dist-info-metadata")
    return IndexFile(
        filename=unquote(path.rstrip("/").rpartition("/")[2]),
        url=href,
        stated_python=attributes.get("data-requires-python"),
        stated_yanked=attributes.get("data-yanked") or "data-yanked" in attributes,
        upload_time=attributes.get("data-upload-time"),
        core_metadata=None if metadata == "false" else metadata,
    )


def _located(entries: list[IndexFile], location: _Location) -> list[IndexFile]:
    for entry in entries:
        entry.location = location
    return entries


def _read_local(url: str, mirrors: urls.Mirrors) -> list[IndexFile]:
    path = urls.local_path(url)
    if (path / "index.html").is_file():
        path /= "index.html"
    if not path.exists():
        raise failures.AbsentError(f"{path} does not exist", hint="check the path")
    entries = _files_in(path) if path.is_dir() else _HtmlPage(path.read_bytes()).entries
    return _located(entries, _Location(url, path.absolute().as_uri(), mirrors))


def _files_in(folder: Path) -> list[IndexFile]:
    paths = [path for path in sorted(folder.iterdir()) if path.is_file()]
    return [IndexFile(filename=unquote(path.name), url=path.absolute().as_uri()) for path in paths]


def read_page(session: Session, url: str) -> list[IndexFile]:
    """The files that a page or folder lists. Raises AbsentError if there is no such page."""
    if url.startswith("file:"):
        return _read_local(url, session.mirrors)
    body, response = session.read(url, limits.INDEX_PAGE_BYTES, {"Accept": _ACCEPT})
    is_json = "json" in response.headers.get("Content-Type", "")
    try:
        entries = _decode_json(body.removeprefix(codecs.BOM_UTF8)).files if is_json else _HtmlPage(body).entries
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise NetworkError(
            f"{urls.host(url)} sent a page that is not a package index",
            f"{session.redact(url)}: {error}",
            hint="an index URL usually ends in /simple",
        ) from error
    has_files = is_json or any(entry.filename.endswith(_PACKAGE_FILES) for entry in entries)
    if not has_files and block_page.asks_or_refuses(body):
        raise failures.login_page(url, body)
    return _located(entries, _Location(url, response.url, session.mirrors))


def read_projects(session: Session, index: str) -> set[str]:
    """The normalised names on an index's root page: none if it has no such page, or shows some other page there."""
    if not urls.is_remote(index):
        return set()
    try:
        body, _ = session.read(f"{index}/", limits.INDEX_PAGE_BYTES, {"Accept": "text/html"})
        entries = _HtmlPage(body).entries
    except (failures.RefusedError, ValueError):
        return set()
    # A login page or a portal has links too, but they do not lead to folders just below the index.
    root = f"{index}/"
    names: set[str] = set()
    for entry in entries:
        with suppress(ValueError):
            folder = urljoin(root, entry.url).partition("#")[0].partition("?")[0].removesuffix("index.html").rstrip("/")
            if folder.startswith(root) and "/" not in folder.removeprefix(root):
                names.add(canonicalize_name(urls.filename(folder)))
    return names
