"""--only and --exact"""

from pathlib import Path

import pytest

from bundler.errors import UsageError
from bundler.format.manifest import Package
from bundler.install.selection import select
from tests.fakes.archives import wheel
from tests.helpers import installed, site_of, snapshot
from tests.install.other_tools import install_as

PACKAGES = [
    Package("vision-kit", "1", requested=True),
    Package("audio", "1", requested=True),
    Package("torch", "1", required_by=("vision-kit", "audio", "triton")),
    Package("triton", "1", required_by=("torch",)),
    Package("pillow", "1", required_by=("vision-kit",)),
]


@pytest.mark.parametrize(
    ("only", "taken"),
    [
        (["Vision_Kit"], {"vision-kit": True, "torch": False, "triton": False, "pillow": False}),
        (["triton"], {"triton": True, "torch": False}),
        (["pillow", "audio"], {"pillow": True, "audio": True, "torch": False, "triton": False}),
        (["pillow, torch,"], {"pillow": True, "torch": True, "triton": False}),
    ],
)
def test_only_takes_the_named_as_asked_for_and_all_that_they_need(only, taken):
    assert {package.name: package.requested for package in select(PACKAGES, only)} == taken


@pytest.mark.parametrize(
    ("name", "hint"), [("pilow", "did you mean pillow?"), ("zebra==1", "names alone"), ("", "names alone")]
)
def test_only_refuses_a_name_that_the_bundle_lacks(name, hint):
    with pytest.raises(UsageError) as refusal:
        select(PACKAGES, [name])
    assert hint in refusal.value.hint


def test_part_of_a_bundle_installs_with_the_rest_missing_from_the_stick(pypi, fetch, bundle):
    pypi.add(wheel("app", requires=["lib"]), wheel("lib"), wheel("large"), wheel("pip"))
    fetch("none", "app", "large", "pip")
    Path("b/wheels/large-1.0-py3-none-any.whl").unlink()
    assert "`--only pip`" in bundle("install", "b", "--venv", "v", "--only", "app").err
    assert set(installed("v")) == {"app", "lib"}


def test_exact_lists_and_removes_the_rest_but_for_pip_and_condas_and_can_be_undone(put, bundle):
    put(wheel("earlier", requires=["pip"], scripts=["earlier = earlier:main"]), wheel("pip"))
    install_as("uv", wheel("theirs"))
    install_as("conda", wheel("condas"))
    before = snapshot("v", state=False)

    result = put(wheel("app"), flags=["--exact"])
    assert [change["name"] for change in result.json["changes"] if change["action"] == "remove"] == [
        "earlier",
        "theirs",
    ]
    assert "--exact leaves condas and pip" in result.err
    assert set(installed("v")) == {"app", "pip", "condas"}
    assert (site_of("v") / "pip/__init__.py").exists()
    assert not list(Path("v").glob("*/earlier*"))

    bundle("rollback", "--venv", "v")
    assert snapshot("v", state=False) == before
