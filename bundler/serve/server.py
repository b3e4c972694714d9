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
from bundler.format.integrity.verify import require_whole
from bundler.format.writer import Content
from bundler.serve.index import index_contents
from bundler.system import disk


class IndexServer(socketserver.ThreadingTCPServer):
    """Answers only from a table of the index's own paths, so no request can name another file."""

    daemon_threads = allow_reuse_address = True
    request_queue_size = 128

    def __init__(self, bundle: Bundle, host: str, port: int, listener: Listener = SILENT) -> None:
        self.contents, self.listener = index_contents(bundle), listener
        require_whole(bundle, listener)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise BundleError(
                f"cannot listen on {host}:{port}", str(error.strerror), hint="try another --port"
            ) from None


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
            asked = re.fullmatch(r"bytes=([0-9]{1,18})-([0-9]{0,18})", self.headers.get("Range", ""))
            start, end = 0, content.size
            if asked and source.seekable() and int(asked[1]) <= min(int(asked[2] or end), end - 1):
                start, end = source.seek(int(asked[1])), min(int(asked[2] or end) + 1, end)
                self.send_response(HTTPStatus.PARTIAL_CONTENT)
                self.send_header("Content-Range", f"bytes {start}-{end - 1}/{content.size}")
            else:
                self.send_response(HTTPStatus.OK)
            page = content.path.endswith(".html")
            self.send_header("Content-Type", "text/html; charset=utf-8" if page else "application/octet-stream")
            self.send_header("Accept-Ranges", "bytes" if source.seekable() else "none")
            self.send_header("Content-Length", str(end - start))
            self.end_headers()
            while self.command == "GET" and (chunk := source.read(min(disk.CHUNK, end - start))):
                start += self.wfile.write(chunk)
