"""What a check or a rehearsal found is not undone later, and a mixture that nobody checked is imported."""

from pathlib import Path

import pytest

from tests.fakes.archives import wheel
from tests.helpers import installed, notes, versions
from tests.install.other_tools import install_as

NEEDS_OLD_NAME = "from lib import old_name"


def package(name, version, code="", requires=()):
    return wheel(name, version, requires, files={f"{name}/__init__.py": code})


@pytest.fixture(autouse=True)
def releases(pypi):
    pypi.add(package("lib", "1", "old_name = 1"), package("lib", "2"), package("six", "1"))
    pypi.add(package("app", "1", NEEDS_OLD_NAME, ["lib"]))


def test_a_limit_that_mending_set_stops_a_siblings_upgrade_and_goes_when_it_is_needless(fetch, install, pypi):
    fetch("none", "six", o="base")
    fetch("app", "--base", "base", o="mended")
    fetch("lib>=2", "--base", "base", o="sibling")
    install("base", "mended")

    assert "this update asks for lib>=2" in install("sibling", code=5).err

    pypi.add(package("app", "2", "", ["lib"]))
    fetch("--upgrade", "--base", "mended", o="upgraded")
    install("upgraded", "sibling")
    assert installed("v") == {"app": "2", "lib": "2", "six": "1"}


def test_a_second_bundle_that_breaks_the_firsts_package_fails_its_check(fetch, bundle):
    fetch("none", "app", o="first")
    fetch("none", "lib", o="second")
    bundle("install", "first", "--venv", "v")

    result = bundle("install", "second", "--venv", "v", code=1)

    assert "replaces what an earlier bundle asked for: lib<=1" in result.err
    assert "import app" in result.out + result.err and "old_name" in result.out + result.err


@pytest.mark.parametrize("order", [("upgrade", "addition"), ("addition", "upgrade")])
def test_two_updates_that_only_an_import_shows_to_clash_fail_the_check(fetch, install, bundle, order):
    fetch("none", "lib==1", o="base")
    fetch("lib>=2", "--base", "base", o="upgrade")
    fetch("app", "--base", "base", o="addition")
    install("base", order[0])

    result = bundle("install", order[1], "--venv", "v", code=1)

    assert "old_name" in result.out + result.err


def test_a_package_of_pips_that_breaks_is_only_a_warning(fetch, install, bundle):
    fetch("none", "lib==1", o="first")
    fetch("none", "lib", o="second")
    install("first")
    (install_as("pip", package("mine", "1", NEEDS_OLD_NAME, ["lib"])) / "REQUESTED").touch()

    result = bundle("install", "second", "--venv", "v")

    assert "old_name" in result.out + result.err


@pytest.mark.system
@pytest.mark.parametrize("base", ["base", "probe.json"])
def test_what_a_rehearsal_held_back_stays_until_the_next_one(fetch, install, bundle, pypi, base):
    Path("job.py").write_text("import lib\ndef main(): lib.old_name\nmain()")
    fetch("none", "lib", "--rehearse-script", "job.py", o="base")
    install("base")
    bundle("probe", "--venv", "v", "-o", "probe.json")

    update = fetch("--upgrade", "--base", base).json

    assert versions(update)["lib"] == "1" and "a later lib failed in the base's rehearsal" in notes(update)
    assert "this update is not" in notes(update, warning=True)
    assert "as you asked, but a later lib failed" in notes(fetch("lib==2", "--base", base).json, warning=True)
    pypi.add(package("lib", "3", "old_name = 3"))
    assert versions(fetch("--upgrade", "--base", base, "--rehearse-script", "job.py").json)["lib"] == "3"
