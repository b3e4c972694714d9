"""What format 1 wrote opens, whole, in every later release. Never regenerate these files."""

import shutil
from pathlib import Path

import pytest

from tests.helpers import installed, snapshot

KEPT = Path(__file__).with_name("format-1")


@pytest.fixture(autouse=True)
def passphrase(monkeypatch):
    monkeypatch.setenv("BUNDLE_PASSWORD", "format-one-is-kept-for-good")


def test_the_pack_holds_the_folder_and_an_update_installs_with_it(bundle):
    bundle("unpack", KEPT / "pack", "-o", "back")
    assert snapshot("back") == snapshot(KEPT / "base")
    bundle("install", KEPT / "update", "--base", KEPT / "pack", "--venv", "v", "--force")
    assert installed("v") == {"app": "1.0", "lib": "1.0", "more": "1.0"}


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs OpenSSH")
@pytest.mark.parametrize("name", ["base", "pack"])
def test_its_signatures_hold(bundle, name):
    assert bundle("verify", KEPT / name, "--trust", KEPT / "key.pub", "--json").json["problems"] == []


def test_a_code_that_it_printed_names_the_same_file(bundle):
    sent = bundle("pack", KEPT / "base", "--only", (KEPT / "code.txt").read_text(), "-o", "again", "--json").json
    assert sent["files"] == ["wheels/lib-1.0-py3-none-any.whl"]
