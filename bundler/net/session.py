"""The one HTTP session, so that proxy, CA, mirrors and credentials are set once."""

from __future__ import annotations

import netrc
import os
import posixpath
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote, urlsplit, urlunsplit

import requests
import urllib3

from bundler import __version__
from bundler.errors import NetworkError
from bundler.events import SILENT, Listener
from bundler.net import failures, tls, urls
from bundler.net.failures import TransientError, UnreachableError
from bundler.system import text
from bundler.system.threads import Stop

T = TypeVar("T")

CONNECTIONS = 12
FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 300
_REDIRECTS = 10


@dataclass(frozen=True)
class Network:
    mirrors: tuple[str, ...] = ()
    cert: Path | None = None
    strict_x509: bool = True
    proxy: str | None = None  # used when the proxy variables name none
    timeout: float = 30
    retries: int = 5
    secrets: Mapping[str, str] = field(default_factory=dict)


def _netrc_logins() -> dict[str, tuple[str, str]]:
    """By host. The `default` entry is left out: it would go to any host that a page links to."""
    named = os.environ.get("NETRC")
    for path in [Path(named)] if named else [Path.home() / ".netrc", Path.home() / "_netrc"]:
        with suppress(OSError, netrc.NetrcParseError, UnicodeError):
            hosts = netrc.netrc(path).hosts
            return {name: (login, password or "") for name, (login, _, password) in hosts.items() if name != "default"}
    return {}


def _shared_folders(first: str, second: str) -> int:
    return len(posixpath.commonpath([f"/{urlsplit(first).path}", f"/{urlsplit(second).path}"]))


def _origin(url: str) -> str:
    return f"{urlsplit(url).scheme}://{urls.host(url)}/".lower()


