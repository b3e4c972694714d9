"""Downloads one URL for the job, under the rules, and keeps of its answer what clients act on."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from urllib.parse import urlsplit

from bundler.components.job_downloads import RecordedResponse
from bundler.components.responses import NO_BODY
from bundler.errors import NetworkError
from bundler.net import failures, urls
from bundler.net.client import Client
from bundler.net.download import Downloader
from bundler.net.failures import RefusedError
from bundler.net.link import Link
from bundler.net.response import Response
from bundler.net.session import Session
from bundler.rehearsal.recording.rules import AddressRules, host_of
from bundler.replay import addresses, hub
from bundler.system import disk

_KEPT_HEADERS = ("Content-Type", "Content-Encoding", "Content-Disposition", "Link", "X-Repo-Commit", "X-Error-Code")
_SMALL_BYTES = 4 * 2**20  # a larger body goes to the downloader, which resumes it and asks for ranges
_LONGEST_NAME = 100
_PAGE_NAME = re.compile(r"[^.]*|.*\.(php|aspx?|jsp|cgi|[0-9]+)")
# The hub's token opens the user's account too, so it goes only with a request for a repository's content.
_HUB_CONTENT = re.compile(r"/(resolve|raw|resolve-cache)/|/api/(models|datasets|spaces)/")


class Web:
    def __init__(self, client: Client, rules: AddressRules, hub_endpoint: Callable[[], str]) -> None:
        self._client = client
        self._rules = rules
        self._hub_endpoint = hub_endpoint

    def record(self, url: str) -> RecordedResponse:
        """*url* is normalised. A redirect is followed, and a file that is absent is an answer too."""
        is_on_hub = url.startswith(f"{hub.ENDPOINT}/")
        source = self._hub_endpoint() + url.removeprefix(hub.ENDPOINT) if is_on_hub else url
        session = self._session(is_on_hub)
        try:
            status, (headers, body) = 200, self._download(session, source)
        except RefusedError as error:
            # The hub answers 401 for a space that does not exist, and `evaluate` tries several.
            is_no_space = error.status == 401 and url.startswith(f"{hub.ENDPOINT}/spaces/")
            if error.status not in (204, 404, 410) and not is_no_space:
                raise
            status, headers, body = error.status, _kept(error.headers, ["X-Error-Code"]), NO_BODY
        key = addresses.key_of(url)
        if addresses.without_secrets(source) != source:
            body = replace(body, url=None)
        return RecordedResponse(addresses.name_of(url, key), key, status, tuple(headers.items()), body)

    def _session(self, is_on_hub: bool) -> Session:
        session, rules = self._client.session, self._rules
        hub_host = host_of(session.mirrors.apply(self._hub_endpoint())) if is_on_hub else None
        rules = replace(rules, named=rules.named | {hub_host}) if hub_host else rules

        def may_log_in(url: str) -> bool:
            if host_of(url) == hub_host:
                return bool(_HUB_CONTENT.search(urlsplit(url).path))
            # The token is filed under the hub's mirror, if it has one.
            return host_of(url) in rules.mirrors and not (session.authorization(url) or "").startswith("Bearer")

        def look_up(url: str, name: str) -> list[str]:
            found = session.addresses_of(name)
            if not (found or session.proxy_for(url)):
                raise NetworkError(f"cannot reach {name}", "this host finds no address for it", hint="check the URL")
            return found

        return session.restricted(lambda url: rules.require_allowed(url, partial(look_up, url)), may_log_in)

    def _download(self, session: Session, url: str) -> tuple[dict[str, str], Link]:
        response, content = session.retrying(url, lambda: _begin(session, url))
        headers = _kept({**response.first_headers, **response.headers}, ["X-Repo-Commit"])
        headers |= _kept(response.headers, _KEPT_HEADERS)
        link = Link(_filename(url, headers), url, size=response.total_size, hash_origin="first-download")
        cache = self._client.cache
        if content is None:
            disk.require_space((cache.folder, link.size or 0), hint="free some space, or give another --cache-dir")
            verified = Downloader(session, cache, restore=self._client.repacker.restore).verified(link)
            return headers, replace(link, sha256=verified.sha256, size=verified.size)
        failures.refuse_page(link.filename, url, content)
        link = replace(link, sha256=hashlib.sha256(content).hexdigest(), size=len(content))
        cache.keep_bytes(content, link.sha256 or "")
        return headers, link


def _begin(session: Session, url: str) -> tuple[Response, bytes | None]:
    """The answer, with its body if that is small."""
    with session.get(url) as response:
        if response.headers.get("Content-Type", "").startswith("text/event-stream"):
            raise NetworkError(f"{urls.host(url)} answers with a live stream", hint="have the job read a file instead")
        content = b""
        while max(len(content), response.total_size or 0) <= _SMALL_BYTES:
            if not (chunk := response.read(disk.CHUNK)):
                return response, content
            content += chunk
        return response, None


def _kept(headers: Mapping[str, str], names: tuple[str, ...] | list[str]) -> dict[str, str]:
    """A header that holds a signed URL is left out, and so is one that no reader of a manifest would take."""
    by_name = {name.lower(): value for name, value in headers.items()}
    values = {name: by_name[name.lower()] for name in names if name.lower() in by_name}
    plain = {name: value for name, value in values.items() if not re.search(r"[\x00-\x1f\x7f]", value)}
    return {name: value for name, value in plain.items() if urls.redact(value) == value}


def _filename(url: str, headers: Mapping[str, str]) -> str:
    """A web page is an answer like any other, unless the URL names a file of another sort. Then it is a proxy's."""
    name = urls.filename(url).replace("/", "_")[-_LONGEST_NAME:] or "index"
    return f"{name}.html" if "html" in headers.get("Content-Type", "") and _PAGE_NAME.fullmatch(name) else name
