"""The installed environment answers URLs from its own files. `--add URL` makes them here, so that no job is run."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest

from bundler.python_env.store import hook_package
from tests.fakes.archives import noise, wheel
from tests.helpers import ROOT, evaluate, flip, python_in, reseal, shell, snapshot

URL = "https://data.example/big%20table.bin"
BODY = noise(700_000)
CLIENTS = f"""
import asyncio, hashlib, http.client, json, sys, urllib.request, httpx2, urllib3
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sys.exit(event))
url, tail = {URL!r}, {{"Range": "bytes=-5"}}

def by_http_client(headers):
    connection = http.client.HTTPSConnection("data.example")
    connection.request("GET", "/big%20table.bin", headers=headers)
    return connection.getresponse().read()

async def by_async_httpx(headers):
    async with httpx2.AsyncClient() as client, client.stream("GET", url, headers=headers) as response:
        return b"".join([chunk async for chunk in response.aiter_bytes()])

clients = [
    by_http_client,
    lambda headers: urllib.request.urlopen(urllib.request.Request(url, headers=headers)).read(),
    lambda headers: b"".join(urllib3.request("GET", url, headers=headers, preload_content=False).stream(999)),
    lambda headers: urllib3.ProxyManager("http://127.0.0.1:9").request("GET", url, headers=headers).data,
    lambda headers: httpx2.get(url.replace("%20", " "), headers=headers).content,
    lambda headers: asyncio.run(by_async_httpx(headers)),
]
assert urllib3.request("HEAD", url).headers["content-length"] == "{len(BODY)}"
print(json.dumps([[hashlib.sha256(get({{}})).hexdigest(), get(tail).hex()] for get in clients]))
"""


def read(url, **variables):
    code = f"import urllib.request as r; print(r.urlopen({url!r}).read())"
    result = shell(python_in("v"), "-B", "-c", f"try: exec({code!r})\nexcept OSError as e: print(e)", env=variables)
    return result.out.strip()


def test_every_client_gets_the_file_with_no_socket_bundle_or_variable(web, fetch, install, bundle, with_clients):

    web.routes["/big%20table.bin"] = BODY
    assert fetch("none", "--add", URL, *web.flags).json["format_version"] == 1
    assert "answers 1 URL" in install("b").out
    assert URL in bundle("status", "--venv", "v").out
    shutil.rmtree("b")
    os.rename("v", "moved")
    before = snapshot("moved")

    results = json.loads(
        shell(python_in("moved"), "-B", "-c", with_clients + CLIENTS, env={"https_proxy": "127.0.0.1:9"}).out
    )

    assert results == [[hashlib.sha256(BODY).hexdigest(), BODY[-5:].hex()]] * 6
    assert snapshot("moved") == before
    loaded = "import sys; print([name for name in sys.modules if name.startswith(('_bundle_replay', 'json', 'http'))])"
    assert evaluate("moved", loaded) == "['_bundle_replay']"


def test_other_urls_go_on_and_a_damaged_file_is_never_served(web, fetch, install):
    web.routes |= {"/a": b"carried", "/b": b"other"}
    manifest = fetch("none", "--add", f"{web.url}/a?token=hunter2").json
    install("b")
    web.routes["/a"] = b"live"

    assert read(f"{web.url}/a?token=hunter2") == "b'carried'"
    assert read(f"{web.url}/a?token=hunter2", BUNDLE_REPLAY="0") == "b'live'"
    assert read(f"{web.url}/a?token=another") == read(f"{web.url}/a") == "b'live'"
    assert read(f"{web.url}/b") == "b'other'"
    written = [json.dumps(manifest).encode(), *(path.read_bytes() for path in Path("v").rglob("*.json"))]
    assert not any(b"hunter2" in content for content in written)

    flip(next(Path("v/share").rglob("body")), 2)
    assert "is not as it was installed" in read(f"{web.url}/a?token=hunter2")
    assert "repaired" in install("b").out


def test_env_holds_with_no_activation_unless_the_user_has_their_own(pypi, fetch, install, bundle):
    Path("a").touch()
    manifest = fetch("none", "--add", "a", "--env", "MODE=a b=é", "--env", "MY_TOKEN=1").json
    assert manifest["format_version"] == 3
    assert "the value of MY_TOKEN is written in the bundle" in manifest["notes"][0]["text"]
    install("b")
    ask = [python_in("v"), "-X", "utf8", "-c", "import os; print(os.environ['MODE'], os.environ['MY_TOKEN'])"]
    assert shell(*ask, env={}).out == "a b=é 1\n"
    assert shell(*ask, env={"MODE": "mine"}).out == "mine 1\n"

    assert fetch("--locked", "b", o="again").json["id"] == manifest["id"]
    assert fetch("--base", "b", "--env", "MODE=new", o="update").json["changes"] == ["set MODE=new"]
    assert "replaced MODE" in install("update").out
    assert shell(*ask, env={}).out == "new 1\n"


def test_activation_sets_the_early_variables_that_are_still_wanted(pypi, fetch, install, bundle):
    def activated():
        return shell("sh", "-c", '. v/bin/activate; echo "$LC_PAPER/$LC_NAME"', env={"PATH": os.defpath}).out.strip()

    pypi.add(wheel("app"))
    fetch("none", "app", o="plain")
    fetch("none", "app", "--env", "LC_PAPER=C")
    install("b")
    bundle("probe", "--venv", "v", "-o", "probe.json")
    fetch("--base", "probe.json", "--env", "LC_NAME=POSIX", o="more")
    install("more")
    assert activated() == "C/POSIX"

    assert fetch("--base", "more", "--drop", "LC_NAME", o="less").json["changes"] == ["dropped LC_NAME"]
    assert "removed LC_NAME" in install("less").out
    assert activated() == "C/"
    install("plain", "--exact")
    assert activated() == "/"


@pytest.mark.parametrize("setting", ["MODE", "1A=2", "A=one\ntwo", "PATH=/bin"])
def test_a_variable_that_cannot_be_set_is_refused(fetch, setting):
    assert "--env" in fetch("none", "app", "--env", setting, code=2).err


@pytest.mark.parametrize(
    "forge",
    [
        lambda manifest: manifest["files"][0].update(replay_key="../../outside"),
        lambda manifest: manifest["environments"][0].update(variables={"../outside": "1"}),
    ],
)
def test_a_manifest_that_would_write_outside_the_store_is_refused(web, fetch, install, forge):
    web.routes["/a"] = b"a"
    fetch("none", "--add", f"{web.url}/a")
    reseal("b", forge)
    assert "manifest.json is damaged" in install("b", code=5).err


def test_install_copies_every_module_of_the_hook():
    assert {Path(name).name for name in hook_package()} == {path.name for path in ROOT.glob("bundler/replay/*.py")}
