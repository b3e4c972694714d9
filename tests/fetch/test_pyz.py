"""install.pyz on a Python that has nothing else.

These tests do not use the pins of manifests/installer.toml, which would need the network: their install.pyz holds the
releases that are installed here. tests/real builds it from the pins.
"""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.fakes.archives import wheel
from tests.helpers import installed, python_in, shell, snapshot


@pytest.fixture
def bare(pypi, fetch, installer_libraries):
    """Runs a Python with no pip and no packages."""
    pypi.add(wheel("app", scripts=["app = app:main"]))
    fetch("none", "app", installer=True)
    shell(sys.executable, "-m", "venv", "--without-pip", "bare")
    return lambda *words, code=0, **variables: shell(
        python_in("bare"), *words, code=code, env={**os.environ, **variables}
    )


def test_alone_it_installs_the_bundle_beside_it(bare):
    shutil.move("b", "moved here")
    before = snapshot("moved here")
    bare("moved here/install.pyz")
    assert installed("bundle-env") == {"app": "1.0"}
    assert snapshot("moved here") == before


def test_it_takes_the_other_offline_commands(bare):
    assert bare("b/install.pyz", "verify", "--json").json["ok"]
    assert "requested -> app 1.0" in bare("b/install.pyz", "show", "--why", "app").out
    assert "def describe" in bare("b/install.pyz", "probe", "--script").out
    bare("b/install.pyz", "report", "-o", "papers")
    assert "fetch" not in bare("b/install.pyz", "--help").out.partition("Commands:")[2].split()
    assert "for the connected host" in bare("b/install.pyz", "fetch", code=2).err


def test_with_no_temp_folder_and_no_md5_it_still_installs(bare):
    no_md5 = (
        "import hashlib, runpy, sys; del hashlib.md5; sys.argv[:1] = []; runpy.run_path(sys.argv[0], "
        "run_name='__main__')"
    )
    bare("-c", no_md5, "b/install.pyz", "--venv", "v", BUNDLE_TMPDIR="missing", TMPDIR="missing")
    assert installed("v") == {"app": "1.0"}


def test_it_decrypts_with_its_own_libraries_and_tidies_them_away(bare, bundle):
    secret = bundle("pack", "b", "-o", "stick/p.zip", "--encrypt", "--split", "1M", "--json").json["passphrase"]
    Path("private").mkdir()
    bare("stick/install.pyz", "--venv", "v", BUNDLE_PASSWORD=secret, BUNDLE_TMPDIR="private")
    assert installed("v") == {"app": "1.0"}
    assert not os.listdir("private")
    assert (
        "BUNDLE_TMPDIR"
        in bare("stick/install.pyz", "verify", code=1, BUNDLE_PASSWORD=secret, BUNDLE_TMPDIR="missing").err
    )
