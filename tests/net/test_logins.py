"""A login or a token reaches its own server, and no other."""

import socket
from pathlib import Path

import pytest

from bundler.net import logins
from bundler.net.session import Network, Session
from tests.fakes.archives import wheel
from tests.fakes.indexes import Index
from tests.fakes.server import Reply, redirect, require_login
from tests.helpers import versions

SECRET = "s3cr3t-w0rd"


def with_login(url, password=SECRET):
    return url.replace("://", f"://me:{password}@")


@pytest.mark.parametrize("way", ["url", "netrc", "PIP_INDEX_URL", "UV_DEFAULT_INDEX", "config", "variable"])
def test_credentials_work_and_reach_no_log_manifest_or_other_host(serve, fetch, monkeypatch, way):
    index, storage = Index(serve(), "/artifactory/api/pypi/all"), serve()
    app = index.add(wheel("lib"), wheel("app", requires=["lib"]))
    storage.routes["/blob"] = app.data
    redirect = Reply(status=302, headers={"Location": f"{storage.url}/blob?X-Amz-Signature={SECRET}"})
    index.server.routes[f"{index.prefix}/files/{app.filename}"] = redirect
    require_login(index.server, "me", SECRET)
    Path("netrc").write_text(f"machine elsewhere login a password b\ndefault login me password {SECRET}")
    flags = {"url": ["-i", with_login(index.url)], "netrc": ["-i", index.url], "variable": ["-r", "r.txt"]}.get(way, [])
    Path("r.txt").write_text(f"-i {with_login(index.url, '${TOKEN}')}")
    Path("pip.conf").write_text(f"[global]\nindex-url = {with_login(index.url)}", "utf-8-sig")
    monkeypatch.setenv("TOKEN", SECRET)
    if way == "netrc":
        # netrc goes by host name alone, so the other server needs a name of its own.
        monkeypatch.setattr(
            "socket.getaddrinfo", lambda _, *rest, resolve=socket.getaddrinfo: resolve("127.0.0.1", *rest)
        )
        redirect.headers["Location"] = redirect.headers["Location"].replace("127.0.0.1", "127.0.0.2")
        Path("netrc").write_text(f"machine 127.0.0.1 login me password {SECRET}")
    elif not flags:
        monkeypatch.setenv(*(("PIP_CONFIG_FILE", "pip.conf") if way == "config" else (way, with_login(index.url))))
    result = fetch("none", "app", "-v", *flags)
    assert set(versions(result.json)) == {"app", "lib"}
    assert SECRET not in result.out + result.err + "".join(path.read_text() for path in Path("b").glob("*.*"))
    assert [request.headers.get("Authorization") for request in storage.seen] == [None]


@pytest.mark.parametrize("password", ["wrong-" + SECRET, f"a/{SECRET}", f"{SECRET}#1", f"a@{SECRET}"])
def test_a_bad_login_is_explained_without_being_shown(pypi, fetch, password):
    require_login(pypi.server, "me", SECRET)
    result = fetch("none", "app", "-v", "-i", with_login(pypi.url, password), code=None)
    assert result.code in (2, 4)
    assert SECRET not in result.out + result.err
    assert SECRET not in fetch("none", "app", "-i", f"me:{password}@{pypi.server.host}", code=2).err


@pytest.mark.parametrize(
    ("given_for", "asked", "is_sent"),
    [
        ("http://example.invalid", "http://example.invalid:80", True),
        ("https://example.invalid:443", "https://EXAMPLE.invalid", True),
        ("http://example.invalid", "https://example.invalid", True),
        ("https://example.invalid", "http://example.invalid", False),
        ("https://example.invalid", "https://example.invalid:8443", False),
        ("https://example.invalid", "https://files.example.invalid", False),
    ],
)
def test_a_login_follows_its_server_however_that_is_spelt(given_for, asked, is_sent):
    known = logins.Logins(pytest.fail)
    known.admit(with_login(f"{given_for}/simple"))
    assert known.authorization(f"{asked}/files/a.whl") == (logins.basic(f"me:{SECRET}".encode()) if is_sent else None)


def test_a_bearer_token_does_not_follow_a_redirect_to_another_server(serve):
    hub, storage = serve(), serve()
    hub.routes["/file"], storage.routes["/blob"] = redirect(f"{storage.url}/blob"), b"weights"
    session = Session(Network())
    session.add_token(hub.url, SECRET)
    assert session.read(f"{hub.url}/file", 99)[0] == b"weights"
    assert hub.seen[0].headers["Authorization"] == f"Bearer {SECRET}"
    assert "Authorization" not in storage.seen[0].headers
    assert SECRET not in session.redact(f"bad token {SECRET}")


def test_a_netrc_that_cannot_be_read_is_named_but_not_quoted(pypi, fetch):
    pypi.add(wheel("app"))
    Path("netrc").write_text(f"machine 127.0.0.1 login me {SECRET} password")
    error = fetch("none", "app").err
    assert "netrc is not used" in error
    assert SECRET not in error
