"""The network's exceptions, and functions that turn urllib3's errors and HTTP statuses into them, with hints."""

from __future__ import annotations

import re
from collections.abc import Mapping

from urllib3 import exceptions

from bundler.errors import NetworkError
from bundler.net import block_page, rate_limits, urls
from bundler.net.connections import TrickleError
from bundler.net.response import Response
from bundler.system import text

RESUME = "run the same command again; it resumes"
_FIREWALL = (
    "if a firewall blocks it, `--dry-run` lists the hosts to allow; or set HTTPS_PROXY, give --mirror, or download "
    "the files in a browser and give --find-links"
)
_BROWSER = "`--dry-run` lists the URLs to download in a browser, and --find-links takes them"
_TUNNEL_REFUSED = re.compile(r"Tunnel connection failed: ([0-9]+)")
_STRICT_X509 = re.compile(r"Missing (Authority|Subject) Key Identifier|key usage extension|not marked critical")
_UNKNOWN_CA = re.compile(r"local issuer|self.signed|not trusted|unknown ca", re.IGNORECASE)
# Alerts come from the server, so a certificate that they speak of is ours. TLS 1.2 has only "handshake failure".
_CLIENT_CERT_ALERT = re.compile(
    r"alert (certificate \w+|bad certificate|unsupported certificate|unknown ca|access denied|handshake failure)"
)
# nginx completes the handshake, and then refuses with a page.
_CLIENT_CERT_PAGE = re.compile(r"SSL certificate|client certificate", re.IGNORECASE)


class TransientError(NetworkError):
    """Worth another try."""

    retry_after: float | None = None


class UnreachableError(TransientError):
    """No answer came from the host at all."""

    def __init__(self, host: str, what: str, why: str, hint: str) -> None:
        super().__init__(what, why, hint=hint)
        self.host = host


