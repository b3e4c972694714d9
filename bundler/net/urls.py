"""URLs as they may be shown and stored, and as mirrors rewrite them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import url2pathname

from bundler.errors import UsageError

_USERINFO = re.compile(r"(?<=://)[^/\s]*@")
_SECRET_QUERY = re.compile(r"\?[^\s#'\"]*(token|sig|key|credential|passw|auth|secret)[^\s#'\"]*", re.IGNORECASE)


def redact(text: str, secrets: Mapping[str, str] | None = None) -> str:
    """*text* without the credentials in any URL in it. *secrets* maps further values to what stands in for them."""
    text = _SECRET_QUERY.sub("", _USERINFO.sub("", text))
    for secret, stand_in in (secrets or {}).items():
        text = text.replace(secret, stand_in)
    return text


def is_remote(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def check_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme == "file" or (is_remote(url) and parts.hostname and parts.port != 0)
    except ValueError:
        valid = False
    if not valid:
        # With a / or # in a password, nothing tells where the password ends, so show none of what precedes the @.
        raise UsageError(
            f"{redact(url.rpartition('@')[2])!r} is not a valid URL",
            hint="begin it with https://, and percent-encode any / # or ? in a password",
        )
    return url


def local_path(location: str, base: Path = Path()) -> Path:
    """The path that a file: URL or a plain path stands for."""
    if location.lower().startswith("file:"):
        return base / url2pathname(urlsplit(location).path)
    return base / os.path.expanduser(location)


def host(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]


def filename(url: str) -> str:
    return unquote(urlsplit(url).path.rstrip("/").rpartition("/")[2])


def _swap(url: str, pairs: Iterable[tuple[str, str]]) -> str | None:
    for old, new in sorted(pairs, key=lambda pair: -len(pair[0])):
        if url.startswith(old) and url[len(old) : len(old) + 1] in ("", "/", "?", "#"):
            return new + url[len(old) :]
    return None


class Mirrors:
    """`--mirror FROM=TO`. Everything but the request itself keeps the upstream URL."""

    def __init__(self, rules: Iterable[str]) -> None:
        self.pairs = []
        for rule in rules:
            upstream, equals, mirror = rule.partition("=")
            if not (equals and is_remote(upstream) and is_remote(mirror)):
                raise UsageError(f"{redact(rule)!r} is not a mirror rule", hint="write it as https://FROM=https://TO")
            self.pairs.append((check_url(upstream).rstrip("/"), check_url(mirror).rstrip("/")))
        self._backwards = [(redact(mirror), upstream) for upstream, mirror in self.pairs]

    def apply(self, url: str) -> str:
        return _swap(url, self.pairs) or url

    def follow(self, href: str, asked: str, answered: str) -> str:
        """Where a link leads, on a page that was *asked* for upstream and *answered* from elsewhere."""
        there = urljoin(answered, href)
        if upstream := _swap(there, self._backwards):
            return upstream
        # A proxy that does not rewrite pages passes on links that start from upstream's root.
        rooted = urljoin(asked, href)
        return rooted if href.startswith("/") and self.apply(asked) != asked and _swap(rooted, self.pairs) else there
