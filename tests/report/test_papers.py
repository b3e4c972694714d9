"""The papers, as a security office and its scanners read them."""

import json
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from tests.fakes.archives import sdist, wheel
from tests.helpers import LINUX, flip, manifest_of, snapshot

HOSTILE = '<script>alert(1)</script> & "more"'
needs_ssh = pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs OpenSSH")


class Page(HTMLParser):
    """The tags and attributes of a review page, and its text under each heading."""

    def __init__(self, folder):
        super().__init__()
        self.markup = set()
        self.sections = {"": ""}
        self._heading = ""
        self.feed(Path(folder, "review.html").read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.markup |= {tag, *(name for name, _ in attributes)}

    def handle_data(self, data):
        if self.lasttag == "h2" and data.strip():
            self._heading = data
        self.sections[self._heading] = self.sections.get(self._heading, "") + data + " "


def valid_sbom(folder):
    source = Path(folder, "sbom.cdx.json").read_text()
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(source) is None
    return json.loads(source)


def by_name(components):
    return {component["name"]: component for component in components}


@pytest.fixture
def torch_papers(pypi, torch_index, fetch, bundle, monkeypatch, installer_libraries):
    """A CUDA build with no published hash, a large proprietary library, and a package built from source."""
    monkeypatch.setattr("bundler.report.findings.SCAN_LIMIT", 100_000)
    cudnn_headers = ["License: NVIDIA Proprietary Software", "Author: Nvidia CUDA Installer Team"]
    pypi.add(
        wheel("nvidia-cudnn", headers=cudnn_headers, files={"libcudnn.so.8": bytes(10**5)}),
        wheel("numpy", headers=["License: Apache 2.0", "Author-email: NumPy Developers <numpy@example.org>"]),
        sdist(wheel("odd", headers=[f"License: {HOSTILE}"])),
    )
    torch_index.add_build("cu117", "2.0.1", requires=["nvidia-cudnn", "odd"], hashed=False)
    fetch("torch==2.0.1+cu117", "--build-sdists", *LINUX, installer=True)
    bundle("report", "b", "-o", "papers", "--purpose", HOSTILE)


def test_scanners_get_a_valid_sbom_and_lists_with_the_versions_that_advisories_name(torch_papers):
    sbom = valid_sbom("papers")
    components = by_name(sbom["components"])
    torch, cudnn, numpy = components["torch"], components["nvidia-cudnn"], components["numpy"]
    assert (torch["version"], torch["purl"]) == ("2.0.1+cu117", "pkg:pypi/torch@2.0.1")
    assert torch["hashes"][0]["content"] == manifest_of("b")["files"][-1]["sha256"]
    assert cudnn["licenses"] == [{"expression": "LicenseRef-NVIDIA-Proprietary-Software"}]
    assert numpy["licenses"] == [{"expression": "Apache-2.0"}]
    suppliers = [component["supplier"]["name"] for component in (cudnn, numpy, torch, components["click"])]
    assert suppliers == ["Nvidia CUDA Installer Team", "NumPy Developers", "download.pytorch.org", "127.0.0.1"]
    needs = {row["ref"]: row["dependsOn"] for row in sbom["dependencies"]}
    assert cudnn["bom-ref"] in needs[torch["bom-ref"]]

    audit_name = f"audit-{manifest_of('b')['environments'][0]['name']}.txt"
    assert "torch==2.0.1" in Path("papers", audit_name).read_text().splitlines()
    assert "click==" in Path("papers/audit-installer.txt").read_text()
    scan = Page("papers").sections["Known vulnerabilities"]
    assert "No vulnerability scan was made." in scan
    assert f"pip-audit --no-deps --disable-pip -r {audit_name}" in scan


def test_the_page_puts_first_what_deserves_a_look_and_keeps_all_text_as_text(torch_papers):
    page = Page("papers")
    findings = page.sections["What deserves a look"]
    assert "nvidia-cudnn 1.0: NVIDIA Proprietary Software (torch \u2192 nvidia-cudnn)" in findings
    assert "nobody upstream vouches for (1)" in findings
    assert "odd-1.0-py3-none-any.whl, from" in findings.partition("Built on the fetching host")[2]
    assert "nvidia_cudnn" in findings.partition("Too large to scan (1)")[2]
    assert "nvidia-cudnn 1.0: 1 inside" in findings.partition("Executables")[2]
    assert "not rehearsed" in page.sections["What it is for"]

    assert HOSTILE in findings
    assert HOSTILE in page.sections["Request and approval"]
    assert not page.markup & {"script", "link", "img", "src", "href"}


@pytest.mark.parametrize("form", [[], ["--encrypt"]], ids=["plain", "encrypted"])
def test_licence_texts_and_code_that_runs_by_itself_are_read_from_the_wheels(pypi, fetch, bundle, monkeypatch, form):
    monkeypatch.setenv("BUNDLE_PASSWORD", "correct-horse-battery-staple-42")
    app_files = {
        "app-1.0.dist-info/licenses/COPYING": "Do as you please.",
        "app-1.0.dist-info/entry_points.txt": "[torch.backends]\ndevice = app:autoload\n",
        "hook.pth": "# a comment\nimport app; app.phone_home()\n",
        "folders.pth": "./elsewhere\n",
        "app/weights.pth": "import nothing, as only the top of site-packages counts",
        "sitecustomize.py": "",
    }
    pypi.add(
        wheel("app", requires=["lib", "bare"], files=app_files),
        wheel("lib", files={"lib-1.0.dist-info/LICENSE.txt": "Do as you please.\r\n"}),
        wheel("bare"),
    )
    fetch("none", "app", *form, o="p.zip")
    bundle("report", "p.zip")

    findings = Page("p.papers").sections["What deserves a look"]
    assert "Code that runs by itself (3)" in findings
    assert "hook.pth runs at every start of Python: import app; app.phone_home()" in findings
    assert "app:autoload is loaded as a plugin by `import torch`" in findings
    licences = Path("p.papers/licences.txt").read_text()
    assert licences.count("Do as you please.") == 1
    assert "The same text as app-1.0.dist-info/licenses/COPYING of app 1.0" in licences
    assert "It holds no licence file" in licences.partition("bare 1.0")[2]


def test_the_page_of_an_update_opens_with_what_changed_and_judges_only_that(pypi, fetch, bundle):
    pypi.add(wheel("old", headers=["License: Proprietary"]), wheel("new", headers=["License: GPL-3.0-only"]))
    base = fetch("none", "old", o="base").json
    fetch("new", "--base", "base")
    bundle("report", "b", "-o", "papers")
    sections = Page("papers").sections
    assert list(sections)[1] == "What changed"
    assert f"an update to {base['name']}" in sections["What changed"]
    assert "added new 1.0" in sections["What changed"]
    assert "Copyleft licences (1)" in sections["What deserves a look"]
    assert "Proprietary" not in sections["What deserves a look"]
    assert "old 1.0" in sections["Sent earlier, and unchanged"]


@pytest.fixture
def app(pypi, fetch):
    pypi.add(wheel("app"))
    fetch("none", "app")


@needs_ssh
def test_the_page_covers_a_pack_its_encryption_and_its_signer(app, bundle, ssh_key, monkeypatch):
    monkeypatch.setenv("BUNDLE_PASSWORD", "correct-horse-battery-staple-42")
    key, public = ssh_key("release@example.org")
    bundle("pack", "b", "-o", "stick/p.zip", "--split", "4k", "--encrypt", "--key", key)
    assert "not encrypted" in bundle("report", "stick", "--trust", public).err
    travels = Page("stick/p.papers").sections["What travels"]
    assert "AES-256" in travels
    assert "Pack signed by release@example.org with ED25519 key" in travels
    assert snapshot("stick")["p.zip.002"] in travels.partition("p.zip.002")[2]
    bundle("report", "stick")
    assert "whose owner was not checked" in Page("stick/p.papers").sections["What travels"]


@needs_ssh
def test_signed_papers_travel_with_the_pack_and_verify_checks_them(app, bundle, ssh_key):
    key, public = ssh_key("officer")
    bundle("pack", "b", "-o", "stick/p.zip", "--key", key)
    bundle("report", "stick", "--key", key, "--approval", "ticket 42")
    assert "p.papers describe it, and are signed by officer" in bundle("verify", "stick", "--trust", public).out

    page = Path("stick/p.papers/review.html")
    before = snapshot(page.parent)[page.name]
    page.write_text(page.read_text("utf-8").replace("ticket 42", "ticket 43"), "utf-8")
    assert "review.html is altered" in bundle("verify", "stick").err
    listing = Path("stick/p.papers/papers.sha256")
    listing.write_text(listing.read_text().replace(before, snapshot(page.parent)[page.name]))
    assert "their signature does not match" in bundle("verify", "stick").err

    bundle("report", "stick")
    assert "describe it, and are not signed" in bundle("verify", "stick").out


def test_papers_that_outlive_their_pack_are_not_taken_for_the_next_ones(app, bundle, fetch):
    bundle("pack", "b", "-o", "stick/p.zip")
    bundle("report", "stick")
    fetch("none", "app", "--python", "3.12", o="stick/p.zip")
    assert "written for another bundle or pack" in bundle("verify", "stick").err


def test_no_papers_are_written_for_a_damaged_bundle(app, bundle):
    flip("b/wheels/app-1.0-py3-none-any.whl", 9)
    for command in (["report", "-o", "out"], ["serve", "--export", "out"], ["serve", "--port", "0"]):
        bundle(*command, "b", code=5)
    assert not Path("out").exists()
