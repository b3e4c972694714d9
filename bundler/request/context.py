"""What every resolver works with: the request, its inputs, the network, and the notes so far."""

from __future__ import annotations

import re
import threading
from dataclasses import dataclass, field, replace
from datetime import datetime, time, timezone
from urllib.parse import urlsplit

from bundler.catalog import backends
from bundler.catalog.packages import packages
from bundler.errors import UsageError
from bundler.events import Listener, Note
from bundler.format.manifest import AnyManifest, Environment, Manifest, Package
from bundler.net import urls
from bundler.net.at_hand import AtHand
from bundler.net.cache import Cache
from bundler.net.client import Client
from bundler.net.index import PYPI
from bundler.net.link import Link
from bundler.net.session import Network
from bundler.request import settings
from bundler.request.inputs import Inputs
from bundler.request.model import Request
from bundler.request.want import COMMAND_LINE
from bundler.target.model import Target


@dataclass(frozen=True)
class Resolved:
    """An environment whose packages have yet to be given their paths in the bundle."""

    environment: Environment
    parts: list[tuple[Package, Link]]


@dataclass
class Sources:
    indexes: list[str] = field(default_factory=list)  # in the order that they are asked
    find_links: list[str] = field(default_factory=list)
    torch_index: str | None = None  # one that the user named
    torch_pages: list[str] = field(default_factory=list)  # such as torch_stable.html
    backend_hints: list[tuple[str, str]] = field(default_factory=list)  # each with the place that implies it
    channel: str | None = None


def instant(words: str) -> datetime:
    return datetime.fromisoformat(words.strip().upper().replace("Z", "+00:00"))