class RefusedError(NetworkError):
    """The server answered, with a status that another try will not change."""

    def __init__(
        self, what: str, *why: str, hint: str, status: int = 404, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(what, *why, hint=hint)
        self.status, self.headers = status, headers or {}


class AbsentError(RefusedError):
    """The server has no such thing, or (403) will not say."""


class LoginError(RefusedError):
    """The server wants credentials, or other ones."""


def refused_tunnel(error: Exception) -> int | None:
    """The status with which a proxy refused to connect us, if that is what *error* is."""
    match = _TUNNEL_REFUSED.search(str(error))
    return int(match[1]) if match else None


def proxy_wants_login(url: str, challenge: str) -> NetworkError:
    schemes = list(dict.fromkeys(re.findall(r"(?i)\b(NTLM|Negotiate|Kerberos|Basic|Digest)\b", challenge)))
    why = f"it answered 407, asking for {' or '.join(schemes)}" if schemes else "it answered 407"
    if schemes and "basic" not in map(str.lower, schemes):
        hint = f"bundle speaks only Basic: use a local relay such as px or cntlm; or {_BROWSER}"
    else:
        hint = f"set HTTPS_PROXY=http://USER:PASSWORD@PROXY:PORT; or {_BROWSER}"
    return NetworkError(f"the proxy wants a login before it lets {urls.host(url)} through", why, hint=hint)


def _client_certificate(host: str, why: str, *, was_sent: bool) -> NetworkError:
    if was_sent:
        return NetworkError(
            f"{host} did not accept the client certificate",
            why,
            hint="check that it has not expired, and that it was issued for this server",
        )
    return NetworkError(
        f"{host} seems to want a client certificate",
        why,
        hint="give a PEM file that holds your certificate and its key with --client-cert FILE",
    )


def _tls(host: str, message: str, has_client_cert: bool) -> NetworkError:
    if alert := _CLIENT_CERT_ALERT.search(message):
        return _client_certificate(host, f"it ended TLS with: {alert[1]}", was_sent=has_client_cert)
    verification = re.search(r"certificate verify failed: (.*?)(?: \(_ssl|['\"]\)|$)", message)
    reason = verification[1] if verification else message
    if _STRICT_X509.search(reason):
        return NetworkError(
            f"the certificate of {host} fails the strict X.509 checks of Python 3.13",
            f"{reason}; proxies that inspect TLS often issue such certificates",
            hint="ask for it to be reissued, or add --no-strict-x509, which still verifies the chain and the name",
        )
    if _UNKNOWN_CA.search(reason):
        return NetworkError(
            f"the certificate of {host} comes from an unknown CA",
            f"{reason}; a proxy that inspects TLS causes this",
            hint="give your organisation's CA certificate with --cert FILE or SSL_CERT_FILE",
        )
    is_about_dates = re.search(r"expired|not yet valid", reason)
    hint = "check this machine's clock" if is_about_dates else "check the address and its scheme"
    return NetworkError(f"TLS to {host} failed", reason, hint=hint)


def _reason(error: Exception) -> str:
    if isinstance(error.__cause__, TrickleError):
        return f"{error.__cause__}; if the line is that slow, give a longer --timeout"
    if system_error := re.search(r"\[(?:Errno|WinError) -?[0-9]+\] ([^'\")]+)", str(error)):
        return system_error[1]
    return "it timed out" if "timed out" in str(error) else "the connection was dropped"


def unanswered(url: str, error: Exception, proxy: str | None, *, has_client_cert: bool) -> NetworkError:
    """The failure of a request that got no status."""
    host, message = urls.host(url), urls.redact(str(error))
    if status := refused_tunnel(error):
        return UnreachableError(host, f"the proxy blocked {host}", f"it answered {status}", hint=_FIREWALL)
    is_tls = isinstance(error, exceptions.SSLError) and "EOF" not in message
    if is_tls or _CLIENT_CERT_ALERT.search(message):
        return _tls(host, message, has_client_cert)
    if isinstance(error, exceptions.ProxyError):
        what = f"cannot reach the proxy {urls.host(proxy or '')}"
        return UnreachableError(host, what, _reason(error), hint="check HTTPS_PROXY")
    if isinstance(error, exceptions.ConnectTimeoutError | exceptions.NewConnectionError):
        return UnreachableError(host, f"cannot reach {host}", _reason(error), hint=_FIREWALL)
    if isinstance(error, ValueError):
        return NetworkError(f"cannot ask for {urls.redact(url)}", message, hint="check the URL")
    # Under TLS 1.3 a server's objection to our certificate comes after the handshake, and a reset can overtake it.
    may_want_cert = urls.origin(url).scheme == "https" and not isinstance(error, exceptions.ReadTimeoutError)
    hint = f"{RESUME}. If the server wants a client certificate, check --client-cert" if may_want_cert else RESUME
    return TransientError(f"{host} stopped answering", _reason(error), hint=hint)


def cut_short(url: str, answered: str, error: Exception) -> TransientError:
    """The failure of a body that had begun to arrive."""
    host = urls.host(answered)
    if isinstance(error, exceptions.ReadTimeoutError):
        why = f"{host} stalled: {_reason(error)}"
    elif isinstance(error, exceptions.DecodeError):
        why = f"{host} sent damaged compressed data"
    else:
        why = f"{host} closed the connection early"
    return TransientError(f"{urls.filename(url)} was cut short and is incomplete", why, hint=RESUME)


def from_status(response: Response, *, sent_login: bool, has_client_cert: bool) -> NetworkError:
    url, status, headers = response.url, response.status, response.headers
    host, page = urls.host(url), response.beginning()
    why = [f"{status} {response.reason} for {urls.redact(url)}"]
    title = block_page.title(page)
    if title and response.reason.lower() not in title.lower():
        why.append(f"its page is titled {title!r}")

    if status == 407:
        return proxy_wants_login(url, headers.get("Proxy-Authenticate", ""))
    if status in (495, 496) or (status in (400, 403) and _CLIENT_CERT_PAGE.search(text.decode(page))):
        return _client_certificate(host, why[-1], was_sent=has_client_cert)
    if status == 401:
        what = f"{host} refused the credentials" if sent_login else f"{host} wants a login"
        hint = "put USER:PASSWORD@ in the index URL, or the host in ~/.netrc"
        return LoginError(what, *why, hint=hint, status=status, headers=headers)
    if status in (403, 404, 410):
        verb = "refuses, or does not have," if status == 403 else "does not have"
        hint = "check the URL and your access; if a proxy repository's links leave its path, map them with --mirror"
        return AbsentError(f"{host} {verb} {urls.filename(url)}", *why, hint=hint, status=status, headers=headers)
    if status in (408, 425, 429) or status >= 500:
        what = f"{host} is limiting requests" if status == 429 else f"{host} is failing"
        transient = TransientError(what, *why, hint="run the same command again later; it resumes")
        transient.retry_after = rate_limits.asked_wait(status, headers)
        return transient
    return RefusedError(f"{host} gave an unexpected answer", *why, hint="check the URL", status=status, headers=headers)


def login_page(url: str, page: bytes = b"") -> NetworkError:
    why = ["it is probably a login or block page from a proxy"]
    if title := block_page.title(page):
        why.append(f"it is titled {title!r}")
    return NetworkError(
        f"{urls.host(url)} sent a web page in place of {urls.filename(url)}",
        *why,
        hint=f"sign in or give credentials; or {_BROWSER}",
    )


def refuse_page(filename: str, url: str, beginning: bytes) -> None:
    """Blame a proxy, and not the publisher, if what came for a file is a web page."""
    if block_page.stands_in_for(filename, beginning):
        raise login_page(url, beginning)
