"""The user's network settings, the choice of a proxy for a URL, and a pool of connections for each proxy."""

from __future__ import annotations

import ipaddress
import threading
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

import urllib3

from bundler.errors import UsageError
from bundler.net import connections, logins, tls, urls

_HOSTS_KEPT = 32
_CONNECTIONS_KEPT = 48  # for each host: as many as a resolve has in flight
_PROXY_HINT = "write it as http://USER:PASSWORD@HOST:PORT, and percent-encode any / # or ? in the password"


@dataclass(frozen=True)
class Network:
    mirrors: tuple[str, ...] = ()
    cert: Path | None = None
    strict_x509: bool = True
    proxy: str | None = None  # used when the proxy variables name none
    timeout: float = 30
    retries: int = 5
    secrets: Mapping[str, str] = field(default_factory=dict)  # each with the ${VARIABLE} that gave it
    client_cert: Path | None = None


def _in_listed_network(hostname: str, no_proxy: str) -> bool:
    """NO_PROXY often lists networks such as 10.0.0.0/8, which Python's own test does not understand."""
    for entry in no_proxy.split(","):
        with suppress(ValueError):
            if ipaddress.ip_address(hostname) in ipaddress.ip_network(entry.strip(), strict=False):
                return True
    return False


def _is_socks(proxy: str | None) -> bool:
    scheme = (proxy or "").partition("://")[0]
    return scheme.lower() in ("socks4", "socks4a", "socks5", "socks5h")


def _choose_proxy(url: str, fallback: str | None) -> str | None:
    origin, configured = urls.origin(url), urllib.request.getproxies()
    proxy = configured.get(origin.scheme) or configured.get("all") or fallback
    if not proxy or urllib.request.proxy_bypass(urls.host(url)):
        return None
    if _in_listed_network(origin.hostname, configured.get("no", "")):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


class ConnectionPools:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._tls_context = tls.context(network.cert, network.client_cert, network.strict_x509)
        self._has_system_store = False
        self._proxies: dict[urls.Origin, str | None] = {}
        self._pools: dict[str | None, urllib3.PoolManager] = {}
        self._address_cache = connections.AddressCache()
        self._lock = threading.Lock()

    def proxy_for(self, url: str) -> str | None:
        origin = urls.origin(url)
        if origin not in self._proxies:
            self._proxies[origin] = _choose_proxy(url, self._network.proxy)
        return self._proxies[origin]

    def addresses_of(self, host: str) -> list[str]:
        """The very ones that a connection would try, or none if the name is unknown here."""
        try:
            return self._address_cache.addresses_of(host)
        except OSError:
            return []

    def pools_for(self, url: str, proxy: str | None) -> urllib3.PoolManager:
        needs_tls = url.lower().startswith("https:") or (proxy or "").lower().startswith("https:")
        with self._lock:
            if needs_tls and not self._has_system_store:
                tls.add_system_store(self._tls_context, self._network.cert)
                self._has_system_store = True
            if proxy not in self._pools:
                self._pools[proxy] = self._open(proxy)
                # A SOCKS proxy may be the only one that can look the host up.
                connections.extend(self._pools[proxy], None if _is_socks(proxy) else self._address_cache)
            return self._pools[proxy]

    def close(self) -> None:
        with self._lock:
            for pools in self._pools.values():
                pools.clear()

    def _open(self, proxy: str | None) -> urllib3.PoolManager:
        size, tls_context = _CONNECTIONS_KEPT, self._tls_context
        if proxy is None:
            return urllib3.PoolManager(_HOSTS_KEPT, maxsize=size, ssl_context=tls_context)
        address = proxy.partition("://")[2]
        is_socks = _is_socks(proxy)
        if not urls.is_web_address(f"http://{address}" if is_socks else proxy):
            raise UsageError(f"the proxy {proxy.rpartition('@')[2]!r} is not a valid URL", hint=_PROXY_HINT)
        if is_socks:
            if not find_spec("socks"):
                raise UsageError("a SOCKS proxy needs the PySocks package", hint="install it beside torch-bundler")
            from urllib3.contrib.socks import SOCKSProxyManager

            return SOCKSProxyManager(proxy, num_pools=_HOSTS_KEPT, maxsize=size, ssl_context=tls_context)
        login = logins.basic_from(proxy)
        return urllib3.ProxyManager(
            urls.redact(proxy),
            _HOSTS_KEPT,
            proxy_headers={"Proxy-Authorization": login} if login else {},
            proxy_ssl_context=tls_context,
            maxsize=size,
            ssl_context=tls_context,
        )
