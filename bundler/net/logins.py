"""Credentials from URLs, tokens and netrc. Each is sent only to the server that it was given for."""

from __future__ import annotations

import base64
import netrc
import os
import posixpath
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit, urlunsplit

from bundler.errors import UsageError
from bundler.net import urls
from bundler.system import text


def basic(login: bytes) -> str:
    """The value of a header that logs in with ``USER:PASSWORD``."""
    return "Basic " + base64.b64encode(login).decode()


def basic_from(url: str) -> str | None:
    """For the login in *url*, byte for byte: an escape such as %FC need not be UTF-8."""
    parts = urlsplit(url)
    if parts.username is None:
        return None
    login = f"{parts.username}:{parts.password or ''}"
    if text.REPLACEMENT in login:
        raise UsageError(
            f"the login for {urls.host(url)} holds a letter that could not be read",
            "it comes from a file that is not UTF-8",
            hint="save that file as UTF-8, or percent-encode the password",
        )
    return basic(unquote_to_bytes(login.encode(errors="surrogateescape")))


def _read_netrc(warn: Callable[[str], None]) -> dict[str, str]:
    """By host name. The `default` entry is left out: it would go to any host that a page links to."""
    named = os.environ.get("NETRC")
    for path in [Path(named)] if named else [Path.home() / ".netrc", Path.home() / "_netrc"]:
        try:
            machines = netrc.netrc(path).hosts
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            warn(f"{path} is not used: {error.strerror}")
        except (netrc.NetrcParseError, UnicodeError):
            # The parser's own message quotes the word at fault, which may be a password.
            warn(f"{path} is not used: it must be plain UTF-8, in lines of `machine HOST login USER password WORD`")
        else:
            machines.pop("default", None)
            return {name.lower(): basic(f"{user}:{word or ''}".encode()) for name, (user, _, word) in machines.items()}
    return {}


@dataclass(frozen=True)
class _Login:
    origin: urls.Origin
    path: str

    def serves(self, origin: urls.Origin) -> bool:
        # Many servers send every plain request on to their own TLS port, and the login is safer there.
        is_plain = (self.origin.scheme, self.origin.port) == ("http", urls.DEFAULT_PORTS["http"])
        upgraded = urls.Origin("https", self.origin.hostname, urls.DEFAULT_PORTS["https"])
        return origin == self.origin or (is_plain and origin == upgraded)

    def shared_length(self, path: str) -> int:
        return len(posixpath.commonpath([f"/{self.path}", f"/{path}"]))


class Logins:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self._from_urls: dict[_Login, str] = {}
        self._tokens: dict[urls.Origin, str] = {}
        self._from_netrc = _read_netrc(warn)
        self._lock = threading.Lock()

    def admit(self, url: str) -> str:
        """Remember the login in *url*, and return the URL without it."""
        authorization = basic_from(url)
        if authorization is None:
            return url
        parts = urlsplit(url)
        with self._lock:
            self._from_urls[_Login(urls.origin(url), parts.path)] = authorization
        return urlunsplit(parts._replace(netloc=urls.host(url)))

    def add_token(self, url: str, token: str) -> None:
        if not re.fullmatch(r"[!-~]+", token):
            raise UsageError(
                f"the token for {urls.host(url)} holds a space or a character that is not ASCII", hint="copy it again"
            )
        self._tokens[urls.origin(url)] = f"Bearer {token}"

    def authorization(self, url: str) -> str | None:
        """The value of the Authorization header for *url*: a login from a URL, else a token, else netrc's."""
        origin, path = urls.origin(url), urlsplit(url).path
        with self._lock:
            logins = [login for login in self._from_urls if login.serves(origin)]
        if logins:
            # Two repositories on one server may have two logins.
            return self._from_urls[max(logins, key=lambda login: login.shared_length(path))]
        return self._tokens.get(origin) or self._from_netrc.get(origin.hostname)
