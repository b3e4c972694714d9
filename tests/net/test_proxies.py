"""Proxies, mirrors and firewalls."""

from pathlib import Path

import pytest

from bundler.net.session import Network, Session
from tests.fakes.archives import wheel
from tests.fakes.server import Reply, closed_port, require_login
from tests.helpers import LINUX, notes

SECRET = "s3cr3t-w0rd"


def with_login(url, password=SECRET):
    return url.replace("://", f"://me:{password}@")


def test_a_nexus_proxy_of_the_pytorch_index(pypi, torch_index, serve, fetch, bundle):
    pypi.add(wheel("numpy"))
    torch_index.add_build("cu118", "2.7.1")
    nexus = serve(absent=403)
    nexus.routes = {f"/repository/pt{path}": reply for path, reply in torch_index.pages.routes.items()}
    nexus.routes["/repository/cu/simple/torch/"] = torch_index.pages.routes["/whl/cu118/torch/"]
    require_login(nexus, "me", SECRET)
    repository = with_login(f"{nexus.url}/repository")
    error = fetch("cu118", "torch", *LINUX, "--torch-index-url", f"{repository}/pt/whl/cu118", code=4).err
    assert f"403 Forbidden for {nexus.url}/whl/cu118/torch-2.7.1" in error
    assert "--mirror" in error
    flags = ["fetch", "cu118", "torch", *LINUX, "--json", "--no-installer", "-o", "b"]
    result = bundle(*flags, "--mirror", f"https://download.pytorch.org={repository}/pt")
    assert result.json["files"][1]["url"].startswith("https://download.pytorch.org/whl/cu118/torch-2.7.1%2Bcu118")
    assert SECRET not in result.out + result.err + error
    bundle(*flags, "--torch-index-url", f"{repository}/cu/simple", "--mirror", f"{nexus.url}/whl={repository}/pt/whl")


def test_a_blocked_file_host_is_named_and_a_dry_run_lists_it(pypi, fetch):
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
def test_a_407_names_the_scheme(serve, fetch, monkeypatch, scheme):
    proxy = serve()
    proxy.gate = lambda _: Reply(status=407, headers={"Proxy-Authenticate": "NTLM"})
    monkeypatch.setenv(f"{scheme}_proxy", with_login(proxy.url))
    error = fetch("none", "app", "-i", closed_port().replace("http", scheme), code=4).err
    assert "407, asking for NTLM" in error
    assert "--find-links" in error
    assert SECRET not in error


@pytest.mark.parametrize(
    ("no_proxy", "is_bypassed"),
    [("", False), ("127.0.0.1", True), ("corp.invalid, 127.0.0.0/8", True), ("10.0.0.0/8", False), ("*", True)],
)
def test_no_proxy_takes_hosts_and_networks(monkeypatch, no_proxy, is_bypassed):
    monkeypatch.setenv("NO_PROXY", no_proxy)
    proxy = Session(Network(proxy="proxy.invalid:3128")).proxy_for("https://127.0.0.1:8443/simple")
    assert proxy == (None if is_bypassed else "http://proxy.invalid:3128")


def test_a_malformed_proxy_is_explained_without_its_password(pypi, fetch, monkeypatch):
    monkeypatch.setenv("http_proxy", with_login(closed_port(), f"{SECRET}/1"))
    error = fetch("none", "app", "-v", code=2).err
    assert "percent-encode" in error
    assert SECRET not in error
