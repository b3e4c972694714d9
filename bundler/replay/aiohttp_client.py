"""Patches aiohttp, which fsspec uses. Its connector is handed a transport that plays the store's reply."""

from __future__ import annotations

import asyncio
from functools import wraps
from typing import IO, Any

from .clients import CHUNK, ask


def patch(module: Any) -> None:
    real_connect = module.TCPConnector._create_connection

    @wraps(real_connect)
    async def create_connection(self: Any, request: Any, *more: Any, **options: Any) -> Any:
        reply = ask(request.method, str(request.url), request.headers)
        if not reply:
            return await real_connect(self, request, *more, **options)
        protocol = self._factory()
        protocol.connection_made(_Playback(protocol, reply.as_stream()))
        return protocol

    module.TCPConnector._create_connection = create_connection


class _Playback(asyncio.Transport):
    """Once the request is written, gives the protocol a chunk on each turn of the loop, unless it asks for a pause."""

    def __init__(self, protocol: asyncio.Protocol, stream: IO[bytes]) -> None:
        super().__init__()
        self._protocol, self._stream = protocol, stream
        self._loop = asyncio.get_running_loop()
        self._is_asked = self._is_paused = self._is_due = False

    def write(self, data: Any) -> None:
        self._is_asked = True
        self._schedule()

    def pause_reading(self) -> None:
        self._is_paused = True

    def resume_reading(self) -> None:
        self._is_paused = False
        self._schedule()

    def is_closing(self) -> bool:
        return self._stream.closed

    def close(self) -> None:
        if not self._stream.closed:
            self._stream.close()
            if not self._loop.is_closed():
                self._loop.call_soon(self._protocol.connection_lost, None)

    abort = close

    def _schedule(self) -> None:
        if self._is_asked and not self._is_due:
            self._is_due = True
            self._loop.call_soon(self._play)

    def _play(self) -> None:
        self._is_due = False
        if not (self._is_paused or self._stream.closed) and (chunk := self._stream.read(CHUNK)):
            self._protocol.data_received(chunk)
            self._schedule()
