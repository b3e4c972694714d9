"""Connections that give up on a trickle.

A socket's timeout starts again with every byte, so one byte a second would hold a fetch for ever. The rule lies under
http.client, where it covers headers and a proxy's answer as well as bodies.
"""

from __future__ import annotations

import http.client
import io
import socket
import time
from typing import Any

import urllib3

LEAST_BYTES = 4096  # in each span of the timeout that is spent waiting for them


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


class PacedConnection(urllib3.connection.HTTPConnection):
    response_class = _PacedResponse