class Session:
    def __init__(self, network: Network, listener: Listener = SILENT) -> None:
        self.network, self.listener = network, listener
        self.mirrors = urls.Mirrors(network.mirrors)
        self.stop = Stop()
        self.hosts: set[str] = set()
        self._adapter = tls.Adapter(tls.context(network.cert, network.strict_x509), 2 * CONNECTIONS)
        self._netrc = _netrc_logins()
        self._logins: dict[str, tuple[str, str]] = {}
        self._proxies: dict[str, dict[str, str]] = {}
        self._unreachable: dict[str, UnreachableError] = {}
        self._lock = threading.Lock()
        for _, mirror in self.mirrors.pairs:
            self.admit(mirror)

    def close(self) -> None:
        self.stop.set()
        self._adapter.close()

    def redact(self, words: str) -> str:
        return urls.redact(words, self.network.secrets)

    def admit(self, url: str) -> str:
        """Remember the credentials in *url* for its host alone, and return it without them."""
        parts = urlsplit(urls.check_url(url))
        if parts.username is None:
            return url
        bare = urlunsplit(parts._replace(netloc=urls.host(url)))
        with self._lock:
            self._logins = {**self._logins, bare: (unquote(parts.username), unquote(parts.password or ""))}
        return bare

    def login(self, url: str) -> tuple[str, str] | None:
        """Two repositories on one server may have two logins, so the longest common path decides."""
        known = [bare for bare in self._logins if _origin(bare) == _origin(url)]
        if known:
            return self._logins[max(known, key=lambda bare: _shared_folders(bare, url))]
        return self._netrc.get(urlsplit(url).hostname or "")

    def _proxies_for(self, url: str) -> dict[str, str]:
        origin = _origin(url)
        if origin not in self._proxies:
            proxy = requests.utils.select_proxy(url, requests.utils.get_environ_proxies(url))
            if not (proxy or requests.utils.should_bypass_proxies(url, None)):
                proxy = self.network.proxy
            self._proxies[origin] = {"all": proxy if "://" in proxy else f"http://{proxy}"} if proxy else {}
        return self._proxies[origin]

    def _challenge(self, url: str, proxy: str) -> str:
        """Python drops the headers of a refused CONNECT, so ask the proxy in the clear which logins it takes."""
        with suppress(requests.RequestException):
            request = requests.Request("HEAD", f"http://{urls.host(url)}/").prepare()
            with self._adapter.send(request, timeout=self.network.timeout, proxies={"all": proxy}) as response:
                return response.headers.get("Proxy-Authenticate", "")
        return ""

    def _send(self, url: str, headers: Mapping[str, str]) -> requests.Response:
        self.stop.check()
        host, parts = urls.host(url), urlsplit(url)
        self.hosts.add(host)
        if host in self._unreachable:
            raise self._unreachable[host]
        # S3 reads a + in a path as a space. PyTorch's CDN refuses Python's default User-Agent.
        wire = urlunsplit(parts._replace(path=parts.path.replace("+", "%2B"), fragment=""))
        ours = {"User-Agent": f"torch-bundler/{__version__}", "Accept-Encoding": "identity", "Accept": "*/*"}
        proxies = self._proxies_for(url)
        try:
            login = self.login(url)
            auth = (login[0].encode(), login[1].encode()) if login else None
            request = requests.Request("GET", wire, {**ours, **headers}, auth=auth).prepare()
            response = self._adapter.send(request, stream=True, timeout=self.network.timeout, proxies=proxies)
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            proxy = proxies.get("all")
            challenge = self._challenge(url, proxy) if proxy and "failed: 407" in str(error) else ""
            raise failures.from_exception(url, error, proxy, challenge) from None
        self.listener.detail(f"{response.status_code} {self.redact(url)} {headers.get('Range', '')}".rstrip())
        return response

    @contextmanager
    def get(self, url: str, headers: Mapping[str, str] | None = None) -> Iterator[requests.Response]:
        """One try, streaming. Redirects are followed here, so that each hop gets its own mirror, proxy and login."""
        for _ in range(_REDIRECTS):
            actual = self.admit(self.mirrors.apply(self.admit(url)))
            with self._send(actual, headers or {}) as response:
                if response.is_redirect:
                    url = self.mirrors.follow(response.headers["Location"], url, actual)
                    if not urls.is_remote(url):
                        raise NetworkError(f"{urls.host(actual)} redirects to something that is not a web address")
                    continue
                if response.status_code not in (200, 206, 416):
                    raise failures.from_status(actual, response)
                try:
                    yield response
                except urllib3.exceptions.HTTPError as error:
                    stalled = isinstance(error, urllib3.exceptions.ReadTimeoutError)
                    raise TransientError(
                        f"{urls.filename(url)} was cut short and is incomplete",
                        f"{urls.host(actual)} {'stalled' if stalled else 'closed the connection early'}",
                        hint="run the same command again; it resumes",
                    ) from None
                return
        raise NetworkError(f"{urls.host(url)} redirects in a loop", self.redact(url), hint="check the URL and --mirror")

    def retrying(self, url: str, attempt: Callable[[], T], progress: Callable[[], int] = int) -> T:
        """Repeat *attempt* with back-off. Tries are counted afresh whenever *progress* reaches a new high."""
        furthest, failed = progress(), 0
        while True:
            try:
                return attempt()
            except TransientError as error:
                failed = 0 if progress() > furthest else failed + 1
                furthest = max(furthest, progress())
                unreachable = isinstance(error, UnreachableError)
                # A firewall does not relent, and every try at one can cost a whole timeout.
                if error in self._unreachable.values() or failed > min(self.network.retries, 2 if unreachable else 99):
                    if isinstance(error, UnreachableError):
                        self._unreachable.setdefault(error.host, error)
                    raise
                pause = FIRST_PAUSE * 2**failed if error.retry_after is None else error.retry_after
                self.listener.detail(self.redact(f"trying {url} again in {pause:.1f} s: {error.what}"))
                self.stop.wait(min(pause, _LONGEST_PAUSE))
                self.stop.check()

    def read(self, url: str, limit: int, headers: Mapping[str, str] | None = None) -> tuple[bytes, requests.Response]:
        """A whole small document."""

        def attempt() -> tuple[bytes, requests.Response]:
            with self.get(url, {"Accept-Encoding": "gzip", **(headers or {})}) as response:
                body = bytearray()
                for chunk in response.raw.stream(2**18, decode_content=True):
                    body += chunk
                    if len(body) > limit:
                        raise NetworkError(
                            f"{self.redact(url)} is larger than {text.size(limit)}", hint="check the URL"
                        )
                return bytes(body), response

        return self.retrying(url, attempt)

    def head(self, url: str, headers: Mapping[str, str] | None = None) -> tuple[int | None, str | None]:
        """The size and validator of a file. It asks for one byte, since signed URLs and proxies often refuse HEAD."""

        def attempt() -> tuple[int | None, str | None]:
            with self.get(url, {"Range": "bytes=0-0", **(headers or {})}) as response:
                if response.status_code == 206:
                    response.raw.read(1)
                return total_size(response), validator(response)

        return self.retrying(url, attempt)


def total_size(response: requests.Response) -> int | None:
    stated = response.headers.get("Content-Length" if response.status_code == 200 else "Content-Range", "")
    match = re.search(r"(?:^|/)([0-9]{1,18})$", stated)
    return int(match[1]) if match else None


def range_start(response: requests.Response) -> int | None:
    match = re.match(r"bytes ([0-9]{1,18})-", response.headers.get("Content-Range", ""))
    return int(match[1]) if match and response.status_code == 206 else None


def validator(response: requests.Response) -> str | None:
    """What changes when the file does."""
    tag = response.headers.get("ETag", "")
    return tag if tag and not tag.startswith("W/") else response.headers.get("Last-Modified")
