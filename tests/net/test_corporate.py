"""Proxies, private CAs, logins, mirrors and firewalls."""

import base64
import json
import shutil
import socket
import ssl
from pathlib import Path

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from bundler.net import tls
from tests.fakes.archives import wheel
from tests.fakes.indexes import Index
from tests.fakes.server import Reply, closed_port
from tests.helpers import LINUX, notes, snapshot, versions

SECRET = "s3cr3t-w0rd"


def lock(server, user="me"):
    expected = "Basic " + base64.b64encode(f"{user}:{SECRET}".encode()).decode()
    server.gate = lambda headers: None if headers.get("Authorization") == expected else Reply(status=401)


def with_login(url, password=SECRET):
    return url.replace("://", f"://me:{password}@")


@pytest.fixture
def private(serve):
    """An index over TLS from a private CA, whose certificate is in ca.pem."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path("ca.pem")
    index = Index(serve(tls=context))
    index.add(wheel("app"))
    return index


def test_case_17_a_private_ca_is_named_and_never_waved_through(private, fetch):
    error = fetch("none", "app", "-i", private.url, code=4).err
    assert f"{private.server.host} comes from an unknown CA" in error
    assert "--cert" in error
    assert not private.server.seen


@pytest.mark.parametrize("way", ["flag", "der", "utf-16", "SSL_CERT_FILE", "PIP_CERT"])
def test_case_17_a_private_ca_is_trusted_when_given(private, fetch, monkeypatch, way):
    pem = Path("ca.pem").read_text()
    Path("ca.pem").write_bytes(
        {"der": ssl.PEM_cert_to_DER_cert(pem), "utf-16": pem.encode("utf-16")}.get(way, pem.encode())
    )
    if way.isupper():
        monkeypatch.setenv(way, "ca.pem")
    assert versions(fetch("none", "app", "-i", private.url, *([] if way.isupper() else ["--cert", "ca.pem"])).json)


def test_case_17_a_certificate_with_no_key_identifier_gets_its_own_message(serve, fetch, monkeypatch):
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


@pytest.mark.parametrize("way", ["url", "netrc", "PIP_INDEX_URL", "UV_DEFAULT_INDEX", "config", "variable"])
def test_credentials_work_and_reach_no_log_manifest_or_other_host(serve, fetch, monkeypatch, way):
    index, storage = Index(serve(), "/artifactory/api/pypi/all"), serve()
    app = index.add(wheel("lib"), wheel("app", requires=["lib"]))
    storage.routes["/blob"] = app.data
    redirect = Reply(status=302, headers={"Location": f"{storage.url}/blob?X-Amz-Signature={SECRET}"})
    index.server.routes[f"{index.prefix}/files/{app.filename}"] = redirect
    lock(index.server)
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
    lock(pypi.server)
    result = fetch("none", "app", "-v", "-i", with_login(pypi.url, password), code=None)
    assert result.code in (2, 4)
    assert SECRET not in result.out + result.err
    assert SECRET not in fetch("none", "app", "-i", f"me:{password}@{pypi.server.host}", code=2).err


def test_a_token_in_a_path_stays_out_of_the_manifest(serve, fetch, monkeypatch):
    index = Index(serve(), f"/{SECRET}")
    index.add(wheel("app"))
    monkeypatch.setenv("GEMFURY", SECRET)
    Path("r.txt").write_text(f"-i {index.server.url}/${{GEMFURY}}/simple\napp")
    result = fetch("none", "-r", "r.txt", "-v")
    assert SECRET not in result.out + result.err
    assert "${GEMFURY}" in result.json["files"][0]["url"]
    fetch("--locked", shutil.copy("b/manifest.json", "."), "--cache-dir", "empty", o="again")


@pytest.mark.parametrize("flags", [["--extra-index-url", "private"], ["-i", "private", "--extra-index-url", "public"]])
def test_a_public_package_cannot_stand_in_for_a_private_one(pypi, serve, plan, fetch, flags):
    ours = Index(serve())
    ours.add(wheel("internal", "1", ["lib"]))
    pypi.add(wheel("internal", "99"), wheel("lib"))
    flags = [{"private": ours.url, "public": pypi.url}.get(flag, flag) for flag in flags]
    assert versions(plan("none", "internal", *flags)) == {"internal": "1", "lib": "1.0"}
    for status in (401, 403, 500):
        ours.server.gate = lambda _, status=status: Reply(status=status)
        assert str(status) in fetch("none", "internal", *flags, code=4).err
    assert not pypi.server.asked("internal")


def test_case_15_a_nexus_proxy_of_the_pytorch_index(pypi, torch_index, serve, fetch, bundle):
    pypi.add(wheel("numpy"))
    torch_index.add_build("cu118", "2.7.1")
    nexus = serve(absent=403)
    nexus.routes = {f"/repository/pt{path}": reply for path, reply in torch_index.pages.routes.items()}
    nexus.routes["/repository/cu/simple/torch/"] = torch_index.pages.routes["/whl/cu118/torch/"]
    lock(nexus)
    repository = with_login(f"{nexus.url}/repository")
    error = fetch("cu118", "torch", *LINUX, "--torch-index-url", f"{repository}/pt/whl/cu118", code=4).err
    assert f"403 Forbidden for {nexus.url}/whl/cu118/torch-2.7.1" in error
    assert "--mirror" in error
    flags = ["fetch", "cu118", "torch", *LINUX, "--json", "--no-installer", "-o", "b"]
    result = bundle(*flags, "--mirror", f"https://download.pytorch.org={repository}/pt")
    assert result.json["files"][1]["url"].startswith("https://download.pytorch.org/whl/cu118/torch-2.7.1%2Bcu118")
    assert SECRET not in result.out + result.err + error
    bundle(*flags, "--torch-index-url", f"{repository}/cu/simple", "--mirror", f"{nexus.url}/whl={repository}/pt/whl")


def test_case_16_a_blocked_file_host_is_named_and_a_dry_run_lists_it(pypi, fetch):
    blocked = closed_port()
    app = pypi.add(wheel("app"), url=f"{blocked}/app-1.0-py3-none-any.whl")
    assert f"cannot reach {blocked[7:]}" in fetch("none", "app", code=4).err
    planned = fetch("none", "app", "--dry-run").json
    assert set(planned["hosts"]) == {pypi.server.host, blocked[7:]}
    assert (planned["files"][0]["sha256"], planned["files"][0]["size"]) == (app.sha256, len(app.data))
    assert "may be incomplete" in notes(planned, warning=True)
    assert not Path("b").exists()


def test_a_dry_run_that_cannot_read_an_index_names_the_hosts_that_it_knows(pypi, bundle, serve, monkeypatch):
    proxy = serve()
    proxy.gate = lambda _: Reply(status=403)
    monkeypatch.setenv("https_proxy", proxy.url)
    error = bundle("fetch", "cpu", "--platform", "linux-x86_64", "--dry-run", "--json", code=4).json["error"]
    hosts = {pypi.server.host, "download.pytorch.org", "download-r2.pytorch.org"}
    assert set(error["why"][-1].partition(": ")[2].split(", ")) == hosts
    assert "--dry-run" not in error["hint"]


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_case_18_a_407_names_the_scheme(serve, fetch, monkeypatch, scheme):
    proxy = serve()
    proxy.gate = lambda _: Reply(status=407, headers={"Proxy-Authenticate": "NTLM"})
    monkeypatch.setenv(f"{scheme}_proxy", with_login(proxy.url))
    error = fetch("none", "app", "-i", closed_port().replace("http", scheme), code=4).err
    assert "407, asking for NTLM" in error
    assert "--find-links" in error
    assert SECRET not in error


def test_case_18_files_from_a_browser_need_no_network(pypi, fetch, bundle, installer_libraries):
    pypi.add(wheel("app", requires=["lib"]), wheel("lib"))
    planned = fetch("none", "app", "--dry-run", installer=True).json
    text = bundle("fetch", "none", "app", "--dry-run").out
    Path("plan.json").write_text(json.dumps(planned), "utf-16")
    Path("downloads").mkdir()
    for number, file in enumerate(planned["files"] + planned["installer"]):
        assert f"{file['url']}\n    {file['size']} bytes, sha256 {file['sha256']}" in text
        Path("downloads", f"download ({number})").write_bytes(
            pypi.server.routes[file["url"].removeprefix(pypi.server.url)]
        )
    fetch("none", "app", o="online", installer=True)
    pypi.server.seen.clear()
    fetch("--locked", "plan.json", "-f", "downloads", "--cache-dir", "empty", installer=True)
    assert not pypi.server.seen
    assert snapshot("b/wheels") == snapshot("online/wheels")
    assert snapshot("b")["install.pyz"] == snapshot("online")["install.pyz"]


def test_find_links_fetches_only_the_rest_and_ignores_a_bad_copy(pypi, fetch):
    good, bad = wheel("good"), wheel("bad")
    pypi.add(good, bad)
    good.save(Path("downloads"))
    bad.save(Path("downloads")).write_bytes(bad.data[:-9])
    assert "is not the published file" in fetch("none", "good", "bad", "-f", "downloads").err
    assert [request.path for request in pypi.server.asked("/files/")] == [f"/files/{bad.filename}"]
