"""Version limits as old packages wrote them."""

import pytest
from packaging.requirements import InvalidRequirement, Requirement

from bundler.target import pep508
from tests.fakes.archives import wheel
from tests.helpers import installed


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("torch (>=1.9.*)", "torch>=1.9"),
        ("PyYAML >=5.1.*, !=5.4.*", "PyYAML>=5.1,!=5.4.*"),
        ("urllib3>=1.2<2", "urllib3>=1.2,<2"),
        ("h5py[a,b2] (>=7.2.0 <8.0.0)", "h5py[a,b2]>=7.2.0,<8.0.0"),
        ("lib (!=~5.0,>=4.12)", "lib!=5.0.*,>=4.12"),
        ("lib!=3.0*", "lib!=3.0.*"),
        ("lib (>=3.6.*,)", "lib>=3.6"),
        ("pytz (>dev)", "pytz>0.dev0"),
        ("lib>=9.0.0a1.0", "lib>=9.0.0a1"),
        ("lib>='2.7'; python_version<'3.9'", "lib>=2.7; python_version<'3.9'"),
    ],
)
def test_a_slip_is_read_as_it_was_meant(written, meant):
    assert pep508.parse(written) == Requirement(meant)


def test_a_line_beyond_repair_is_reported_as_it_was_written():
    with pytest.raises(InvalidRequirement, match="'new'"):
        pep508.parse("lib >= 'new'")


def test_a_package_with_a_slip_is_fetched_and_installed(pypi, fetch, bundle):
    pypi.add(wheel("old", requires=["alpha (>=1.9.*,<3)"]), wheel("alpha", "2"), wheel("alpha", "3"))
    fetch("none", "old")
    bundle("install", "b", "--venv", "v")
    assert installed("v") == {"old": "1.0", "alpha": "2"}
