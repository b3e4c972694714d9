"""Where a bundle goes when no -o says, and what becomes of one that is there."""

from pathlib import Path

from tests.fakes.archives import wheel
from tests.helpers import LINUX, manifest_of, versions

NAME = "torch-2.0.1-cu117-linux-x86_64-py3.11"


def test_a_bundle_for_other_packages_keeps_its_folder(pypi, fetch):
    pypi.add_cu117()
    pypi.add(wheel("six"), wheel("tabulate"))
    paths = [fetch("cu117", name, *LINUX, o=None).json["path"] for name in ("six", "tabulate")]
    assert paths == [NAME, f"{NAME}-2"]
    assert "six" in versions(manifest_of(NAME))


def test_the_same_request_replaces_its_own_bundle_and_says_so_if_that_differed(pypi, fetch):
    pypi.add(wheel("app", requires=["lib"]), wheel("lib", "1"))
    first = fetch("none", "app", o=None).json
    assert "replaced" not in fetch("none", "app", o=None).err
    pypi.add(wheel("lib", "2"))
    assert f"this replaced {first['name']} (bundle {first['id'][:12]})" in fetch("none", "app", o=None).err
    assert [path.name for path in Path().glob("app-*")] == [first["path"]]


def test_an_update_knows_its_base_by_name(pypi, fetch):
    pypi.add(wheel("app"), wheel("more"))
    fetch("none", "app", *LINUX, o="old")
    assert fetch("more", "--base", "old").json["base_name"] == "app-1.0-linux-x86_64-py3.11"
    assert "an update to app-1.0-linux-x86_64-py3.11" in Path("b/README.txt").read_text()
