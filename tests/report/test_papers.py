import json
import subprocess
import sys
import urllib.error
import urllib.request
from html.parser import HTMLParser
from pathlib import Path

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from tests.fakes.archives import sdist, wheel
from tests.helpers import BUNDLE, LINUX, flip, shell

HOSTILE = '<script>alert(1)</script> & "more"'


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags |= {tag, *(name for name, _ in attributes)}

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def papers(pypi, torch_index, fetch, bundle, monkeypatch, installer_libraries):
    monkeypatch.setattr("bundler.report.page.SCAN_LIMIT", 100_000)
    cudnn = wheel(
        "nvidia-cudnn", headers=["License: NVIDIA Proprietary Software"], files={"libcudnn.so.8": bytes(10**5)}
    )
    pypi.add(
        cudnn, wheel("numpy", headers=["License: Apache 2.0"]), sdist(wheel("odd", headers=[f"License: {HOSTILE}"]))
    )
    torch_index.add_build("cu117", "2.0.1", requires=["nvidia-cudnn", "odd"], hashed=False)
    manifest = fetch("torch==2.0.1+cu117", "--build-sdists", *LINUX, installer=True).json
    bundle("report", "b", "-o", "papers")
    return manifest, Path("papers/sbom.cdx.json").read_text(), Page(Path("papers/review.html").read_text("utf-8"))


def test_cases_25_and_26_the_sbom_is_valid_and_scanners_know_its_names(papers):
    manifest, sbom, _ = papers
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(sbom) is None
    components = {component["name"]: component for component in json.loads(sbom)["components"]}
    torch = components["torch"]
    assert (torch["version"], torch["purl"]) == ("2.0.1+cu117", "pkg:pypi/torch@2.0.1")
    assert torch["hashes"][0]["content"] == manifest["files"][-1]["sha256"]
    assert components["nvidia-cudnn"]["licenses"] == [{"expression": "LicenseRef-NVIDIA-Proprietary-Software"}]
    assert components["numpy"]["licenses"] == [{"expression": "Apache-2.0"}]
    assert "click" in components
    depends = {row["ref"]: row["dependsOn"] for row in json.loads(sbom)["dependencies"]}
    assert components["nvidia-cudnn"]["bom-ref"] in depends[torch["bom-ref"]]


def test_cases_23_and_26_the_page_puts_first_what_deserves_a_look(papers):
    first = papers[2].text.partition("What deserves a look")[2].partition("What it is for")[0]
    assert "nvidia-cudnn 1.0: NVIDIA Proprietary Software (torch \u2192 nvidia-cudnn)" in first
    assert "nobody upstream vouches for (1)" in first
    assert "odd-1.0-py3-none-any.whl, from" in first.partition("Built on the fetching host")[2]
    assert "nvidia_cudnn" in first.partition("Too large to scan (1)")[2]
    assert "nvidia_cudnn-1.0-py3-none-any.whl: 1 inside" in first.partition("Executables")[2]


def test_metadata_stays_text_and_the_page_loads_nothing(papers):
    assert HOSTILE in papers[2].text
    assert not papers[2].tags & {"script", "link", "img", "src", "href"}


def test_no_papers_are_written_for_a_damaged_bundle(pypi, fetch, bundle):
    pypi.add(wheel("app"))
    fetch("none", "app")
    flip("b/wheels/app-1.0-py3-none-any.whl", 9)
    for command in (["report", "-o", "out"], ["serve", "--export", "out"], ["serve", "--port", "0"]):
        bundle(*command, "b", code=5)
    assert not Path("out").exists()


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
    assert Page(Path("site/simple/index.html").read_text()).text.split() == ["Index", "app", "lib"]
