"""Builds the TLS context: the trusted CAs and the client certificate. Verification is never switched off."""

from __future__ import annotations

import os
import re
import ssl
import sys
from pathlib import Path
from typing import NoReturn

from bundler.errors import UsageError
from bundler.system import text

_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", re.DOTALL)


def context(cert: Path | None, client_cert: Path | None, strict: bool) -> ssl.SSLContext:
    """Trusts *cert* and the files that the usual variables name. `add_system_store` completes it."""
    tls_context = _empty_context()
    if strict:
        tls_context.verify_flags |= python_flags()
    for path in _named_authorities(cert):
        try:
            if path.is_dir():
                tls_context.load_verify_locations(capath=path)
            else:
                tls_context.load_verify_locations(cadata=_as_pem(path))
        except (OSError, ValueError) as error:
            raise _unreadable_authority(path, error) from error
    if client_cert:
        _load_client_certificate(tls_context, client_cert)
    return tls_context


def add_system_store(tls_context: ssl.SSLContext, cert: Path | None) -> None:
    """Apart from `context`, since it takes longer than a small fetch from a folder or over plain HTTP does."""
    system_file = _system_file()
    if not system_file:
        return  # truststore asks the system as it connects
    if system_file not in _named_authorities(cert):
        tls_context.load_verify_locations(cafile=system_file)
    if folder := ssl.get_default_verify_paths().capath:
        tls_context.load_verify_locations(capath=folder)


def python_flags() -> ssl.VerifyFlags:
    """What ssl.create_default_context adds on this Python."""
    return ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN if sys.version_info >= (3, 13) else ssl.VERIFY_DEFAULT


def ca_bundle(cert: Path | None) -> str | None:
    """All that is trusted as one PEM text, for a program that takes one file. None if the user has added nothing."""
    files = []
    for path in _named_authorities(cert):
        # OpenSSL reads only the names that `openssl rehash` gives, such as 1a2b3c4d.0.
        files += sorted(path.glob("????????.[0-9]")) if path.is_dir() else [path]
    if not files:
        return None
    from_system = ssl.create_default_context().get_ca_certs(binary_form=True)
    return "\n".join([*map(ssl.DER_cert_to_PEM_cert, from_system), *map(_as_pem, files)])


def _system_file() -> Path | None:
    """The system's store, where that is one file."""
    path = ssl.get_default_verify_paths().cafile
    return Path(path) if path and sys.platform == "linux" else None


def _empty_context() -> ssl.SSLContext:
    if _system_file():
        # truststore would read this same store, but again for every connection.
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _named_authorities(cert: Path | None) -> list[Path]:
    paths = [cert] if cert else []
    paths += [Path(os.environ[name]) for name in _CA_VARIABLES if os.environ.get(name)]
    return list(dict.fromkeys(paths))


def _as_pem(path: Path) -> str:
    data = path.read_bytes()
    certificates = _CERTIFICATE.findall(text.decode(data))
    return "\n".join(certificates) or ssl.DER_cert_to_PEM_cert(data)


def _unreadable_authority(path: Path, error: OSError | ValueError) -> UsageError:
    is_content = isinstance(error, ssl.SSLError | ValueError)
    why = "it holds no PEM or DER certificate" if is_content else str(getattr(error, "strerror", error))
    return UsageError(f"cannot read certificates from {path}", why, hint="check --cert and SSL_CERT_FILE")


def _load_client_certificate(tls_context: ssl.SSLContext, path: Path) -> None:
    what = f"cannot use the client certificate {path}"

    def refuse_to_prompt() -> NoReturn:
        # OpenSSL would ask on the terminal, and a script would wait for ever.
        raise UsageError(
            what,
            "its key is encrypted",
            hint="add the output of `openssl pkey -in KEY` to the certificate, in a file that only you can read",
        )

    try:
        tls_context.load_cert_chain(path, password=refuse_to_prompt)
    except ssl.SSLError as error:
        is_mismatched = error.reason == "KEY_VALUES_MISMATCH"
        raise UsageError(
            what,
            "its key belongs to another certificate"
            if is_mismatched
            else "it must hold both the certificate and its private key, as PEM in plain ASCII",
            hint="join them with `cat CERT KEY`, or convert a .p12 or .pfx with `openssl pkcs12 -in FILE -nodes`",
        ) from error
    except OSError as error:
        raise UsageError(what, str(error.strerror), hint="check --client-cert, or pip's client-cert") from error
