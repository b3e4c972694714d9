"""The check of an environment with no torch, and of what the user's own settings would hide."""

import shutil
import sys
import venv
from pathlib import Path

import pytest

from tests.fakes.archives import wheel
from tests.helpers import site_of


def steps(result):
    return {step["name"]: step for step in result.json["check"]}


def test_with_no_torch_it_imports_what_was_asked_for(put, bundle):
    put(wheel("app", requires=["lib"], files={"app/__init__.py": "import lib"}), wheel("lib"))
    assert list(steps(bundle("check", "--venv", "v", "--json"))) == ["start Python", "import app"]

    shutil.rmtree(site_of("v") / "lib")
    assert "No module named 'lib'" in bundle("check", "--venv", "v", code=1).err


def test_an_environment_that_no_bundle_went_into_still_fails_for_want_of_torch(bundle, empty_venv):
    assert "No module named 'torch'" in bundle("check", "--venv", "v", code=1).err


@pytest.mark.parametrize(("rival", "hides"), [("lib/__init__.py", True), ("lib.py", True), ("lib/data.txt", False)])
def test_install_and_check_name_a_module_that_pythonpath_hides(put, bundle, monkeypatch, rival, hides):
    Path("theirs", rival).parent.mkdir(parents=True)
    Path("theirs", rival).touch()
    monkeypatch.setenv("PYTHONPATH", str(Path("theirs").absolute()))

    for result in (put(wheel("app", requires=["lib"]), wheel("lib")), bundle("check", "--venv", "v", "--json")):
        assert ("PYTHONPATH" in steps(result)) == hides
        assert not hides or f"load lib from {Path('theirs').absolute()}" in steps(result)["PYTHONPATH"]["detail"]


def test_a_pythonhome_that_keeps_python_from_starting_is_named(put, bundle, monkeypatch):
    put(wheel("app"))
    monkeypatch.setenv("PYTHONHOME", "elsewhere")
    assert steps(bundle("check", "--venv", "v", "--json"))["PYTHONHOME"]["status"] == "warning"


@pytest.mark.skipif(sys.platform != "linux", reason="lays out a user's site-packages as Linux has it")
def test_in_a_venv_the_users_own_site_packages_come_later_and_hide_nothing(put, monkeypatch):
    venv.create("v", symlinks=True, system_site_packages=True)
    theirs = Path("user", site_of("v").relative_to("v"))
    theirs.mkdir(parents=True)
    (theirs / "app.py").touch()
    monkeypatch.setenv("PYTHONUSERBASE", str(Path("user").absolute()))
    assert steps(put(wheel("app"))) == {}
