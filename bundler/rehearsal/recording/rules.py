"""Decides which of a job's requests may leave this host, and which of them get a login. It is pure."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from bundler.catalog.jobs import job_catalog
from bundler.errors import NetworkError
from bundler.net import urls
from bundler.request.model import Request

_URL = re.compile(r"https?://[^\s'\"=,]+", re.IGNORECASE)
_INTERNAL_NAME = re.compile(r"[^.]*|.*\.(localhost|local|localdomain|internal|lan|home\.arpa)")
_NUMERIC_NAME = re.compile(r"(.*\.)?([0-9]+|0x[0-9a-f]*)")  # an odd spelling of an address, such as 127.1

Host = tuple[str, int | None]  # a name, and a port unless that is the usual one


def host_of(url: str) -> Host:
    origin = urls.origin(url)
    return origin.hostname.rstrip("."), None if origin.port == urls.DEFAULT_PORTS[origin.scheme] else origin.port


def hosts_in(texts: Iterable[str | None]) -> frozenset[Host]:
    found = _URL.findall(" ".join(filter(None, texts)))
    return frozenset(host_of(url) for url in found if urls.is_web_address(url))


def is_chatter(url: str) -> bool:
    """Whether it is telemetry or a check for a newer release, which a job does as well without."""
    parts = urlsplit(url)
    return any(fnmatchcase(f"{parts.hostname}{parts.path}", pattern) for pattern in job_catalog().not_sent)


def is_public(address: str) -> bool:
    parsed = ipaddress.ip_address(address.partition("%")[0])
    parsed = getattr(parsed, "ipv4_mapped", None) or getattr(parsed, "sixtofour", None) or parsed
    return parsed.is_global and not parsed.is_multicast


@dataclass(frozen=True)
class AddressRules:
    named: frozenset[Host]  # those that the user wrote in the request
    mirrors: frozenset[Host]

    @classmethod
    def of(cls, request: Request) -> AddressRules:
        indexes = [request.index_url, *request.extra_index_url, *request.find_links]
        of_job = [*request.add, *request.checkpoint, *request.env, request.rehearse_command]
        mirrors = hosts_in(rule.partition("=")[2] for rule in request.mirror)
        return cls(hosts_in([*indexes, *of_job]) | mirrors, mirrors)

    def require_allowed(self, url: str, look_up: Callable[[str], list[str]]) -> None:
        """Raise if *url*, as it is after any mirror, leads inside this host or its network, and was not named.

        *look_up* gives the addresses of a name. Behind a proxy there may be none, and the name alone must tell.
        """
        name, _ = host_of(url)
        if host_of(url) in self.named:
            return
        try:
            is_inside = not is_public(name)
        except ValueError:
            is_odd = _INTERNAL_NAME.fullmatch(name) or _NUMERIC_NAME.fullmatch(name)
            is_inside = bool(is_odd) or not all(map(is_public, look_up(name)))
        if is_inside:
            origin = f"{urlsplit(url).scheme}://{urls.host(url)}"
            raise NetworkError(
                f"{urls.host(url)} is a local or private address, which a job may reach only if you name it",
                hint=f"if what it gives may travel, add `--mirror {origin}={origin}`",
            )
