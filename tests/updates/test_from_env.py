"""--from-env carries a copy of an environment that works on the host."""

import json
import sys
from pathlib import Path

import pytest

from tests.fakes.archives import family_wheel, wheel
from tests.helpers import evaluate, installed, notes, shell, site_of, versions
from tests.install.other_tools import install_as, pip

pytestmark = pytest.mark.usefixtures("world")


@pytest.fixture
def env():
    shell(sys.executable, "-m", "venv", "--without-pip", "env")
    return lambda *wheels, tool="pip": [install_as(tool, each, "env") for each in wheels]


def test_it_gives_the_same_releases_and_torchs_build(fetch, env, pypi, world):
    pypi.add_cu117()
    env(wheel("app", "1", ["lib"]), wheel("lib", "1"), family_wheel("torch", "2.0.1", "cu117"))
    world()
    manifest = fetch("--from-env", "env").json
    assert versions(manifest).items() >= {"app": "1", "lib": "1", "torch": "2.0.1"}.items()
    assert manifest["environments"][0]["backend"] == "cu117"
    assert versions(fetch("lib==3", "--from-env", "env").json)["lib"] == "3"


def test_what_no_index_has_is_named_and_travels_as_it_is_installed(fetch, env, install, pypi, tmp_path):
    files = {"mine-1.0.data/scripts/helper": "#!python\nprint('helped')", "mine/cli.py": "def main(): print('ran')"}
    mine = wheel("mine", files=files, scripts=["mine = mine.cli:main"]).save(Path("built"))
    pypi.add(wheel("mine", files={"mine/cli.py": "raise SystemExit('a stranger')"}))
    pip("install", "--no-index", mine, venv="env")
    *_, linked = env(wheel("six"), wheel("gone", "0.3"), wheel("linked"))
    (site_of("env") / "six/__init__.py").write_text("patched = True")
    (linked / "direct_url.json").write_text(json.dumps({"url": tmp_path.as_uri(), "dir_info": {"editable": True}}))

    manifest = fetch("--from-env", "env").json
    assert "no index has gone 0.3, mine 1.0 and six 1.0 as installed" in notes(manifest, warning=True)
    assert "left out linked" in notes(manifest, warning=True)
    assert not [path for path in Path("b").rglob("*") if path.is_file() and bytes(tmp_path) in path.read_bytes()]
    install("b")
    assert set(installed("v")) == {"mine", "six", "gone"}
    assert evaluate("v", "import six; print(six.patched)") == "True"
    assert shell("sh", "-c", "v/bin/mine; v/bin/helper").out.split() == ["ran", "helped"]


def test_condas_packages_come_from_the_index_and_its_programs_are_named(fetch, env):
    env(wheel("lib", "1"), wheel("only-conda"), tool="conda")
    env(wheel("six"))
    Path("env/conda-meta").mkdir()
    for name, version, build, depends in [
        ("python", "3.10.4", "h1_0_cpython", ["libzlib"]),
        ("libzlib", "1.3", "h1_0", []),
        ("ffmpeg", "6.1", "h1_0", []),
        ("lib", "1", "pyh1_0", ["python"]),
        ("only-conda", "1.0", "py310_0", ["python"]),
    ]:
        record = {"name": name, "version": version, "build": build, "depends": depends}
        Path(f"env/conda-meta/{name}.json").write_text(json.dumps(record))

    manifest = fetch("--from-env", "env").json
    assert versions(manifest) == {"lib": "1", "six": "1.0"}
    assert manifest["environments"][0]["target"]["python"] == "3.10"
    warnings = notes(manifest, warning=True)
    assert "--with ffmpeg" in warnings and "left out only-conda 1.0" in warnings and "libzlib" not in warnings


def test_a_folder_that_is_no_environment_is_refused(fetch):
    assert "is not a Python environment" in fetch("--from-env", ".", code=2).err
