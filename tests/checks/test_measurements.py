"""What the maintainers' command measures, and what a plain fetch makes of it."""

from pathlib import Path

import pytest

from bundler.catalog import data, measured
from bundler.request.model import Request
from maintain import measure
from tests.fakes.archives import family_wheel, wheel
from tests.fakes.torch import TORCH
from tests.helpers import LINUX, notes, versions

ROWS = """
torch = "2.0.1"
backend = "cu117"
host = "a test"

[packages.speech]
outcome = "works"
date = "2026-01-01"
version = "2.0"
changes = [
    { requirement = "hub<=1.0", evidence = "it dropped a function" },
    { requirement = "sidekick", evidence = "nothing declares it", add = true },
]

[packages.hopeless]
outcome = "fails"
date = "2026-01-01"
version = "1.0"
evidence = "it cannot be imported"
"""


@pytest.fixture
def index(pypi):
    pypi.add(*(family_wheel("torch", version, "cu117") for version in ("1.13.1", "2.0.1")), wheel("numpy"))
    pypi.add(*(wheel("speech", version, ["torch", "hub"]) for version in ("1.0", "2.0")))
    pypi.add(wheel("hub", "1.0"), wheel("hub", "2.0"), wheel("sidekick"), wheel("hopeless", requires=["torch"]))
    measured.FOLDER.mkdir()
    measured.path_for("2.0.1").write_text(ROWS)
    return pypi


def test_a_plain_plan_makes_the_measured_changes_and_keeps_its_torch(index, plan):
    planned = plan("cu117", "speech", *LINUX)

    assert versions(planned).items() >= {"speech": "2.0", "hub": "1.0", "sidekick": "1.0", "torch": "2.0.1"}.items()
    assert "took hub 1.0, not 2.0: it dropped a function" in notes(planned)
    assert "carried sidekick: nothing declares it" in notes(planned)


@pytest.mark.parametrize("pin", ["speech==1.0", "torch==1.13.1"])
def test_a_measurement_says_nothing_of_an_older_release_or_another_torch(index, plan, pin):
    assert versions(plan("cu117", "speech", pin, *LINUX))["hub"] == "2.0"


def test_a_users_pin_wins_over_a_measurement_with_a_warning(index, plan):
    planned = plan("cu117", "speech", "hub==2.0", *LINUX)
    assert "kept hub 2.0 as you asked, but it dropped a function" in notes(planned, warning=True)


def test_a_package_that_was_measured_never_to_work_is_refused_only_when_it_is_asked_for(index, fetch):
    index.add(wheel("app", requires=["hopeless"]))
    measured.path_for("1.13.1").write_text(ROWS.replace("2.0.1", "1.13.1").replace('"fails"', '"works"'))

    refusal = fetch("cu117", "hopeless", "torch==2.0.1", *LINUX, code=3).err

    assert "with 1.0, it cannot be imported" in refusal
    assert "it works with `cu117 torch==1.13.1`" in refusal
    for request in (["app"], ["hopeless", "--force"]):
        assert "no release of hopeless is known to work" in notes(fetch("cu117", *request, *LINUX).json, warning=True)


def test_where_the_search_was_cut_short_only_the_release_that_was_seen_to_fail_is_refused(index, fetch):
    measured.path_for("2.0.1").write_text(ROWS.replace('"fails"', '"unsettled"'))
    index.add(wheel("hopeless", "0.9", ["torch"]))

    fetch("cu117", "hopeless", "torch==2.0.1", *LINUX, code=3)
    assert "no release of hopeless is known to work" in notes(fetch("cu117", "hopeless<1", *LINUX).json, warning=True)


def test_a_rehearsal_is_suggested_for_an_unmeasured_package_that_is_much_younger_than_its_torch(index, fetch):
    index.add(wheel("young", requires=["speech"]), wheel("unrelated"), upload_time="2026-01-01T00:00:00Z")
    index.add(wheel("peer", requires=["torch"]), upload_time="2023-09-01T00:00:00Z")

    said = fetch("cu117", "young", "peer", "unrelated", *LINUX).err.splitlines()[-1]

    assert "fetch again with --rehearse to be sure: young 1.0 came out more than a year after torch 2.0.1" in said


@pytest.mark.system
def test_what_the_command_finds_is_what_a_plain_fetch_then_takes(pypi, plan):
    pypi.add(family_wheel("torch", "2.0.1", "cu117", files={"torch/__init__.py": TORCH}), wheel("numpy"))
    for version, code in (("1.0", "train = 1"), ("2.0", "import torch; torch.__dict__['compiler']")):
        pypi.add(wheel("app", version, ["torch"], files={"app/__init__.py": code}))
    pypi.add(wheel("broken", files={"broken/__init__.py": "1 / 0"}))
    jobs = {name: measure.Job("text", f"import {name}") for name in ("app", "broken", "absent")}

    list(measure.measure_all(Request(backend="cu117", requirements="torch", no_installer=True), "2.0.1", jobs))

    assert "took app 1.0, not 2.0: `import app` was seen to fail beside this torch" in notes(plan("cu117", "app"))
    assert measure.table_lines(jobs)[2:] == [
        "| absent | text | refused |",
        "| app | text | **1.0** |",
        "| broken | text | fails |",
    ]


def test_the_manual_shows_the_measurements_that_ship(monkeypatch):
    monkeypatch.setattr(measured, "FOLDER", data.FOLDER / "measured")
    table = "\n".join(measure.table_lines(measure.read_jobs(measure.JOBS)))
    assert f"\n{table}\n" in Path(measure.TABLE).read_text("utf-8")
