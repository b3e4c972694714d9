"""Patches each HTTP client at the last call before it would connect, so that the store is asked first.

urllib goes through http.client, and requests through urllib3. Sessions, cookies and decoding stay the client's own.
"""

from __future__ import annotations

import sys
from functools import wraps
from types import SimpleNamespace
from typing import Any, AsyncIterator, Iterator

from .messages import HttpRequest, Reply

CHUNK = 2**18


def ask(method: str, url: str, headers: Any, body: object = None) -> Reply | None:
    """Of the headers, only the range is looked at. So no cookie or credential goes any further."""
    from . import store

    wanted = next((value for name, value in (headers or {}).items() if _text(name).lower() == "range"), "")
    return store.reply(HttpRequest(method, url, _text(wanted), _text(body) if "/paths-info/" in url else ""))


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if isinstance(value, str) else ""


def _url(scheme: str, host: str, port: int | None, target: str) -> str:
    """A request to a proxy has the whole URL as its target."""
    host = f"[{host}]" if ":" in host and not host.startswith("[") else host
    return f"{scheme}://{host}{f':{port}' if port else ''}{target}" if target.startswith("/") else target


def _parsed(reply: Reply, method: str) -> Any:
    response = sys.modules["http.client"].HTTPResponse(SimpleNamespace(makefile=lambda _: reply.as_stream()), 0, method)
    response.begin()
    return response


def patch_http_client(module: Any) -> None:
    real_request, real_getresponse = module.HTTPConnection.request, module.HTTPConnection.getresponse

    @wraps(real_request)
    def request(self: Any, method: str, url: str, body: Any = None, headers: Any = None, **options: Any) -> None:
        host, port = (self._tunnel_host, self._tunnel_port) if self._tunnel_host else (self.host, self.port)
        reply = ask(method, _url("https" if self.default_port == 443 else "http", host, port, url), headers, body)
        if reply:
            self._replayed = _parsed(reply, method)
        else:
            real_request(self, method, url, body, headers or {}, **options)

    @wraps(real_getresponse)
    def getresponse(self: Any) -> Any:
        return vars(self).pop("_replayed", None) or real_getresponse(self)

    module.HTTPConnection.request, module.HTTPConnection.getresponse = request, getresponse


def patch_urllib3(module: Any) -> None:
    real_urlopen = module.HTTPConnectionPool.urlopen

    @wraps(real_urlopen)
    def urlopen(
        self: Any, method: str, url: str, body: Any = None, headers: Any = None, *more: Any, **options: Any
    ) -> Any:
        reply = ask(method, _url(self.scheme, self.host, self.port, url), headers or self.headers, body)
        if not reply:
            return real_urlopen(self, method, url, body, headers, *more, **options)
        parsed = _parsed(reply, method)
        return sys.modules["urllib3.response"].HTTPResponse(
            parsed,
            reply.headers,
            reply.status,
            parsed.version,
            parsed.reason,
            original_response=parsed,
            request_method=method,
            **{name: options[name] for name in ("preload_content", "decode_content", "request_url") if name in options},
        )

    module.HTTPConnectionPool.urlopen = urlopen


def patch_requests(module: Any) -> None:
    real_send = module.HTTPAdapter.send

    @wraps(real_send)
    def send(*arguments: Any, **options: Any) -> Any:
        """requests would make the store's refusal an error of the network, which the hub's client retries."""
        from .store import DamagedError, NotCarriedError

        try:
            return real_send(*arguments, **options)
        except module.ConnectionError as error:
            refusal = error.__context__
            is_hub_client = type(refusal) is not NotCarriedError and isinstance(refusal, NotCarriedError)
            if not (refusal and (is_hub_client or isinstance(refusal, DamagedError))):
                raise
        raise refusal

    module.HTTPAdapter.send = send


def patch_httpx(module: Any) -> None:
    real_handle, real_handle_async = module.HTTPTransport.handle_request, module.AsyncHTTPTransport.handle_async_request

    class Stream(module.SyncByteStream, module.AsyncByteStream):  # type: ignore[misc]
        def __init__(self, reply: Reply) -> None:
            self._body = reply.body

        def __iter__(self) -> Iterator[bytes]:
            return iter(lambda: self._body.read(CHUNK), b"")

        async def __aiter__(self) -> AsyncIterator[bytes]:
            for chunk in self:
                yield chunk

        def close(self) -> None:
            self._body.close()

        async def aclose(self) -> None:
            self._body.close()

    def response_to(request: Any) -> Any:
        reply = ask(request.method, str(request.url), request.headers, getattr(request, "_content", None))
        return reply and module.Response(reply.status, headers=reply.headers, stream=Stream(reply))

    @wraps(real_handle)
    def handle_request(self: Any, request: Any) -> Any:
        return response_to(request) or real_handle(self, request)

    @wraps(real_handle_async)
    async def handle_async_request(self: Any, request: Any) -> Any:
        return response_to(request) or await real_handle_async(self, request)

    # Before 0.20 these took the parts of a request, one by one.
    if real_handle.__code__.co_argcount == 2:
        module.HTTPTransport.handle_request = handle_request
        module.AsyncHTTPTransport.handle_async_request = handle_async_request
