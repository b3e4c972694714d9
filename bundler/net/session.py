"""The HTTP session of a run. It applies mirrors, credentials and proxies, follows redirects, and retries."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TypeVar
from urllib.parse import urlsplit, urlunsplit

import urllib3
from urllib3.exceptions import HTTPError

from bundler import __version__
from bundler.errors import NetworkError
from bundler.events import SILENT, Listener, Note
from bundler.net import failures, urls, waiting
from bundler.net.failures import TransientError, UnreachableError
from bundler.net.logins import Logins
from bundler.net.proxies import ConnectionPools
from bundler.net.proxies import Network as Network
from bundler.net.rate_limits import RateLimits
from bundler.net.redaction import Redactor
from bundler.net.response import Response
from bundler.system import text
from bundler.system.threads import Stop

T = TypeVar("T")

CONNECTIONS = 12
FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 300
# A firewall does not relent, and every try at one can cost a whole timeout.
_RETRIES_WHEN_UNREACHABLE = 2
_MOST_REDIRECTS = 10
_REDIRECT = (301, 302, 303, 307, 308)
_DELIVERED = (200, 206, 416)
# What servers and proxies answer when they do not take Range, in place of ignoring it as they should.
_RANGE_REFUSED = (400, 405, 406, 501)
# PyTorch's CDN refuses Python's default User-Agent.
_HEADERS = {"User-Agent": f"torch-bundler/{__version__}", "Accept-Encoding": "identity", "Accept": "*/*"}


class Session:
    def __init__(self, network: Network, listener: Listener = SILENT) -> None:
        self.network, self.listener = network, listener
        self.mirrors = urls.Mirrors(network.mirrors)
        self.stop = Stop()
        self.hosts: set[str] = set()
        self.rate_limits = RateLimits()

        self._redactor = Redactor(network.secrets)
        self.redact = self._redactor.redact
        self.redact_error = self._redactor.redact_error
        self.restore = self._redactor.restore

        self._logins = Logins(lambda words: listener.note(Note("netrc", words, warning=True)))
        self.authorization: Callable[[str], str | None] = self._logins.authorization

        self._pools = ConnectionPools(network)
        self.proxy_for = self._pools.proxy_for
        self.addresses_of = self._pools.addresses_of
        self._require_allowed: Callable[[str], None] = lambda url: None

        self.announce = waiting.Announcer(lambda words: listener.step(self.redact(words))).announce
        self._unreachable: dict[str, UnreachableError] = {}
        self._refusing_range: set[urls.Origin] = set()
        for _, mirror in self.mirrors.pairs:
            self._redactor.hide_path_tokens(self.admit(mirror))

    def close(self) -> None:
        self.stop.set()
        self._pools.close()

    def restricted(self, require_allowed: Callable[[str], None], may_log_in: Callable[[str], bool]) -> Session:
        """This session, for URLs that the user did not choose. Both functions see every hop, after any mirror."""
        session = copy.copy(self)
        session._require_allowed = require_allowed
        session.authorization = lambda url: self.authorization(url) if may_log_in(url) else None
        return session

    def admit(self, url: str) -> str:
        """Check *url*, remember the login in it for its server alone, and return the URL without the login."""
        return self._logins.admit(urls.check_url(url))

    def admit_named(self, url: str) -> str:
        """As `admit`, for an address that the user wrote. Only there can a folder in the path be the user's token."""
        bare_url = self.admit(url)
        for stand_in in self._redactor.hide_path_tokens(bare_url) if urls.is_remote(url) else ():
            words = (
                f"the address on {urls.host(url)} seems to hold a token, so {stand_in} is recorded in its place; "
                "to use --locked or --base later, name that address again or set that variable"
            )
            self.listener.note(Note("token", words))
        return bare_url

    def add_token(self, url: str, token: str) -> None:
        """Send a bearer token to the server that answers for *url*, and to no other."""
        self._logins.add_token(self.mirrors.apply(url), token)
        self._redactor.hide_bearer_token(token)

    @contextmanager
    def get(self, url: str, headers: Mapping[str, str] | None = None) -> Iterator[Response]:
        """One try, streaming. A request for a range may be answered with the whole file."""
        response = self._follow_redirects(url, headers or {})
        try:
            if response.status not in _DELIVERED:
                raise failures.from_status(
                    response,
                    sent_login=self.authorization(response.url) is not None,
                    has_client_cert=self.network.client_cert is not None,
                )
            yield response
        except HTTPError as error:
            raise failures.cut_short(url, response.url, error) from error
        finally:
            response.close()

    def read(self, url: str, limit: int, headers: Mapping[str, str] | None = None) -> tuple[bytes, Response]:
        """A whole small document."""
        return self.retrying(url, lambda: self.read_once(url, limit, headers))

    def read_once(self, url: str, limit: int, headers: Mapping[str, str] | None = None) -> tuple[bytes, Response]:
        chunks, size = [], 0
        with self.get(url, {"Accept-Encoding": "gzip", **(headers or {})}) as response:
            for chunk in response.decoded():
                chunks.append(chunk)
                size += len(chunk)
                if size > limit:
                    raise NetworkError(f"{self.redact(url)} is larger than {text.size(limit)}", hint="check the URL")
        return b"".join(chunks), response

    def head(self, url: str, headers: Mapping[str, str] | None = None) -> tuple[int | None, str | None]:
        """The size and validator of a file. It asks for one byte, since signed URLs and proxies often refuse HEAD."""

        def attempt() -> tuple[int | None, str | None]:
            with self.get(url, {"Range": "bytes=0-0", **(headers or {})}) as response:
                if response.status == 206:
                    response.drain()
                return response.total_size, response.validator

        return self.retrying(url, attempt)

    def retrying(self, url: str, attempt: Callable[[], T], progress: Callable[[], int] = lambda: 0) -> T:
        """Repeat *attempt* with back-off. Tries are counted afresh whenever *progress* reaches a new high."""
        furthest, fruitless_tries = progress(), 0
        while True:
            began = time.monotonic()
            try:
                return attempt()
            except TransientError as error:
                fruitless_tries = 0 if progress() > furthest else fruitless_tries + 1
                furthest = max(furthest, progress())
                if self._gives_up(error, fruitless_tries):
                    raise
                self._pause(url, error, fruitless_tries, spent=time.monotonic() - began)

    def _gives_up(self, error: TransientError, fruitless_tries: int) -> bool:
        if not isinstance(error, UnreachableError):
            return fruitless_tries > self.network.retries
        if fruitless_tries > min(self.network.retries, _RETRIES_WHEN_UNREACHABLE):
            self._unreachable.setdefault(error.host, error)
        return error.host in self._unreachable

    def _pause(self, url: str, error: TransientError, fruitless_tries: int, spent: float) -> None:
        pause = error.retry_after
        if pause is None:
            pause = min(FIRST_PAUSE * 2**fruitless_tries, _LONGEST_PAUSE)
        if pause > _LONGEST_PAUSE:
            why = f"it asks for a wait of {waiting.duration(pause)}"
            raise NetworkError(error.what, *error.why, why, hint=error.hint) from error
        self.listener.detail(self.redact(f"trying {url} again in {pause:.1f} s: {error.what}"))
        if spent + pause >= waiting.NOTICEABLE:
            self.announce(urls.host(url), f"Trying again in {waiting.duration(pause)}: {error.what}")
        if error.retry_after is None:  # otherwise `_send` waits, as it does for every request to that server
            self.stop.wait(pause)
        self.stop.check()

    def _obey_rate_limit(self, host: str) -> None:
        pause = self.rate_limits.seconds_to_wait(host)
        if pause > _LONGEST_PAUSE:
            why = f"it asks for a wait of {waiting.duration(pause)}"
            raise NetworkError(f"{host} is limiting requests", why, hint="run the same command again later; it resumes")
        if pause >= waiting.NOTICEABLE:
            self.announce(host, f"Waiting {waiting.duration(pause)}, as {host} asks")
        if pause:
            self.stop.wait(pause)
        self.stop.check()

    def _follow_redirects(self, url: str, headers: Mapping[str, str]) -> Response:
        """Here and not in urllib3, so that each hop gets its own mirror, proxy and login."""
        first = None
        for _ in range(_MOST_REDIRECTS):
            response = self._request(self.admit(self.mirrors.apply(self.admit(url))), headers)
            first = first or response
            response.first_headers = first.headers
            if response.status not in _REDIRECT or "Location" not in response.headers:
                return response
            response.drain()
            response.close()
            url = self._destination(url, response)
        raise NetworkError(f"{urls.host(url)} redirects in a loop", self.redact(url), hint="check the URL and --mirror")

    def _destination(self, asked: str, redirect: Response) -> str:
        host = urls.host(redirect.url)
        # http.client reads headers as Latin-1, and servers write them in UTF-8.
        location = redirect.headers["Location"].encode("latin-1").decode(errors="replace")
        destination = ""
        with suppress(ValueError):
            destination = self.mirrors.follow(location, asked, redirect.url)
        if not urls.is_web_address(destination):
            raise NetworkError(
                f"{host} redirects to something that is not a web address",
                f"{self.redact(redirect.url)} leads to {self.redact(location)[:200]!r}",
                hint="tell whoever runs that server",
            )
        is_mirrored = self.mirrors.apply(destination) != destination
        is_downgrade = urls.origin(redirect.url).scheme == "https" and urls.origin(destination).scheme == "http"
        if is_downgrade and not is_mirrored:
            plain_host = urls.host(destination)
            raise NetworkError(
                f"{host} redirects from https to http, where anyone on the way could change the answer",
                f"{self.redact(redirect.url)} leads to {self.redact(destination)}",
                hint=f"if that server speaks TLS too, add --mirror http://{plain_host}=https://{plain_host}",
            )
        return destination

    def _request(self, url: str, headers: Mapping[str, str]) -> Response:
        """One hop, without Range if the server cannot take it."""
        origin = urls.origin(url)
        if origin not in self._refusing_range:
            response = self._send(url, headers)
            if "Range" not in headers or response.status not in _RANGE_REFUSED:
                return response
            response.close()
        response = self._send(url, {name: value for name, value in headers.items() if name != "Range"})
        if response.status == 200:
            self._refusing_range.add(origin)
        return response

    def _send(self, url: str, headers: Mapping[str, str]) -> Response:
        self._require_allowed(url)
        host, parts = urls.host(url), urlsplit(url)
        self._obey_rate_limit(host)
        self.hosts.add(host)
        if host in self._unreachable:
            raise self._unreachable[host]

        all_headers = {**_HEADERS, **headers}
        if authorization := self.authorization(url):
            all_headers["Authorization"] = authorization
        # S3 reads a + in a path as a space.
        wire_url = urlunsplit(parts._replace(path=parts.path.replace("+", "%2B"), fragment=""))
        proxy = self.proxy_for(url)
        try:
            answer = self._open("GET", wire_url, all_headers, proxy)
        except (HTTPError, ValueError) as error:
            if failures.refused_tunnel(error) == 407:
                raise failures.proxy_wants_login(url, self._challenge(url, proxy)) from error
            has_client_cert = self.network.client_cert is not None
            raise failures.unanswered(url, error, proxy, has_client_cert=has_client_cert) from error
        self.rate_limits.take_answer(host, answer.status, answer.headers)
        self.listener.detail(f"{answer.status} {self.redact(url)} {headers.get('Range', '')}".rstrip())
        return Response(url, answer)

    def _open(self, method: str, url: str, headers: Mapping[str, str], proxy: str | None) -> urllib3.BaseHTTPResponse:
        return self._pools.pools_for(url, proxy).urlopen(
            method,
            url,
            headers=headers,
            timeout=self.network.timeout,
            redirect=False,
            retries=False,
            preload_content=False,
        )

    def _challenge(self, url: str, proxy: str | None) -> str:
        """Python drops the headers of a refused CONNECT, so ask the proxy in the clear which logins it takes."""
        try:
            answer = self._open("HEAD", f"http://{urls.host(url)}/", _HEADERS, proxy)
        except HTTPError:
            return ""
        answer.close()
        return answer.headers.get("Proxy-Authenticate", "")
