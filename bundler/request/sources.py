"""Where packages come from, by the flags, the requirement files and this host's settings, in that order."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from datetime import datetime, time, timezone
from urllib.parse import urlsplit

from bundler.catalog import backends
from bundler.catalog.packages import packages
from bundler.errors import UsageError
from bundler.net import urls
from bundler.net.index import PYPI
from bundler.net.session import Network, Session
from bundler.request import settings
from bundler.request.inputs import Inputs
from bundler.request.model import Request
from bundler.request.services import Notes
from bundler.request.want import COMMAND_LINE

_TORCH_PAGES = ("/torch_stable.html", "/torch_nightly.html", "/torch_test.html")


@dataclass
class Sources:
    indexes: list[str] = field(default_factory=list)  # in the order that they are asked
    find_links: list[str] = field(default_factory=list)
    torch_index: str | None = None  # one that the user named
    torch_pages: list[str] = field(default_factory=list)  # such as torch_stable.html
    backend_hints: list[tuple[str, str]] = field(default_factory=list)  # each with the place that implies it
    best_match: bool = False  # pool the files of all the indexes, instead of taking the first that has the name
    channel: str = "release"
    cutoff: datetime | None = None  # files published after it are ignored


def network_for(request: Request, inputs: Inputs) -> Network:
    pip_cert, pip_proxy = settings.pip_setting("cert"), settings.pip_setting("proxy")
    pip_client_cert = settings.pip_setting("client-cert")
    return Network(
        mirrors=tuple(request.mirror),
        cert=request.cert or (urls.local_path(pip_cert[0]) if pip_cert else None),
        client_cert=request.client_cert or (urls.local_path(pip_client_cert[0]) if pip_client_cert else None),
        strict_x509=not request.no_strict_x509,
        proxy=pip_proxy[0] if pip_proxy else None,
        timeout=request.timeout,
        retries=request.retries,
        secrets=inputs.secrets,
    )


def sources_for(request: Request, inputs: Inputs, usual_channel: str, session: Session, notes: Notes) -> Sources:
    """The *session* is given the logins that the addresses hold."""
    sorter = _AddressSorter(session, notes)
    sources = sorter.sources
    sources.cutoff = _cutoff(request.exclude_newer)
    sorter.take_torch_index(request)
    main = sorter.general([request.index_url] if request.index_url else [], inputs.index_urls[::-1])[:1]
    extras = sorter.general(list(request.extra_index_url), inputs.extra_index_urls)
    sources.find_links = sorter.general(list(request.find_links), inputs.find_links)
    sources.channel = request.channel or sorter.implied_channel or usual_channel
    if request.no_index or inputs.no_index:
        return sources
    if not (main or extras):
        extras = sorter.configured("extra-index-url", "UV_EXTRA_INDEX_URL")
    main = main or sorter.configured("index-url", "UV_DEFAULT_INDEX", "UV_INDEX_URL")[:1] or [PYPI]
    # An extra index is usually the private one. PyPI itself always comes last, wherever it was named.
    ordered = dict.fromkeys(url.rstrip("/") for url in [*extras, *main])
    sources.indexes = sorted(ordered, key=lambda url: url == PYPI)
    return sources


def instant(words: str) -> datetime:
    return datetime.fromisoformat(words.strip().upper().replace("Z", "+00:00"))


def _cutoff(words: str | None) -> datetime | None:
    if not words:
        return None
    try:
        moment = instant(words)
    except ValueError as error:
        raise UsageError(f"{words!r} is not a date", hint="write it like 2024-06-30 or 2024-06-30T12:00:00Z") from error
    if ":" not in words:
        moment = datetime.combine(moment.date(), time.max)  # the whole of that day counts
    return moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)


def _is_official(url: str) -> bool:
    return urls.host(url) == urls.host(packages().torch_index)


def _is_torch_page(url: str) -> bool:
    return urlsplit(url).path.endswith(_TORCH_PAGES)


def _is_for_torch(url: str) -> bool:
    backend, _ = backends.in_url(url)
    return _is_official(url) or _is_torch_page(url) or bool(backend and "/whl/" in url)


class _AddressSorter:
    """Sets addresses on the PyTorch index aside: its copies of other packages are stale, so it is no general index."""

    def __init__(self, session: Session, notes: Notes) -> None:
        self._session, self._notes = session, notes
        self.sources = Sources()
        self.implied_channel: str | None = None

    def take_torch_index(self, request: Request) -> None:
        url = request.torch_index_url or settings.variable("PIP_TORCH_INDEX_URL")
        if not url:
            return
        backend, channel = backends.in_url(url)
        origin = "--torch-index-url"
        if not request.torch_index_url:
            asked = {backends.parse(word) for words in request.backend for word in words.split(",")}
            if request.source == "pypi" or (backend and asked - {backend, "auto"}):
                return  # the command line overrules the variable
            origin = "PIP_TORCH_INDEX_URL"
            self._notes.tell("index", f"the PyTorch index is {url}, from {origin}")
        self.sources.torch_index = self._address(url).rstrip("/")
        self.implied_channel = channel
        if backend:
            self.sources.backend_hints.append((backend, origin))

    def general(self, from_flags: list[str], from_files: list[tuple[str, str]]) -> list[str]:
        general_urls = []
        for location, origin in [*((url, COMMAND_LINE) for url in from_flags), *from_files]:
            url = self._address(location)
            if _is_for_torch(url):
                self._set_aside(url, origin)
            else:
                general_urls.append(url)
        return general_urls

    def configured(self, key: str, *variables: str) -> list[str]:
        setting = settings.pip_setting(key, *variables)
        if not setting:
            return []
        value, origin = setting
        general_urls = []
        for word in value.split():
            location = re.sub(r"^[\w-]+=", "", word)  # uv allows NAME=URL
            if key == "extra-index-url" and not urls.is_remote(location):
                # A folder on this host must not shape the plan, unless it is named for this very fetch.
                self._notes.listener.detail(f"left out the local extra index {location}")
                continue
            url = self._address(location)
            if not _is_for_torch(url):
                general_urls.append(url)
                shown = location if urls.is_remote(location) else "folder"
                self._notes.tell("index", f"using the index {shown} from {origin}")
        return general_urls

    def _set_aside(self, url: str, origin: str) -> None:
        backend, channel = backends.in_url(url)
        self.implied_channel = self.implied_channel or channel
        if backend:
            self.sources.backend_hints.append((backend, origin))
        if _is_torch_page(url):
            self.sources.torch_pages.append(url)
        elif not (_is_official(url) or self.sources.torch_index):
            self.sources.torch_index = url.rstrip("/").removesuffix("/torch")

    def _address(self, location: str) -> str:
        if urls.is_remote(location):
            return self._session.admit_named(location)
        path = urls.local_path(location)
        if not path.exists():
            shown = location.rpartition("@")[2]
            raise UsageError(f"{shown} is neither a URL nor a path that exists", hint="begin a URL with https://")
        return path.absolute().as_uri()
