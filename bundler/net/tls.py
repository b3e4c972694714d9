"""Which certificates are trusted. Verification is never switched off."""

from __future__ import annotations

import os
import re
import ssl
import sys
from pathlib import Path
from typing import Any

import truststore
from requests.adapters import HTTPAdapter

from bundler.errors import UsageError
from bundler.system import text

_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", re.DOTALL)


def context(cert: Path | None, strict: bool) -> ssl.SSLContext:
    """The system's trust store, and on top of it *cert* and the files that the usual variables name."""
    trusting: ssl.SSLContext
    if sys.platform == "linux" and ssl.get_default_verify_paths().cafile:
        # truststore would read this same store, but again for every connection.
        trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        trusting.load_default_certs()
    else:
        trusting = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if strict:
        trusting.verify_flags |= python_flags()
    named = [cert, *(Path(os.environ[name]) for name in _VARIABLES if os.environ.get(name))]
    for path in dict.fromkeys(filter(None, named)):
        try:
            if path.is_dir():
                trusting.load_verify_locations(capath=path)
            else:
                data = path.read_bytes()
                pem = _CERTIFICATE.findall(text.decode(data))
                trusting.load_verify_locations(cadata="\n".join(pem) or data)
        except (OSError, ValueError) as error:
            why = (
                "it holds no PEM or DER certificate" if isinstance(error, ssl.SSLError | ValueError) else error.strerror
            )
            raise UsageError(
                f"cannot read certificates from {path}", str(why), hint="check --cert and SSL_CERT_FILE"
            ) from None
    return trusting


def python_flags() -> ssl.VerifyFlags:
    """What ssl.create_default_context adds on this Python."""
    return ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN if sys.version_info >= (3, 13) else ssl.VERIFY_DEFAULT


class Adapter(HTTPAdapter):
    """Uses one context for every connection, through a proxy too."""

    def __init__(self, trusting: ssl.SSLContext, connections: int) -> None:
        self._context = trusting
        super().__init__(pool_maxsize=connections)

    def init_poolmanager(self, *args: Any, **kwargs: Any) -> None:
        super().init_poolmanager(*args, ssl_context=self._context, **kwargs)

    def proxy_manager_for(self, proxy: str, **kwargs: Any) -> Any:
        return super().proxy_manager_for(proxy, ssl_context=self._context, proxy_ssl_context=self._context, **kwargs)

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:
        # requests would load certifi into the context again for each connection.
        conn.cert_reqs = "CERT_REQUIRED" if url.lower().startswith("https") else "CERT_NONE"
