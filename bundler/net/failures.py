"""Says which host failed, why, and what to try."""

from __future__ import annotations

import re

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from bundler.errors import NetworkError
from bundler.net import urls

_FIREWALL = (
    "if a firewall blocks it, `--dry-run` lists the hosts to allow; or set HTTPS_PROXY, give --mirror, or download "
    "the files in a browser and give --find-links"
)
_BROWSER = "`--dry-run` lists the URLs to download in a browser, and --find-links takes them"


class TransientError(NetworkError):
    """Worth another try."""

    retry_after: float | None = None


class UnreachableError(TransientError):
    """No answer came from the host at all."""

    def __init__(self, host: str, what: str, why: str, hint: str) -> None:
        super().__init__(what, why, hint=hint)
        self.host = host


class AbsentError(NetworkError):
    """The server answered that it has no such thing, or (403) will not say."""

    status = 404


def _proxy_wants_login(url: str, offered: str) -> NetworkError:
    schemes = re.findall(r"(?i)\b(NTLM|Negotiate|Kerberos|Basic|Digest)\b", offered)
    beyond_us = schemes and "basic" not in map(str.lower, schemes)
    return NetworkError(
        f"the proxy wants a login before it lets {urls.host(url)} through",
        "it answered 407" + (f", asking for {' or '.join(dict.fromkeys(schemes))}" if schemes else ""),
        hint=f"bundle speaks only Basic: use a local relay such as px or cntlm; or {_BROWSER}"
        if beyond_us
        else f"set HTTPS_PROXY=http://USER:PASSWORD@PROXY:PORT; or {_BROWSER}",
    )


def _certificate(host: str, message: str) -> NetworkError:
    found = re.search(r"certificate verify failed: (.*?)(?: \(_ssl|['\"]\)|$)", message)
    reason = found[1] if found else message
    if re.search(r"Missing (Authority|Subject) Key Identifier|key usage extension|not marked critical", reason):
        return NetworkError(
            f"the certificate of {host} fails the strict X.509 checks of Python 3.13",
            f"{reason}; proxies that inspect TLS often issue such certificates",
            hint="ask for it to be reissued, or add --no-strict-x509, which still verifies the chain and the name",
        )
    if re.search(r"local issuer|self.signed|not trusted|unknown ca", reason, re.IGNORECASE):
        return NetworkError(
            f"the certificate of {host} comes from an unknown CA",
            f"{reason}; a proxy that inspects TLS causes this",
            hint="give your organisation's CA certificate with --cert FILE or SSL_CERT_FILE",
        )
    return NetworkError(f"TLS to {host} failed", reason, hint="check the address, its scheme and this machine's clock")


def from_exception(url: str, error: Exception, proxy: str | None, challenge: str = "") -> NetworkError:
    host, message = urls.host(url), urls.redact(str(error))
    if tunnel := re.search(r"Tunnel connection failed: ([0-9]+)", message):
        if tunnel[1] == "407":
            return _proxy_wants_login(url, challenge)
        return UnreachableError(host, f"the proxy blocked {host}", f"it answered {tunnel[1]}", hint=_FIREWALL)
    if isinstance(error, requests.exceptions.SSLError) and "EOF" not in message:
        return _certificate(host, message)
    found = re.search(r"\[(?:Errno|WinError) -?[0-9]+\] ([^'\")]+)", message)
    reason = found[1] if found else "it timed out" if "timed out" in message else "the connection was dropped"
    if isinstance(error, requests.exceptions.ProxyError):
        return UnreachableError(
            host, f"cannot reach the proxy {urls.host(proxy or '')}", reason, hint="check HTTPS_PROXY"
        )
    if isinstance(error, requests.exceptions.ConnectTimeout) or re.search("NewConnection|NameResolution", message):
        return UnreachableError(host, f"cannot reach {host}", reason, hint=_FIREWALL)
    if isinstance(error, ValueError):
        return NetworkError(f"cannot ask for {urls.redact(url)}", message, hint="check the URL and the proxy variables")
    return TransientError(f"{host} stopped answering", reason, hint="run the same command again; it resumes")


def from_status(url: str, response: requests.Response) -> NetworkError:
    host, status = urls.host(url), response.status_code
    answer = f"{status} {response.reason} for {urls.redact(url)}"
    if status == 407:
        return _proxy_wants_login(url, response.headers.get("Proxy-Authenticate", ""))
    if status == 401:
        what = "refused the credentials" if "Authorization" in response.request.headers else "wants a login"
        return NetworkError(
            f"{host} {what}", answer, hint="put USER:PASSWORD@ in the index URL, or the host in ~/.netrc"
        )
    if status in (403, 404, 410):
        absent = AbsentError(
            f"{host} {'refuses, or does not have,' if status == 403 else 'does not have'} {urls.filename(url)}",
            answer,
            hint="check the URL and your access; if a proxy repository's links leave its path, map them with --mirror",
        )
        absent.status = status
        return absent
    if status in (408, 425, 429) or status >= 500:
        what = "is limiting requests" if status == 429 else "is failing"
        transient = TransientError(f"{host} {what}", answer, hint="run the same command again later; it resumes")
        transient.retry_after = _seconds(response.headers.get("Retry-After", ""))
        return transient
    return NetworkError(f"{host} gave an unexpected answer", answer, hint="check the URL")


def _seconds(retry_after: str) -> float | None:
    try:
        return Retry().parse_retry_after(retry_after)
    except InvalidHeader:
        return None


def login_page(url: str) -> NetworkError:
    return NetworkError(
        f"{urls.host(url)} sent a web page in place of {urls.filename(url)}",
        "it is probably a login or block page from a proxy",
        hint=f"sign in or give credentials; or {_BROWSER}",
    )
