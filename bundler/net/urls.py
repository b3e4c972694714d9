"""Parses and checks URLs, takes credentials out of them for display, and applies `--mirror` rules."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import SplitResult, unquote, urljoin, urlsplit
from urllib.request import url2pathname

from bundler.errors import UsageError

_USERINFO = re.compile(r"(?<=://)[^/\s]*@")
_SECRET_QUERY = re.compile(r"\?[^\s#'\"]*(token|sig|key|credential|passw|auth|secret)[^\s#'\"]*", re.IGNORECASE)
_WORD_WITH_AT = re.compile(r"(?<!\S)(?P<scheme>\S*?://)?(?P<rest>[^\s@]\S*@\S+)")
_HOST_AND_PATH = re.compile(
    r"""
    (\S*://)?([\w-]+(\.[\w-]+)+ | (localhost | [0-9]+(\.[0-9]+){3})(:[0-9]+)?)/  # not USER.NAME:12/REST-OF-PASSWORD
    | \S*git\+\w+://([\w-]+ | [\w-]+(\.[\w-]+)+:[0-9]+)/  # more loosely, where a revision is to be expected
    | (\S*file://)?[/.~]  # a path on this host
    """,
    re.VERBOSE,
)
DEFAULT_PORTS = {"http": 80, "https": 443}


class Origin(NamedTuple):
    """What makes two URLs the same server, however each is spelt."""

    scheme: str
    hostname: str
    port: int | None


def origin(url: str) -> Origin:
    parts = urlsplit(url)
    return Origin(parts.scheme, parts.hostname or "", parts.port or DEFAULT_PORTS.get(parts.scheme))


def redact(text: str) -> str:
    """*text* without the login or the signed query of any URL in it."""
    return _SECRET_QUERY.sub("", _USERINFO.sub("", text))


def redact_mistyped(text: str) -> str:
    """As `redact`, for an address that may be malformed, such as one with a bare / or # in its password.

    All before an @ is then taken for a login, unless it is plainly a host and a path, as before a git revision.
    """

    def without_login(match: re.Match[str]) -> str:
        scheme, pieces = match["scheme"] or "", match["rest"].split("@")
        while len(pieces) > 1 and not _HOST_AND_PATH.match(scheme + pieces[0]):
            del pieces[0]
        return scheme + "@".join(pieces)

    return redact(_WORD_WITH_AT.sub(without_login, text))


def is_remote(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def is_web_address(url: str) -> bool:
    """Whether *url* is one that can be asked for."""
    try:
        parts = urlsplit(url)
        return is_remote(url) and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def check_url(url: str) -> str:
    if is_web_address(url) or url.lower().startswith("file:"):
        return url
    raise _not_a_url(url)


def _not_a_url(url: str) -> UsageError:
    shown = redact_mistyped(url)
    return UsageError(
        f"{shown!r} is not a valid URL", hint="begin it with https://, and percent-encode any / # or ? in a password"
    )


def _parts(url: str) -> SplitResult:
    try:
        return urlsplit(url)
    except ValueError as error:
        raise _not_a_url(url) from error


def local_path(location: str, base: Path = Path()) -> Path:
    """The path that a file: URL or a plain path stands for."""
    if location.lower().startswith("file:"):
        return base / url2pathname(_parts(location).path)
    return base / os.path.expanduser(location)


def host(url: str) -> str:
    return _parts(url).netloc.rpartition("@")[2]


def filename(url: str) -> str:
    return unquote(_parts(url).path.rstrip("/").rpartition("/")[2])


def _swap_prefix(url: str, pairs: Iterable[tuple[str, str]]) -> str | None:
    """*url* with its longest prefix among *pairs* replaced. A prefix must end where a folder does."""
    for old, new in sorted(pairs, key=lambda pair: len(pair[0]), reverse=True):
        rest = url[len(old) :]
        if url.startswith(old) and rest[:1] in ("", "/", "?", "#"):
            return new + rest
    return None


class Mirrors:
    """`--mirror FROM=TO`. Everything but the request itself keeps the upstream URL."""

    def __init__(self, rules: Iterable[str]) -> None:
        self.pairs = []
        for rule in rules:
            upstream, _, mirror = rule.partition("=")
            if not (is_remote(upstream) and is_remote(mirror)):
                raise UsageError(f"{redact(rule)!r} is not a mirror rule", hint="write it as https://FROM=https://TO")
            self.pairs.append((check_url(upstream).rstrip("/"), check_url(mirror).rstrip("/")))
        self._backwards = [(redact(mirror), upstream) for upstream, mirror in self.pairs]

    def apply(self, url: str) -> str:
        return _swap_prefix(url, self.pairs) or url

    def follow(self, href: str, asked: str, answered: str) -> str:
        """Where a link leads, on a page that was *asked* for upstream and *answered* from elsewhere.

        Raises ValueError if *href* is malformed.
        """
        as_written = urljoin(answered, href)
        if upstream := _swap_prefix(as_written, self._backwards):
            return upstream
        if href.startswith("/") and self.apply(asked) != asked:
            # A proxy that does not rewrite pages passes on links that start from upstream's root.
            from_upstream_root = urljoin(asked, href)
            if _swap_prefix(from_upstream_root, self.pairs):
                return from_upstream_root
        return as_written
