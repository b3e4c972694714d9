"""One spelling for each URL, the key that its response is filed under, and the URL as it may be shown."""

from __future__ import annotations

import hashlib
import re
from urllib.parse import quote, urlsplit

_DEFAULT_PORTS = {"http": 80, "https": 443}
_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")
_SECRET_VALUE = re.compile(
    r"(?i)([?&;][^=&;]*(?:token|sig|key|credential|passw|pwd|auth|secret|session|jwt|code|appid)[^=&;]*=)[^&]+"
)
# A value of any name that is a long run of letters and digits may be a secret too.
_OPAQUE_VALUE = re.compile(r"([?&;=])(?=[\w%.~+/-]*[0-9])(?=[\w%.~+/-]*[A-Za-z0-9]{20})[\w%.~+/-]+=*(?=&|$)")
_SLOW_ROUNDS = 100_000


def normalised(url: str) -> str:
    """Clients differ in case, ports and escapes. A login and a fragment are left out."""
    parts = urlsplit(url)
    host = (parts.hostname or "").encode("idna").decode()
    host = f"[{host}]" if ":" in host else host
    port = "" if parts.port in (None, _DEFAULT_PORTS.get(parts.scheme)) else f":{parts.port}"
    rest = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    rest = _ESCAPE.sub(_plainest, quote(rest, safe="%/?:@!$&'()*+,;="))
    return f"{parts.scheme}://{host}{port}{rest}"


def _plainest(escape: re.Match[str]) -> str:
    letter = chr(int(escape[0][1:], 16))
    return letter if letter.isascii() and (letter.isalnum() or letter in "-._~") else escape[0].upper()


def without_secrets(url: str) -> str:
    address, mark, query = url.partition("?")
    return address + _OPAQUE_VALUE.sub(r"\1...", _SECRET_VALUE.sub(r"\1...", mark + query))


def without_secrets_in(words: str) -> str:
    return re.sub(r"\S+\?\S+", lambda url: without_secrets(url[0]), words)


def host_key(url: str) -> str:
    return hashlib.sha256(urlsplit(url).netloc.encode()).hexdigest()[:16]


def key_of(url: str) -> str:
    """The folder of the response to a normalised URL. Released bundles carry the result, so it must never change.

    It covers the whole query, so that no other URL gets this answer. The hash is slow where there is a query, so that a
    password in it cannot be guessed from the key.
    """
    rounds = _SLOW_ROUNDS if "?" in url else 1
    return f"{host_key(url)}/{hashlib.pbkdf2_hmac('sha256', url.encode(), b'bundle', rounds).hex()[:32]}"


def name_of(url: str, key: str) -> str:
    """What a response is listed as. Where its URL had a secret, the start of its *key* tells it from the others."""
    shown = without_secrets(normalised(url))
    return shown if key_of(shown) == key else f"{shown}#{key[-32:][:8]}"
