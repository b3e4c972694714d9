"""Which project a module stands for, and how the maintainer's command decides that."""

import pytest

from bundler.catalog.modules import requirement_providing
from maintain import modules

COPIES = {f"copy{number}" for number in range(20)}


@pytest.mark.parametrize(
    ("providers", "expected"),
    [
        pytest.param({"lib": {"lib", "other"}}, {"lib": "lib"}, id="named after its module"),
        pytest.param({"short": {"lib"}}, {"short": "lib"}, id="a project's only module"),
        pytest.param({"short": {"lib", "other"}}, {}, id="a rival in use"),
        pytest.param({"lib": {"lib"}, "stray": {"lib"}}, {"lib": "lib"}, id="shipped by accident"),
        pytest.param({"utils": {"utils", *COPIES}}, {}, id="everybody's own name"),
        pytest.param({"rare": {"rare"}}, {}, id="little used"),
        pytest.param({"dataclasses": {"dataclasses"}, "torch": {"torch"}}, {}, id="a backport, and torch"),
    ],
)
def test_only_a_module_beyond_doubt_is_listed(providers, expected):
    fillers = [f"filler{number}" for number in range(modules.MOST_USED)]
    ranking = ["lib", "other", "dataclasses", "torch", *fillers[:2000], "utils", *fillers[2000:], "rare"]
    assert modules.choose(providers, ranking) == expected


@pytest.mark.parametrize(
    ("module", "expected"),
    [("zmq.asyncio", "pyzmq"), ("tensorboard", "tensorboard"), ("google.protobuf.message", "protobuf")],
)
def test_a_well_known_module_has_its_project(module, expected):
    assert requirement_providing(module) == expected


@pytest.mark.parametrize("module", ["google", "utils", "config", "models", "data", "src", "apex", "torch"])
def test_a_name_in_doubt_has_none(module):
    assert requirement_providing(module) is None
