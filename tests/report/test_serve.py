"""A bundle's wheels as a package index, for the real pip and uv."""

import json
import re
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from tests.fakes.archives import wheel
from tests.helpers import BUNDLE, shell


def install_from(url):
    for tool in (["pip", "install"], ["uv", "pip", "install", "--python", sys.executable]):
        shell(sys.executable, "-m", *tool, "--target", tool[0] + "-site", "--index-url", url, "app")
        assert Path(tool[0] + "-site/lib-1.0+cu117.dist-info").is_dir()


def test_pip_and_uv_install_from_a_served_pack(pypi, fetch):
    pypi.add(wheel("app", requires=["lib"]), wheel("lib", "1.0+cu117"))
    fetch("none", "app", "--split", "1k", o="p.zip")
    with subprocess.Popen(
        [*BUNDLE, "serve", "p.zip", "--port", "0", "--json"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            (url,) = json.loads("".join(iter(server.stdout.readline, "}\n")) + "}")["index_urls"]
            assert url.startswith("http://127.0.0.1:")
            install_from(url)
            with pytest.raises(urllib.error.HTTPError, match="404"):
                urllib.request.urlopen(url + "%2e%2e/manifest.json")
        finally:
            server.kill()


def test_an_export_is_the_same_index_and_an_update_adds_to_it(pypi, fetch, bundle):
    pypi.add(wheel("app", requires=["lib"]), wheel("lib", "1.0+cu117"))
    fetch("none", "lib", o="old")
    fetch("app", "--base", "old")
    bundle("serve", "old", "--export", "site")
    (url,) = bundle("serve", "b", "--export", "site", "--json").json["index_urls"]
    install_from(url)
    assert re.findall(r">(\w+)</a>", Path("site/simple/index.html").read_text()) == ["app", "lib"]
