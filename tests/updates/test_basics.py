"""Updates: bundles that carry only what their base lacks."""

import shutil
from pathlib import Path

import pytest

from tests.fakes.archives import noise, wheel
from tests.helpers import LINUX, installed, manifest_of, snapshot, versions


@pytest.fixture
def old(pypi, fetch):
    pypi.add(wheel("big", "1", ["lib"], files={"big/data": noise(300_000)}), wheel("lib", "1"))
    fetch("none", "big", o="old")
    pypi.add(
        wheel("big", "2"), wheel("lib", "2"), wheel("small", requires=["lib"]), wheel("picky", requires=["lib>=2"])
    )


@pytest.mark.parametrize("base", ["old", "manifest.json"])
def test_pins_stay_and_only_what_is_new_is_carried(old, fetch, pypi, base):
    shutil.copy("old/manifest.json", ".")
    pypi.server.seen.clear()
    result = fetch("small", "--base", base, "--cache-dir", "empty").json
    assert versions(result) == {"big": "1", "lib": "1", "small": "1.0"}
    assert list(snapshot("b/wheels")) == ["small-1.0-py3-none-any.whl"]
    assert (result["changes"], result["base"]) == (["added small 1.0"], manifest_of("old")["id"])
    assert all("Range" in request.headers for request in pypi.server.asked("/files/big"))


def test_a_pin_moves_only_where_the_request_needs_it(old, fetch):
    assert fetch("picky", "--base", "old").json["changes"] == ["changed lib 1 to 2", "added picky 1.0"]


def test_it_installs_over_its_base_or_with_it(old, fetch, bundle):
    fetch("small", "--base", "old")
    fetch("picky", "--base", "b", o="c")
    bundle("verify", "c")
    for name in ("old", "b", "c"):
        bundle("install", name, "--venv", "over")
    bundle("install", "c", "--venv", "fresh", "--base", "b", "--base", "old")
    assert installed("over") == installed("fresh") == {"big": "1", "lib": "2", "small": "1.0", "picky": "1.0"}


def test_a_missing_or_wrong_base_changes_nothing(old, fetch, bundle):
    fetch("small", "--base", "old")
    fetch("none", "picky", o="wrong")
    bundle("install", "wrong", "--venv", "v")
    before = snapshot("v")
    assert "which is not installed here" in bundle("install", "b", "--venv", "v", code=5).err
    assert "is not the base" in bundle("install", "b", "--venv", "v", "--base", "wrong", code=5).err
    bundle("install", "b", "--venv", "new", code=5)
    assert snapshot("v") == before
    assert not Path("new").exists()


def test_one_that_changed_nothing_is_not_taken_for_its_base(old, fetch):
    assert fetch("--base", "old").json["changes"] == []
    assert "small" in versions(fetch("small", "--base", "old").json)


def test_it_never_replaces_its_own_base(old, fetch):
    fetch("--locked", "old", "--split", "2k", o="stick/p.zip")
    for base, output in (("old", "old"), (shutil.copy("old/manifest.json", "."), "old"), ("stick", "stick/p.zip")):
        assert "its own base" in fetch("small", "--base", base, o=output, code=2).err


def test_an_update_keeps_torch_and_its_companions_and_source(pypi, fetch, torch_index):
    pypi.add_cu117()
    pypi.add(wheel("six"))
    torch_index.add_build("cu117", "2.0.1", "0.15.2", "2.0.2", hashed=False)
    old = fetch("cu117", "--source", "pytorch", *LINUX, o="old").json
    new = fetch("cu117", "six", "--base", "old").json
    assert versions(new) == {**versions(old), "six": "1.0"}
    assert [file["path"] for file in new["files"] if file["carried"]] == ["wheels/six-1.0-py3-none-any.whl"]
