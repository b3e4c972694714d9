"""Small real bundles, on other Pythons and systems; and the product itself, installed."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.fakes.git import commit
from tests.helpers import AIR_GAP, LINUX, ROOT, evaluate, notes, python_in, shell, versions

pytestmark = pytest.mark.real


def test_hydra_is_current_since_its_antlr4_is_repacked(fetch, bundle):
    assert "repacked antlr4-python3-runtime" in notes(fetch("none", "hydra-core").json)
    shell(*AIR_GAP, sys.executable, "-S", "b/install.pyz", "--venv", "v")
    assert tuple(map(int, evaluate("v", "import hydra; print(hydra.__version__)").split(".")[:2])) >= (1, 3)


def test_a_release_with_no_wheel_for_the_python_says_so(fetch):
    assert "no wheel for Python 3.11" in fetch("none", "onnxoptimizer==0.2.7", *LINUX, code=3).err


def test_transformers_is_the_one_that_runs_on_old_torch(fetch):
    assert versions(fetch("cu117", "transformers", *LINUX, "--dry-run").json)["transformers"] == "4.49.0"


def test_every_offline_command_runs_on_python_3_8(fetch, tool, ssh_key, monkeypatch):
    key, public = ssh_key()
    fetch("none", "numpy", "tabulate", "--python", "3.8", "--key", key)
    monkeypatch.setenv("BUNDLE_PASSWORD", "correct-horse-battery-staple-42")
    old = [*AIR_GAP, tool("python3.8/bin/python3.8"), "-S"]
    for words in (
        "verify",
        "show",
        "probe",
        "report -o papers",
        "serve --export site",
        "pack -o out/p.zip --split 9M --encrypt",
    ):
        shell(*old, "b/install.pyz", *words.split())
    shell(*old, "out/install.pyz", "unpack", "-o", "back")
    shell(*old, "out/install.pyz", "--venv", "v", "--trust", public)
    assert not shell(*old, "back/install.pyz", "--venv", "v", "--json").json["changed"]
    assert evaluate("v", "import numpy, sys; print(numpy.ones(2).sum(), sys.version[:3])") == "2.0 3.8"
    assert "import numpy" in shell(*old, "b/install.pyz", "check", "--venv", "v").out
    shell("v/bin/tabulate", "--help")
    # The other kinds, and everything else in the installer, at least load.
    load = "import pkgutil, sys; sys.path.insert(0, 'b/install.pyz'); import bundler\n"
    shell(
        *old,
        "-c",
        load + "for m in pkgutil.walk_packages(bundler.__path__, 'bundler.'): 'main__' in m.name or __import__(m.name)",
    )
    # A newer Python than the libraries were chosen for finds the one that is asked for.
    shell(sys.executable, "-S", "b/install.pyz", "--venv", "w", "--interpreter", old[-2])
    assert "it is for Python 3.8" in shell(sys.executable, "-S", "b/install.pyz", "--venv", "x", code=6).err


def test_python_3_6_runs_the_probe_and_is_told_that_the_installer_needs_more(fetch, bundle, tool):
    python = tool("python3.6/bin/python3.6")
    bundle("probe", "--script", "-o", "probe.py")
    assert shell(python, "-IS", "probe.py").json["glibc"] == bundle("probe").json["glibc"]
    fetch("none", "six")
    assert "needs 3.8 or later" in shell(python, "b/install.pyz", code=6).err


@pytest.mark.system
def test_a_windows_cpu_bundle_installs_and_computes_under_wine(fetch, tool, tmp_path, monkeypatch):
    python = tool("windows-python/python.exe")
    for name, value in {
        "WINEPREFIX": tmp_path / "wine",
        "WINEDEBUG": "-all",
        "WINEPATH": python.parent / "Library/bin",
    }.items():
        monkeypatch.setenv(name, str(value))
    flags = ["torch==2.0.1", "torchvision", "--platform", "windows-x86_64", "--python", "3.11", "--split", "100M"]
    fetch("cpu", *flags, o="stick/p.zip")
    wine = [*AIR_GAP, "sh", "-c", 'cat /dev/null | wine "$@"; status=$?; wineserver -w; exit $status', "-"]
    install = [*wine, python, "stick/install.pyz", "--json", "--venv"]
    assert "too long for Windows" in shell(*install, "C:\\" + "x" * 150, code=6).err
    outcome = shell(*install, "C:\\my env").json
    assert [step["name"] for step in outcome["check"] if step["status"] != "ok"] == ["GPU kernel"]
    assert not shell(*install, "C:\\my env", "--no-check").json["changed"]
    assert "Normalizer" in shell(*wine, "C:\\my env\\Scripts\\normalizer.exe", "--version").out
    assert ".bundler" not in (tmp_path / "wine/drive_c/my env/Scripts/activate.bat").read_text()


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_it_runs_installed_outside_the_checkout(way, tmp_path):
    tracked = shell("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).out.splitlines()
    commit(tmp_path / "source", {name: (ROOT / name).read_bytes() for name in tracked if (ROOT / name).is_file()})
    shell(sys.executable, "-m", "venv", "tool")
    if way == "wheel":
        shell(python_in("tool"), "-m", "pip", "wheel", "--no-deps", "-w", "dist", "./source")
    shell(
        python_in("tool"),
        "-m",
        "pip",
        "install",
        *(Path("dist").glob("*.whl") if way == "wheel" else [f"git+{(tmp_path / 'source').as_uri()}"]),
    )
    shutil.rmtree("source")
    readme = re.search(r"(?m)^bundle (fetch .*)", (ROOT / "README.md").read_text("utf-8"))[1].split()
    assert (
        versions(shell("tool/bin/bundle", *readme, "--source", "pypi", "--dry-run", "--json").json)["torch"] == "2.0.1"
    )
    shell("tool/bin/bundle", "fetch", "none", "six", "-o", "b")
    shell(*AIR_GAP, sys.executable, "-S", "b/install.pyz", "--venv", "v")
    assert evaluate("v", "import six; print(six.PY3)") == "True"
