"""Private CAs, and servers that ask who we are."""

import shutil
import ssl
from pathlib import Path

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from bundler.errors import UsageError
from bundler.net import tls
from bundler.net.git import Checkout, GitRepository
from bundler.net.session import Network, Session
from tests.fakes.archives import wheel
from tests.fakes.git import commit, publish
from tests.fakes.indexes import Index
from tests.fakes.server import redirect
from tests.helpers import versions


@pytest.fixture
def private(serve):
    """An index over TLS from a private CA, whose certificate is in ca.pem."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path("ca.pem")
    index = Index(serve(tls=context))
    index.add(wheel("app"))
    return index


def test_a_private_ca_is_named_and_never_waved_through(private, fetch):
    error = fetch("none", "app", "-i", private.url, code=4).err
    assert f"{private.server.host} comes from an unknown CA" in error
    assert "--cert" in error
    assert not private.server.seen


@pytest.mark.parametrize("way", ["flag", "der", "utf-16", "SSL_CERT_FILE", "PIP_CERT"])
def test_a_private_ca_is_trusted_when_given(private, fetch, monkeypatch, way):
    pem = Path("ca.pem").read_text()
    Path("ca.pem").write_bytes(
        {"der": ssl.PEM_cert_to_DER_cert(pem), "utf-16": pem.encode("utf-16")}.get(way, pem.encode())
    )
    if way.isupper():
        monkeypatch.setenv(way, "ca.pem")
    assert versions(fetch("none", "app", "-i", private.url, *([] if way.isupper() else ["--cert", "ca.pem"])).json)


def test_a_certificate_with_no_key_identifier_gets_its_own_message(serve, fetch, monkeypatch):
    authority = trustme.CA()
    leaf = authority.issue_cert("127.0.0.1")
    sound = x509.load_pem_x509_certificate(leaf.cert_chain_pems[0].bytes())
    names = sound.extensions.get_extension_for_class(x509.SubjectAlternativeName)
    bare = x509.CertificateBuilder(
        sound.issuer,
        sound.subject,
        sound.public_key(),
        1,
        sound.not_valid_before_utc,
        sound.not_valid_after_utc,
        [names],
    )
    signed = bare.sign(serialization.load_pem_private_key(authority.private_key_pem.bytes(), None), hashes.SHA256())
    Path("leaf.pem").write_bytes(leaf.private_key_pem.bytes() + signed.public_bytes(serialization.Encoding.PEM))
    authority.cert_pem.write_to_path("ca.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("leaf.pem")
    index = Index(serve(tls=context))
    index.add(wheel("app"))
    monkeypatch.setattr(tls, "python_flags", lambda: ssl.VERIFY_X509_STRICT)
    flags = ["none", "app", "-i", index.url]
    assert "Missing Authority Key Identifier" in fetch(*flags, "--cert", "ca.pem", code=4).err
    fetch(*flags, "--cert", "ca.pem", "--no-strict-x509")
    assert "unknown CA" in fetch(*flags, "--no-strict-x509", code=4).err


@pytest.fixture
def guarded(serve):
    """Makes an index that lets in only the holder of me.pem. Its own CA is in ca.pem."""

    def start(newest=ssl.TLSVersion.TLSv1_3):
        authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        authority.configure_trust(context)
        context.verify_mode, context.maximum_version = ssl.CERT_REQUIRED, newest
        authority.cert_pem.write_to_path("ca.pem")
        authority.issue_cert("me@example.invalid").private_key_and_cert_chain_pem.write_to_path("me.pem")
        index = Index(serve(tls=context))
        index.add(wheel("app"))
        return index

    return start


@pytest.mark.parametrize("newest", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_server_that_wants_a_client_certificate_is_given_one(guarded, fetch, newest):
    flags = ["none", "app", "-i", guarded(newest).url, "--cert", "ca.pem", "--retries", "1"]
    error = fetch(*flags, code=4).err
    assert "--client-cert" in error
    assert "clock" not in error
    assert versions(fetch(*flags, "--client-cert", "me.pem").json) == {"app": "1.0"}


def test_pips_client_certificate_is_used(guarded, plan, monkeypatch):
    Path("pip.conf").write_text("[global]\nclient-cert = me.pem\ncert = ca.pem")
    monkeypatch.setenv("PIP_CONFIG_FILE", "pip.conf")
    assert versions(plan("none", "app", "-i", guarded().url)) == {"app": "1.0"}


def test_a_client_certificate_from_another_ca_is_named_as_the_fault(guarded, fetch):
    url = guarded(ssl.TLSVersion.TLSv1_2).url
    trustme.CA().issue_cert("me@example.invalid").private_key_and_cert_chain_pem.write_to_path("me.pem")
    error = fetch("none", "app", "-i", url, "--cert", "ca.pem", "--client-cert", "me.pem", code=4).err
    assert "did not accept the client certificate" in error


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("no key", "both the certificate and its private key"),
        ("another key", "belongs to another certificate"),
        ("encrypted", "its key is encrypted"),
        ("absent", "No such file"),
    ],
)
def test_a_client_certificate_that_cannot_be_used_says_why(fault, words):
    authority = trustme.CA()
    mine = authority.issue_cert("me@example.invalid")
    encrypted = serialization.load_pem_private_key(mine.private_key_pem.bytes(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.BestAvailableEncryption(b"word")
    )
    keys = {"no key": b"", "another key": authority.private_key_pem.bytes(), "encrypted": encrypted}
    if fault in keys:
        Path("me.pem").write_bytes(mine.cert_chain_pems[0].bytes() + keys[fault])
    with pytest.raises(UsageError, match=words):
        tls.context(None, Path("me.pem"), strict=True)


def test_a_redirect_from_https_to_http_is_not_followed(private, serve, fetch):
    plain = serve()
    private.server.routes["/simple/app/"] = redirect(f"{plain.url}/simple/app/")
    assert "from https to http" in fetch("none", "app", "-i", private.url, "--cert", "ca.pem", code=4).err
    assert not plain.seen


def test_a_mirror_rule_mends_a_redirect_to_http(private, plan):
    plain_url = private.server.url.replace("https", "http")
    private.server.routes["/old/app/"] = redirect(f"{plain_url}/simple/app/")
    flags = ["-i", f"{private.server.url}/old", "--cert", "ca.pem", "--mirror", f"{plain_url}={private.server.url}"]
    assert versions(plan("none", "app", *flags)) == {"app": "1.0"}


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_git_gets_the_ca_and_the_client_certificate(guarded, tmp_path):
    head = commit(tmp_path / "repo", {"a": "1"})
    url = publish(tmp_path / "repo", guarded().server)
    Path("ca.der").write_bytes(ssl.PEM_cert_to_DER_cert(Path("ca.pem").read_text()))
    Path("out").mkdir()
    session = Session(Network(cert=Path("ca.der"), client_cert=Path("me.pem")))
    assert Checkout(session, GitRepository(url), tmp_path / "out").fetch() == {".": head}
