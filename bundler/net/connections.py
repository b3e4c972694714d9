"""Two additions to urllib3's connections. It has no public hook for either, so pyproject.toml bounds its version.

Connections that open together share one DNS lookup. A resolve opens dozens within a moment, a name server drops some
of such a burst of queries, and the system waits five seconds before it asks again.

A connection gives up on a trickle. A socket's timeout starts again with every byte, so one byte a second would hold a
fetch for ever. The rule lies under http.client, where it covers headers and a proxy's answer as well as bodies.
"""

from __future__ import annotations

import http.client
import io
import socket
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import urllib3
from urllib3.exceptions import ConnectTimeoutError, NewConnectionError
from urllib3.util.connection import allowed_gai_family

# Short, since a CDN moves its hosts while a long download runs.
FRESH_SECONDS = 30.0
LEAST_BYTES = 4096  # in each span of the timeout that is spent waiting for them


def extend(pools: urllib3.PoolManager, address_cache: AddressCache | None) -> None:
    """Make every connection of *pools* give up on a trickle, and take its address from *address_cache* if given."""
    mixins = [_SharedLookupConnection] if address_cache else []
    attributes = {"response_class": _PacedResponse, "address_cache": address_cache}

    def extended(pool: Any) -> Any:
        connection = type(pool.ConnectionCls.__name__, (*mixins, pool.ConnectionCls), attributes)
        return type(pool.__name__, (pool,), {"ConnectionCls": connection})

    pools.pool_classes_by_scheme = {scheme: extended(pool) for scheme, pool in pools.pool_classes_by_scheme.items()}


class _Lookup:
    def __init__(self) -> None:
        self.addresses: Future[list[str]] = Future()
        self._began = time.monotonic()

    def run(self, host: str) -> None:
        try:
            found = socket.getaddrinfo(host, None, allowed_gai_family(), socket.SOCK_STREAM)
            # Unlike the first item of a socket address, this keeps the zone of an IPv6 one.
            numeric = [socket.getnameinfo(socket_address, socket.NI_NUMERICHOST)[0] for *_, socket_address in found]
            self.addresses.set_result(numeric)
        except Exception as error:
            self.addresses.set_exception(error)

    def is_stale(self) -> bool:
        """A failure is shared with those who waited for it, and no one later."""
        if not self.addresses.done():
            return False
        return self.addresses.exception() is not None or time.monotonic() - self._began > FRESH_SECONDS


class AddressCache:
    def __init__(self) -> None:
        self._lookups: dict[str, _Lookup] = {}
        self._lock = threading.Lock()

    def addresses_of(self, host: str) -> list[str]:
        with self._lock:
            lookup = self._lookups.get(host)
            if lookup is None or lookup.is_stale():
                lookup = self._lookups[host] = _Lookup()
                # On a thread of its own, so that Ctrl-C in the first to ask cannot leave the others waiting.
                threading.Thread(target=lookup.run, args=(host,), daemon=True).start()
        return lookup.addresses.result()


class _SharedLookupConnection(urllib3.connection.HTTPConnection):
    address_cache: AddressCache

    def _new_conn(self) -> socket.socket:
        try:
            *first_addresses, last_address = self.address_cache.addresses_of(self._dns_host.strip("[]"))
        except OSError as error:
            raise NewConnectionError(self, str(error)) from error
        for address in first_addresses:
            with suppress(ConnectTimeoutError, NewConnectionError):
                return self._connect_to(address)
        return self._connect_to(last_address)

    def _connect_to(self, address: str) -> socket.socket:
        """The name is put back, since the Host header and the check of the certificate read it too."""
        name, self._dns_host = self._dns_host, address
        try:
            return super()._new_conn()
        finally:
            self._dns_host = name


class TrickleError(TimeoutError):
    """The server is still sending, but too slowly ever to finish."""


class _PacedReader(io.RawIOBase):
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._timeout = connection.gettimeout() or float("inf")
        # A socket stays open for as long as a file made from it does, and http.client counts on that.
        self._keeps_open = connection.makefile("rb", buffering=0)
        self._waited, self._received = 0.0, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._waited > self._timeout:
            raise TrickleError(f"it sent {self._received} bytes in {self._waited:.0f} s")
        began = time.monotonic()
        count = self._connection.recv_into(buffer)
        self._waited += time.monotonic() - began
        self._received += count
        if self._received >= LEAST_BYTES:
            self._waited, self._received = 0.0, 0
        return count

    def close(self) -> None:
        self._keeps_open.close()
        super().close()


class _PacedResponse(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        unpaced, self.fp = self.fp, io.BufferedReader(_PacedReader(sock))
        unpaced.close()
