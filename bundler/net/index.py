"""Index pages, JSON or HTML, and the looser pages and folders of `--find-links`."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urldefrag

from pypi_simple import ACCEPT_JSON_PREFERRED, PYPI_SIMPLE_ENDPOINT, RepositoryPage

from bundler.errors import NetworkError
from bundler.format.manifest import SHA256
from bundler.net import failures, urls
from bundler.net.link import Link
from bundler.net.session import Session
from bundler.system import limits

PYPI = PYPI_SIMPLE_ENDPOINT.rstrip("/")


@dataclass(frozen=True)
class _Page:
    asked: str
    answered: str
    mirrors: urls.Mirrors


class Entry:
    """One file on a page. Pages list tens of thousands, of which a few are looked at, so it is read on demand."""

    def __init__(self, fields: dict[str, Any], page: _Page) -> None:
        self.filename: str = fields["filename"]
        self._fields, self._page = fields, page

    @cached_property
    def link(self) -> Link:
        fields, page = self._fields, self._page
        url, fragment = urldefrag(page.mirrors.follow(str(fields.get("url")), page.asked, page.answered))
        metadata = fields.get("core-metadata") or fields.get("dist-info-metadata")
        yanked, size = fields.get("yanked"), fields.get("size")
        # Only a page on this host may point at this host's files.
        path = urls.local_path(url) if url.startswith("file:") and page.asked.startswith("file:") else None
        return Link(
            self.filename,
            None if path else url,
            _sha256(fields.get("hashes")) or _sha256(fragment),
            size if type(size) is int and size >= 0 else None,
            path,
            has_metadata=bool(metadata),
            metadata_sha256=_sha256(metadata),
            requires_python=str(fields.get("requires-python") or "") or None,
            yanked=(yanked if isinstance(yanked, str) else "") if yanked else None,
            uploaded=str(fields.get("upload-time") or "") or None,
        )


def _sha256(stated: object) -> str | None:
    value = stated.get("sha256") if isinstance(stated, dict) else str(stated).partition("sha256=")[2][:64]
    return value.lower() if isinstance(value, str) and SHA256.fullmatch(value.lower()) else None


def _from_html(body: bytes) -> list[dict[str, Any]]:
    found = []
    for link in RepositoryPage.from_html(body, from_encoding="utf-8").links:
        metadata = link.get_str_attrib("data-core-metadata") or link.get_str_attrib("data-dist-info-metadata")
        yanked = link.get_str_attrib("data-yanked")
        found.append(
            {
                # On torch_stable.html the text is a path, so the name is taken from the address.
                "filename": urls.filename(link.url),
                "url": link.url,
                "requires-python": link.get_str_attrib("data-requires-python"),
                "core-metadata": metadata if metadata != "false" else None,
                "yanked": yanked or yanked is not None,
                "upload-time": link.get_str_attrib("data-upload-time"),
            }
        )
    return found


def _from_folder(folder: Path) -> list[dict[str, Any]]:
    files = (path for path in sorted(folder.iterdir()) if path.is_file())
    return [{"filename": urls.filename(path.name), "url": path.absolute().as_uri()} for path in files]


def read_page(session: Session, url: str) -> list[Entry]:
    """The files that a page or folder lists. Raises AbsentError if there is no such page."""
    if url.startswith("file:"):
        path = urls.local_path(url)
        path = path / "index.html" if (path / "index.html").is_file() else path
        if not path.exists():
            raise failures.AbsentError(f"{path} does not exist", hint="check the path")
        page = _Page(url, path.absolute().as_uri(), session.mirrors)
        return [Entry(each, page) for each in (_from_folder(path) if path.is_dir() else _from_html(path.read_bytes()))]
    body, response = session.read(url, limits.INDEX_PAGE_BYTES, {"Accept": ACCEPT_JSON_PREFERRED})
    page = _Page(url, response.url, session.mirrors)
    try:
        if "json" in response.headers.get("Content-Type", ""):
            return [Entry(each, page) for each in json.loads(body)["files"] if isinstance(each["filename"], str)]
        entries = [Entry(each, page) for each in _from_html(body)]
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise NetworkError(
            f"{urls.host(url)} sent a page that is not a package index",
            f"{session.redact(url)}: {error!r}",
            hint="an index URL usually ends in /simple",
        ) from None
    has_files = any(entry.filename.endswith((".whl", ".tar.gz", ".zip")) for entry in entries)
    if not has_files and re.search(rb"(?i)<form|<script|password|\b(log|sign).?(in|on)\b|denied|blocked", body):
        raise failures.login_page(url)
    return entries
