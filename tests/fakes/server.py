"""A loopback HTTP server whose every path can be given one named fault."""

import base64
import hashlib
import re
import socket
import socketserver
import struct
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler


@dataclass
class Reply:
    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    ranges: bool = True
    etag: bool = True
    send: float = 1.0  # the share of the body that goes out
    then: str = "close"  # what follows a short body: close, reset or stall
    length: int | None = None  # a Content-Length to claim in place of the true one
    trickle: str | None = None  # "headers" or "body": the part that comes a byte at a time
    held: bool = False  # no answer comes until the server stops


@dataclass(frozen=True)
class Seen:
    path: str
    headers: dict
    client: tuple  # the same for requests that shared a connection


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128
    block_on_close = False

    def __init__(self, tls=None, absent=404, rate=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.host = f"127.0.0.1:{self.server_address[1]}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        self.absent, self.rate = absent, rate
        self.routes = {}  # path -> bytes, Reply, or a function of the request's headers
        self.faults = {}  # part of a path -> changes to its next replies, one for each
        self.gate = lambda headers: None
        self.seen = []
        self.sent = 0
        self.etags = {}
        self.stopped = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""

    def stop(self):
        if not self.stopped.is_set():
            self.stopped.set()
            self.shutdown()
            self.server_close()

    def fail(self, part, times=1, after=0, **change):
        self.faults.setdefault(part, []).extend([{}] * after + [change] * times)

    def asked(self, part):
        return [request for request in self.seen if part in request.path]

    def reply(self, path, headers):
        reply = self.gate(headers) or self.routes.get(path, Reply(status=self.absent))
        reply = reply(headers) if callable(reply) else reply
        reply = Reply(reply) if isinstance(reply, bytes) else reply
        for part, changes in self.faults.items():
            if part in path and changes and not path.endswith(".metadata"):
                return Reply(**{**vars(reply), **changes.pop(0)})
        return reply


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def do_GET(self):
        self.server.seen.append(Seen(self.path, dict(self.headers), self.client_address))
        reply = self.server.reply(self.path.partition("?")[0], self.headers)
        if reply.held:
            self.server.stopped.wait(60)
        status, headers, body = self._select(reply)
        self.send_response(status)
        if reply.trickle == "headers":
            self.flush_headers()
            self._trickle(b"X-Padding: " + b"x" * 10_000)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            send = self._trickle if reply.trickle == "body" else self._send
            with suppress(OSError):
                send(body[: int(len(body) * reply.send)])
        self._end(reply)

    def _select(self, reply):
        """The status, headers and body that answer this request, which may be for a range."""
        status, headers, body = reply.status, {}, memoryview(reply.body)
        if reply.etag:
            if reply.body not in self.server.etags:
                self.server.etags[reply.body] = f'"{hashlib.sha256(body).hexdigest()[:16]}"'
            headers["ETag"] = self.server.etags[reply.body]
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if asked and reply.ranges and status == 200:
            start, end = int(asked[1]), min(int(asked[2] or len(body)) + 1, len(body))
            status, stretch = (206, f"{start}-{end - 1}") if start < end else (416, "*")
            headers["Content-Range"] = f"bytes {stretch}/{len(body)}"
            body = body[start:end]
        headers["Content-Length"] = len(body) if reply.length is None else reply.length
        return status, {**headers, **reply.headers}, body

    def _end(self, reply):
        is_short = reply.send < 1
        if is_short or reply.length is not None:
            self.close_connection = True
        if is_short and reply.then == "stall":
            self.server.stopped.wait(30)
        elif is_short and reply.then == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()

    def _trickle(self, data):
        for offset in range(len(data)):
            self.wfile.write(data[offset : offset + 1])
            if self.server.stopped.wait(0.02):
                return

    do_HEAD = do_CONNECT = do_GET

    def _send(self, body):
        began = time.monotonic()
        for start in range(0, len(body), 2**18):
            if self.server.rate:
                time.sleep(max(0, began + start / self.server.rate - time.monotonic()))
            self.server.sent += self.wfile.write(body[start : start + 2**18])


def closed_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{listener.getsockname()[1]}"


def redirect(location):
    return Reply(status=302, headers={"Location": location})


def require_login(server, user, password):
    expected = "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
    server.gate = lambda headers: None if headers.get("Authorization") == expected else Reply(status=401)