class Context:
    def __init__(
        self, request: Request, inputs: Inputs, base: Manifest | None, listener: Listener, dry_run: bool
    ) -> None:
        self.request, self.inputs, self.base, self.listener, self.dry_run = request, inputs, base, listener, dry_run
        self.notes: list[Note] = []
        self._noting = threading.Lock()
        cert, proxy = settings.pip_setting("cert"), settings.pip_setting("proxy")
        network = Network(
            tuple(request.mirror),
            request.cert or (urls.local_path(cert[0]) if cert else None),
            not request.no_strict_x509,
            proxy[0] if proxy else None,
            request.timeout,
            request.retries,
            inputs.secrets,
        )
        self.client = Client(network, Cache(request.cache_dir), listener)
        self.cutoff = self._cutoff()
        self.sources = self._sources()
        folders = [urls.local_path(url) for url in self.sources.find_links if url.startswith("file:")]
        self.at_hand = AtHand(folders, lambda words: self.warn("find-links", words))
        for remark in inputs.remarks:
            self.note("requirements", remark)

    @property
    def channel(self) -> str:
        return (
            self.request.channel
            or self.sources.channel
            or (self.base.environments[0].channel if self.base else "release")
        )

    def note(self, subject: str, text: str, *, warning: bool = False) -> None:
        note = Note(subject, self.client.session.redact(text), warning)
        with self._noting:
            if note not in self.notes:
                self.notes.append(note)
                self.listener.note(note)

    def warn(self, subject: str, text: str) -> None:
        self.note(subject, text, warning=True)

    def base_environment(self, backend: str, target: Target) -> Environment | None:
        wanted = (backend, target.platform, target.python_series)
        environments = self.base.environments if self.base else ()
        return next(
            (
                each
                for each in environments
                if (each.backend, each.target.platform, each.target.python_series) == wanted
            ),
            None,
        )

    def link_to(self, manifest: AnyManifest, path: str) -> Link:
        """A file of an earlier bundle."""
        file = manifest.by_path[path]
        url = file.url and self.inputs.expand(file.url)
        return Link(file.name, url, file.sha256, file.size, hash_origin=file.hash_origin, built_from=file.built_from)

    def _cutoff(self) -> datetime | None:
        words = self.request.exclude_newer
        if not words:
            return None
        try:
            moment = instant(words)
        except ValueError:
            raise UsageError(
                f"{words!r} is not a date", hint="write it like 2024-06-30 or 2024-06-30T12:00:00Z"
            ) from None
        if ":" not in words:
            moment = datetime.combine(moment.date(), time.max)  # the whole of that day counts
        return moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)

    def _address(self, location: str) -> str:
        if not urls.is_remote(location):
            path = urls.local_path(location)
            if not path.exists():
                raise UsageError(
                    f"{location.rpartition('@')[2]} is neither a URL nor a path that exists",
                    hint="begin a URL with https://",
                )
            return path.absolute().as_uri()
        return self.client.session.admit(location)

    def _is_for_torch(self, url: str, origin: str, sources: Sources) -> bool:
        """Take note of an address on the PyTorch index, which is never used as a general one."""
        backend, channel = backends.in_url(url)
        official = urls.host(url) == urls.host(packages().torch_index)
        page = urlsplit(url).path.endswith(("/torch_stable.html", "/torch_nightly.html", "/torch_test.html"))
        if not (official or page or (backend and "/whl/" in url)):
            return False
        sources.backend_hints += [(backend, origin)] if backend else []
        sources.channel = sources.channel or channel
        if page:
            sources.torch_pages.append(url)
        elif not official:
            sources.torch_index = sources.torch_index or url.rstrip("/").removesuffix("/torch")
        return True

    def _sources(self) -> Sources:
        request, inputs, sources = self.request, self.inputs, Sources()
        if named := request.torch_index_url or settings.variable("PIP_TORCH_INDEX_URL"):
            origin = "--torch-index-url" if request.torch_index_url else "PIP_TORCH_INDEX_URL"
            backend, sources.channel = backends.in_url(named)
            asked = {backends.parse(word) for words in request.backend for word in words.split(",")}
            if request.torch_index_url or not (request.source == "pypi" or (backend and asked - {backend, "auto"})):
                sources.torch_index = self._address(named).rstrip("/")
                sources.backend_hints += [(backend, origin)] if backend else []
                if not request.torch_index_url:
                    self.note("index", f"the PyTorch index is {named}, from PIP_TORCH_INDEX_URL")
            else:
                sources.channel = None

        def general(flags: list[str], from_files: list[tuple[str, str]]) -> list[str]:
            named = [
                (self._address(url), origin) for url, origin in [*((url, COMMAND_LINE) for url in flags), *from_files]
            ]
            return [url for url, origin in named if not self._is_for_torch(url, origin, sources)]

        main = general([request.index_url] if request.index_url else [], inputs.index_urls[::-1])[:1]
        extras = general(list(request.extra_index_url), inputs.extra_index_urls)
        sources.find_links = general(list(request.find_links), inputs.find_links)
        if request.no_index or inputs.no_index:
            return sources
        if not (main or extras):
            extras = self._configured("extra-index-url", "UV_EXTRA_INDEX_URL")
        main = main or self._configured("index-url", "UV_DEFAULT_INDEX", "UV_INDEX_URL")[:1] or [PYPI]
        # An extra index is usually the private one. PyPI itself always comes last, wherever it was named.
        ordered = dict.fromkeys(url.rstrip("/") for url in [*extras, *main])
        sources.indexes = sorted(ordered, key=lambda url: url == PYPI)
        return sources

    def _configured(self, key: str, *variables: str) -> list[str]:
        setting = settings.pip_setting(key, *variables)
        found = []
        for url in setting[0].split() if setting else ():
            url = url.partition("=")[2] if re.match(r"[\w-]+=", url) else url  # uv allows NAME=URL
            if key == "extra-index-url" and not urls.is_remote(url):
                # A folder on this host must not shape the plan, unless it is named for this very fetch.
                self.listener.detail(f"left out the local extra index {url}")
            elif not self._is_for_torch(self._address(url), "", Sources()):
                found.append(self._address(url))
                self.note(
                    "index", f"using the index {url if urls.is_remote(url) else 'folder'} from {setting and setting[1]}"
                )
        return found

    def found(self, link: Link) -> Link:
        """*link*, pointing at a local copy if there is one, and without credentials in its URL."""
        return self.at_hand.match(replace(link, url=self.client.session.admit(link.url)) if link.url else link)
