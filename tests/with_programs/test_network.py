"""A fetch through Debian's tinyproxy and nginx, with a private CA, passwords and a client certificate."""

import base64
import hashlib
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
import trustme

from bundler.net import transfer
from tests.fakes.archives import noise, wheel
from tests.fakes.server import closed_port
from tests.helpers import installed, versions

pytestmark = pytest.mark.system

NGINX = """
daemon off; master_process off; pid {here}/nginx.pid; events {{}}
http {{
  access_log {here}/nginx.log; types {{ text/html html; }} default_type application/octet-stream;
  client_body_temp_path {here}/t; proxy_temp_path {here}/t; fastcgi_temp_path {here}/t;
  uwsgi_temp_path {here}/t; scgi_temp_path {here}/t;
  server {{
    listen 127.0.0.1:{port} ssl; ssl_certificate {here}/server.pem; ssl_certificate_key {here}/server.pem;
    auth_basic private; auth_basic_user_file {here}/users; root {here}/site;
  }}
  server {{
    listen 127.0.0.1:{guarded_port} ssl; ssl_certificate {here}/server.pem; ssl_certificate_key {here}/server.pem;
    ssl_verify_client on; ssl_client_certificate {here}/ca.pem; root {here}/site;
  }}
}}
"""


def start(stack, port, *command):
    with open(f"{Path(command[0]).name}.out", "w") as log:
        process = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
    stack.callback(process.kill)
    for _ in range(200):
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    pytest.fail(f"{command[0]} did not start: {Path(log.name).read_text()}")


@pytest.fixture
def site(pypi, fetch, bundle, tmp_path):
    """nginx serves an exported bundle on two ports: one wants a password, and one a client certificate."""
    pypi.add(wheel("app", "1.0+local", ["lib"], files={"app/data": noise(900_000)}), wheel("lib"))
    fetch("none", "app", "--cache-dir", "seed-cache", o="seed")
    bundle("serve", "seed", "--export", "site")
    authority = trustme.CA()
    authority.cert_pem.write_to_path("ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path("server.pem")
    authority.issue_cert("me@example.invalid").private_key_and_cert_chain_pem.write_to_path("me.pem")
    Path("users").write_text("me:{SHA}" + base64.b64encode(hashlib.sha1(b"p@ss word").digest()).decode())
    web, guarded, proxy = (int(closed_port().rpartition(":")[2]) for _ in range(3))
    Path("nginx.conf").write_text(NGINX.format(here=tmp_path, port=web, guarded_port=guarded))
    Path("proxy.conf").write_text(
        f"Listen 127.0.0.1\nPort {proxy}\nBasicAuth gate opensesame\nLogLevel Connect\n"
        f"ConnectPort {web}\nConnectPort {guarded}\n"
    )
    with ExitStack() as stack:
        start(
            stack, web, shutil.which("nginx") or "/usr/sbin/nginx", "-e", "stderr", "-c", str(tmp_path / "nginx.conf")
        )
        start(stack, proxy, "tinyproxy", "-d", "-c", "proxy.conf")
        yield SimpleNamespace(web=web, guarded=guarded, proxy=proxy)


def test_each_obstacle_is_named_until_all_are_passed(site, fetch, bundle, monkeypatch):
    web, proxy = site.web, site.proxy
    monkeypatch.setattr(transfer, "BLOCK", 200_000)
    flags = ["none", "app", "-v", "-i", f"https://127.0.0.1:{web}/simple"]
    monkeypatch.setenv("HTTPS_PROXY", closed_port())
    assert "cannot reach the proxy" in fetch(*flags, code=4).err
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{proxy}")
    assert "407, asking for Basic" in fetch(*flags, code=4).err
    monkeypatch.setenv("HTTPS_PROXY", f"http://gate:opensesame@127.0.0.1:{proxy}")
    assert "the proxy blocked" in fetch("none", "app", "-i", closed_port().replace("http", "https"), code=4).err
    assert "unknown CA" in fetch(*flags, code=4).err
    assert "wants a login" in fetch(*flags, "--cert", "ca.pem", code=4).err
    result = fetch(*flags[:-1], f"https://me:p%40ss%20word@127.0.0.1:{web}/simple", "--cert", "ca.pem")
    assert not any(secret in result.out + result.err for secret in ("opensesame", "p%40ss", "p@ss"))
    assert f"CONNECT 127.0.0.1:{web}" in Path("tinyproxy.out").read_text()
    assert Path("nginx.log").read_text().count('whl HTTP/1.1" 206') >= 5
    bundle("install", "b", "--venv", "v")
    assert installed("v") == {"app": "1.0+local", "lib": "1.0"}


@pytest.mark.parametrize("through_proxy", [False, True])
def test_nginx_lets_in_only_the_right_client_certificate(site, fetch, monkeypatch, through_proxy):
    if through_proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"http://gate:opensesame@127.0.0.1:{site.proxy}")
    flags = ["none", "app", "-i", f"https://127.0.0.1:{site.guarded}/simple", "--cert", "ca.pem"]
    trustme.CA().issue_cert("other@example.invalid").private_key_and_cert_chain_pem.write_to_path("other.pem")
    assert "--client-cert FILE" in fetch(*flags, code=4).err
    assert "did not accept the client certificate" in fetch(*flags, "--client-cert", "other.pem", code=4).err
    assert versions(fetch(*flags, "--client-cert", "me.pem").json) == {"app": "1.0+local", "lib": "1.0"}
