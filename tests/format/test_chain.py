"""An update and its bases, joined into one whole bundle."""

import shutil
from pathlib import Path

import pytest

from tests.fakes.archives import wheel
from tests.helpers import flip, installed, manifest_of, snapshot

RELEASED = Path(__file__).with_name("format-1")


@pytest.fixture
def chain(pypi, fetch):
    """`second` adds a package to `first`, and `third` moves one on."""
    pypi.add(wheel("app", requires=["lib"]), wheel("lib"), wheel("more"))
    fetch("none", "app", o="first.zip")
    fetch("more", "--base", "first.zip", o="second")
    pypi.add(wheel("lib", "2.0"))
    fetch("lib==2.0", "--base", "second", o="third")


def test_a_chain_in_any_order_gives_the_bundle_that_one_fetch_would(chain, bundle, fetch):
    bundle("pack", "third", "--base", "first.zip", "--base", "second", "-o", "stick/whole.zip")
    bundle("unpack", "stick", "-o", "joined")
    fetch("none", "app", "more", "lib==2.0", o="direct")

    assert manifest_of("joined")["id"] == manifest_of("direct")["id"] == manifest_of("third")["id"]
    assert snapshot("joined").keys() == snapshot("direct").keys()
    assert Path("joined/requirements.txt").read_text() == Path("direct/requirements.txt").read_text()
    assert "update" not in Path("joined/README.txt").read_text()
    bundle("install", "stick", "--venv", "v")
    assert installed("v") == {"app": "1.0", "lib": "2.0", "more": "1.0"}


def test_the_missing_link_of_a_chain_is_named(chain, bundle):
    first_name = bundle("show", "first.zip", "--json").json["name"]
    error = bundle("pack", "third", "--base", "second", "-o", "whole.zip", code=5).err
    assert f"is an update to {first_name} (bundle " in error
    assert "app-1.0-py3-none-any.whl" in error
    assert not Path("whole.zip").exists()


def test_a_damaged_base_or_a_bundle_that_is_no_update_is_refused(chain, bundle):
    assert "is a whole bundle already" in bundle("pack", "first.zip", "--base", "third", "-o", "x.zip", code=2).err
    flip("second/wheels/more-1.0-py3-none-any.whl", 9)
    error = bundle("pack", "third", "--base", "second", "--base", "first.zip", "-o", "x.zip", code=5).err
    assert "more-1.0-py3-none-any.whl is altered" in error


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs OpenSSH")
def test_the_whole_is_signed_afresh_or_says_that_it_is_not(chain, bundle, ssh_key):
    key, public = ssh_key()
    bundle("sign", "second", "--key", key)
    joining = ["pack", "second", "--trust", public, "--base", "first.zip", "-o", "stick/whole.zip"]
    assert "the whole bundle is unsigned" in bundle(*joining).err
    bundle(*joining, "--key", key)
    bundle("verify", "stick", "--trust", public)


def test_an_update_of_the_first_release_joins_too(bundle):
    bundle("unpack", RELEASED / "update", "--base", RELEASED / "base", "-o", "whole")
    bundle("install", "whole", "--venv", "v", "--force")
    assert installed("v") == {"app": "1.0", "lib": "1.0", "more": "1.0"}
    assert "--base" not in Path("whole/README.txt").read_text()
