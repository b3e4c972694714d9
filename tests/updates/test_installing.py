"""An install removes what an update drops, and updates do not undo each other."""

from pathlib import Path

import pytest

from tests.fakes.archives import wheel
from tests.helpers import installed, reseal, snapshot
from tests.install.other_tools import install_as, rewrite_as_released, uninstall

pytestmark = pytest.mark.usefixtures("world")


def said(result):
    return " ".join(result.err.split())


def test_what_is_dropped_goes_with_what_only_it_needed(fetch, install, bundle):
    fetch("none", "app[viz]", "tool", o="old")
    changes = fetch("--drop", "app", "--base", "old").json["changes"]
    result = install("old", "b")
    assert installed("v") == {"tool": "1.0", "lib": "2"}
    assert changes == ["dropped app 1", "dropped plot 1.0"]
    assert "removed app 1" in result.out and "removed plot 1.0" in result.out
    bundle("status", "--venv", "v")
    bundle("report", "b", "-o", "papers")
    assert "dropped plot 1.0" in Path("papers/review.html").read_text()

    bundle("rollback", "--venv", "v")
    assert "app" in installed("v")
    install("b", "old")
    assert "app" in installed("v")
    install("b")
    assert "app" not in installed("v")


def test_what_another_bundle_or_the_user_asked_for_stays(fetch, install):
    fetch("none", "app[viz]", "six", o="old")
    fetch("none", "six", o="other")
    fetch("--drop", "app,six", "--base", "old")
    install("old", "other")
    (install_as("pip", wheel("mine", requires=["lib"])) / "REQUESTED").touch()
    result = install("b")
    assert installed("v") == {"six": "1.0", "mine": "1.0", "lib": "2"}
    assert "six, but it stays: another bundle asked for it" in said(result)


def test_an_environment_from_an_older_release_loses_what_is_dropped(fetch, install):
    fetch("none", "app", "six", o="old")
    reseal("old", lambda manifest: manifest.pop("request"))
    fetch("--drop", "app", "--base", "old")
    install("old")
    rewrite_as_released("v")
    install("b")
    assert installed("v") == {"six": "1.0"}


@pytest.mark.parametrize("order", [("upgrade", "addition"), ("addition", "upgrade")])
@pytest.mark.parametrize(("pin", "change"), [("lib", "--upgrade-package=lib"), ("lib==2", "lib==3")])
def test_two_updates_of_one_base_both_hold(fetch, install, world, order, pin, change):
    fetch("none", "app", pin, o="old")
    world()
    fetch(change, "--base", "old", o="upgrade")
    fetch("tool", "--base", "old", o="addition")
    install("old", order[0])
    install(order[1], flags=["--base", "old"])
    assert installed("v") == {"app": "1", "lib": "3", "tool": "1.0"}


def test_a_siblings_drop_is_not_undone_and_leaves_what_this_one_needs(fetch, install):
    fetch("none", "app[viz]", o="old")
    fetch("tool", "--base", "old", o="addition")
    fetch("--drop", "app", "--base", "old", o="removal")
    install("old", "addition", "removal", "addition")
    assert installed("v") == {"tool": "1.0", "lib": "2"}


@pytest.mark.parametrize("change", ["lib>=3", "--upgrade-package=lib"])
def test_updates_that_conflict_are_refused_with_the_probe_command(fetch, install, world, change):
    fetch("none", "app", o="old")
    world()
    fetch(change, "--base", "old", o="upgrade")
    fetch("old-user", "--base", "old")
    install("old", "upgrade")
    before = snapshot("v")
    error = said(install("b", flags=["--base", "old"], code=5))
    assert "old-user 1.0 needs lib<2, and another bundle has installed lib 3" in error and "probe --venv" in error
    assert snapshot("v") == before
    assert "takes lib back from 3 to 1" in said(install("b", flags=["--force"]))


def test_no_downgrade_is_silent(fetch, install):
    fetch("none", "app", "lib>=2", o="old")
    fetch("lib==1", "--base", "old")
    fetch("none", "lib==1", o="whole")
    assert "warning: this takes lib back from 2 to 1" in said(install("old", "b"))
    assert "an earlier bundle asked for: lib>=2" in said(install("old", "whole"))


def test_an_update_that_skips_one_of_its_chain_needs_only_that_ones_files(fetch, install, world):
    fetch("none", "app", "six", o="old")
    world()
    fetch("-P", "lib", "--base", "old", o="first")
    fetch("--drop", "six", "--base", "first", o="second")
    fetch("tool", "--base", "second")
    assert "lib 3 is left to that base" in said(install("old", "b", code=5))
    install("b", flags=["--base", "first"])
    assert installed("v") == {"app": "1", "lib": "3", "tool": "1.0"}


def test_what_pip_changed_stays_if_every_requirement_holds(fetch, install):
    fetch("none", "app", "lib<9", o="old")
    fetch("tool", "--base", "old")
    install("old")
    uninstall("lib")
    install_as("pip", wheel("lib", "9"))
    assert "asks for lib<9, and pip has installed lib 9" in said(install("b", code=5))
    uninstall("lib")
    install_as("pip", wheel("lib", "5"))
    install("b")
    assert installed("v") == {"app": "1", "lib": "5", "tool": "1.0"}


def test_two_changes_to_the_code_of_one_version_conflict(fetch, install):
    def build(code):
        return wheel("mine", files={"mine/code.py": code}).save(Path(code))

    fetch("none", build("zero"), o="old")
    changes = fetch(build("one"), "--base", "old", o="first").json["changes"]
    assert changes == ["changed the code of mine 1.0, under the same version"]
    fetch(build("two"), "--base", "old", o="second")
    fetch("six", "--base", "old")
    assert "changes mine, and so has another bundle" in said(install("old", "first", "b", "second", code=5))
    assert next(Path("v").rglob("site-packages/mine/code.py")).read_text() == "one"


def test_two_updates_may_drop_everything_between_them(fetch, install, bundle):
    fetch("none", "six", "plot", o="old")
    fetch("--drop", "six", "--base", "old", o="first"), fetch("--drop", "plot", "--base", "old")
    install("old", "first", "b")
    assert installed("v") == {}
    bundle("status", "--venv", "v")
