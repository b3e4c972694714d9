"""The older releases that mending may try in place of a planned one."""

from datetime import date

import pytest

from bundler.components.wheels.releases import older_releases
from bundler.events import SILENT
from bundler.fetch.opening import open_request
from bundler.fetch.planning import Planner
from bundler.request.model import Request
from tests.fakes.archives import family_wheel, wheel


@pytest.fixture
def older(pypi):
    pypi.add(family_wheel("torch", "2.16.0", "cu132"), wheel("numpy"))

    def find(name, backend, *requirements):
        target = {"platform": "linux-x86_64", "python": "3.11", "glibc": "2.28", "gpu": "A100"}
        request = Request(backend=backend, requirements=requirements, no_installer=True, **target)
        with open_request(request, SILENT, dry_run=True, password=None) as (settled, services):
            environment = Planner(settled, services).plan().draft.environments[0]
            return {str(version): day for version, day in older_releases(name, environment, settled, services)}

    return find


def test_they_are_the_final_ones_that_the_user_allows_with_their_dates(pypi, older):
    for version, day in (("1.0", "01"), ("2.0", "02"), ("3.0rc1", "03"), ("4.0", "04")):
        pypi.add(wheel("lib", version), upload_time=f"2026-01-{day}T00:00:00Z")
    pypi.add(wheel("lib", "2.5"))

    assert list(older("lib", "cu132", "lib>1").items()) == [("2.5", None), ("2.0", date(2026, 1, 2))]


def test_those_of_torch_stay_in_a_named_backend_and_cross_backends_with_auto(older):
    assert list(older("torch", "cu132", "torch"))[-1] == "2.12.0"
    assert older("torch", "auto", "torch")["2.0.1"] == date(2023, 5, 8)
    assert list(older("torch", "auto", "torch>=2.15")) == ["2.15.0"]
    assert not older("torch", "auto", "torch==2.16.0")
