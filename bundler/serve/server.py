"""Serves a bundle's package index over HTTP."""

from __future__ import annotations

import re
import socket
import socketserver
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import unquote, urlsplit

from bundler.errors import BundleError
from bundler.events import SILENT, Listener
from bundler.format.bundle import Bundle
from bundler.format.content import Content
from bundler.format.integrity.verify import require_whole
from bundler.serve.index import index_contents
from bundler.system import disk


class IndexServer(socketserver.ThreadingTCPServer):
    """Answers only from a table of the index's own paths, so no request can name another file."""

    daemon_threads = allow_reuse_address = True
    request_queue_size = 128

    def __init__(self, bundle: Bundle, host: str, port: int, listener: Listener = SILENT) -> None:
        self.contents = index_contents(bundle)
        self.listener = listener
        require_whole(bundle, listener)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise BundleError(
                f"cannot listen on {host}:{port}", str(error.strerror), hint="try another --port"
            ) from error


def _asked_range(header: str, size: int) -> tuple[int, int] | None:
    """The start, and the end just past it. For any other kind of range the whole file is a proper answer."""
    match = re.fullmatch(r"bytes=([0-9]{1,18})-([0-9]{0,18})", header)
    if not match:
        return None
    start = int(match[1])
    end = min(int(match[2]) + 1, size) if match[2] else size
    return (start, end) if start < end else None


class _Handler(BaseHTTPRequestHandler):
    server: IndexServer
    protocol_version = "HTTP/1.1"
    timeout = 120

    def log_message(self, format: str, *args: Any) -> None:
        self.server.listener.detail(f"{self.client_address[0]} {format % args}")

    def do_GET(self) -> None:
        path = unquote(urlsplit(self.path).path).lstrip("/")
        contents = self.server.contents
        if content := contents.get(f"{path}index.html" if path.endswith("/") else path):
            with suppress(ConnectionError):
                self._send(content)
        elif f"{path}/index.html" in contents:
            self.send_response(HTTPStatus.MOVED_PERMANENTLY)
            self.send_header("Location", f"/{path}/")
            self.send_header("Content-Length", "0")
            self.end_headers()
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    do_HEAD = do_GET

    def _send(self, content: Content) -> None:
        with content.open() as source:
            start, end = 0, content.size
            asked = _asked_range(self.headers.get("Range", ""), content.size)
            if asked and source.seekable():
                start, end = asked
                source.seek(start)
                self.send_response(HTTPStatus.PARTIAL_CONTENT)
                self.send_header("Content-Range", f"bytes {start}-{end - 1}/{content.size}")
            else:
                self.send_response(HTTPStatus.OK)
            is_page = content.path.endswith(".html")
            self.send_header("Content-Type", "text/html; charset=utf-8" if is_page else "application/octet-stream")
            self.send_header("Accept-Ranges", "bytes" if source.seekable() else "none")
            self.send_header("Content-Length", str(end - start))
            self.end_headers()
            while self.command == "GET" and (chunk := source.read(min(disk.CHUNK, end - start))):
                start += self.wfile.write(chunk)
