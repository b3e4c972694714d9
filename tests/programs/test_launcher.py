"""install.sh: what it checks before it runs anything, and where it finds its files."""

import os
import shutil
from pathlib import Path

import pytest

from tests.fakes.conda import command
from tests.helpers import flip, installed, shell

pytestmark = pytest.mark.system


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch, installer_libraries):
    """The folder that install.sh works in, which it must leave empty."""
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setenv("BUNDLE_TMPDIR", str(folder))
    yield folder
    assert os.listdir(folder) == []


def test_it_takes_the_arguments_of_install_and_the_other_commands(carry):
    carry("python", installer=True, o="my stick")

    assert shell("sh", "my stick/install.sh", "verify", "--json").json["problems"] == []
    shell("sh", "my stick/install.sh", "--venv", "my env")
    assert installed("my env") == {"app": "1.0"}
    assert shell("sh", "install.sh", "status", "--venv", "../my env", "--json", cwd="my stick").json["ok"]
    assert "sh install.sh" in shell("sh", "my stick/install.sh", "instal", code=2).err


@pytest.mark.parametrize("pattern", ["install.pyz", "programs/*/micromamba", "programs/*/python-*"])
def test_it_runs_nothing_that_was_altered_or_is_missing(carry, pattern):
    carry("python", installer=True)
    (path,) = Path("b").glob(pattern)

    flip(path, 30)
    assert f"{path.name} is altered, so it is not run" in shell("sh", "b/install.sh", "--venv", "v", code=5).err
    path.unlink()
    assert f"{path.name} is missing" in shell("sh", "b/install.sh", "--venv", "v", code=5).err
    assert not Path("v").exists()


def test_a_bundle_for_another_platform_is_refused(carry):
    carry("python", flags=["--platform", "macos-arm64"], installer=True)
    assert "it is for macos-arm64; this machine is linux" in shell("sh", "b/install.sh", code=6).err


def test_it_opens_a_split_and_encrypted_pack_as_its_read_me_says(carry, monkeypatch):
    monkeypatch.setenv("BUNDLE_PASSWORD", "correct-horse-battery-staple-42")
    carry("python", flags=["--split", "500k", "--encrypt"], installer=True, o="stick/p.zip")
    lines = Path("stick/p.README.txt").read_text().splitlines()
    typed = [line for line in lines if line.strip().startswith("sh install.sh install")]

    shell("sh", "-c", typed[0], cwd="stick")

    assert installed("stick/bundle-env") == {"app": "1.0"}


def test_an_update_starts_on_the_python_that_its_base_installed(carry, channel):
    channel.add("tool", "1.0", command("tool", "one"))
    carry("python", installer=True)
    carry("tool", flags=["--base", "b"], installer=True, o="update")
    shell("sh", "b/install.sh", "--venv", "v")
    shutil.rmtree("b")

    shell("sh", "update/install.sh", "--venv", "v")

    assert shell("v/programs/bin/tool").out == "one\n"
