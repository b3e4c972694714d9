"""Looks a host up once for all the connections that open together.

A resolve opens dozens within a moment. A name server drops some of such a burst of queries, and the system waits
five seconds before it asks again.
"""

from __future__ import annotations

import socket
import threading
import time
from concurrent.futures import Future
from contextlib import suppress

import urllib3
from urllib3.exceptions import ConnectTimeoutError, NewConnectionError
from urllib3.util.connection import allowed_gai_family

# Short, since a CDN moves its hosts while a long download runs.
FRESH_SECONDS = 30.0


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

    def is_spent(self) -> bool:
        """A failure is shared with those who waited for it, and no one later."""
        if not self.addresses.done():
            return False
        return self.addresses.exception() is not None or time.monotonic() - self._began > FRESH_SECONDS


class AddressBook:
    def __init__(self) -> None:
        self._lookups: dict[str, _Lookup] = {}
        self._lock = threading.Lock()

    def addresses_of(self, host: str) -> list[str]:
        with self._lock:
            lookup = self._lookups.get(host)
            if lookup is None or lookup.is_spent():
                lookup = self._lookups[host] = _Lookup()
                # On a thread of its own, so that Ctrl-C in the first to ask cannot leave the others waiting.
                threading.Thread(target=lookup.run, args=(host,), daemon=True).start()
        return lookup.addresses.result()

    def connection_class(self) -> type:
        """For connections that take their address from here."""
        return type("Connection", (_Connection,), {"address_book": self})


class _Connection(urllib3.connection.HTTPConnection):
    address_book: AddressBook

    def _new_conn(self) -> socket.socket:
        try:
            *first_addresses, last_address = self.address_book.addresses_of(self._dns_host.strip("[]"))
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
