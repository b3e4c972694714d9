"""The release of torch, and with auto the backend, fit the packages that the user named."""

import os
import random
from dataclasses import replace
from datetime import date, timedelta
from itertools import product

import pytest
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from bundler.catalog import measured, torch
from bundler.components.wheels.adjustments import Adjustment, PlanAdjustments
from bundler.events import SILENT
from bundler.fetch.opening import open_request
from bundler.fetch.planning import Planner
from bundler.request.model import Request
from tests.fakes.archives import family_wheel, wheel
from tests.helpers import notes, versions

A100 = ["--platform", "linux-x86_64", "--python", "3.11", "--glibc", "2.28", "--gpu", "A100"]
# PyPI's build of each of these releases.
BACKENDS = {
    "2.16.0": "cu132",
    "2.15.0": "cu132",
    "2.14.1": "cu130",
    "2.11.0": "cu130",
    "2.8.0": "cu128",
    "2.3.1": "cu121",
}
FAILS = '[packages.{0}]\noutcome = "fails"\ndate = "2026-12-26"\nversion = "{1}"\nevidence = "torch.jit is gone"\n'
HOLDS_BACK = """[packages.{0}]
outcome = "works"
date = "2026-12-26"
version = "1"
changes = [{{ requirement = "{0}<={1}", evidence = "it is compiled for another torch" }}]
"""


@pytest.fixture
def index(pypi):
    pypi.add(*(family_wheel("torch", version, backend) for version, backend in BACKENDS.items()), wheel("numpy"))
    return pypi


def release(index, name, version, day, *requires):
    index.add(wheel(name, version, requires), metadata=True, upload_time=f"{day}T00:00:00Z")


def measure(torch_version, rows):
    measured.FOLDER.mkdir(exist_ok=True)
    header = f'torch = "{torch_version}"\nbackend = "cpu"\nhost = "a test"\n'
    measured.path_for(torch_version).write_text(header + (rows or "[packages]"))


def chosen(planned, *names):
    return [planned["environments"][0]["backend"], *(versions(planned)[name] for name in ("torch", *names))]


def test_auto_takes_the_backend_whose_torch_the_named_package_needs(index, plan):
    release(index, "engine", "0.2", "2023-11-01", "torch")
    release(index, "engine", "0.21", "2026-05-01", "torch==2.11.0")

    planned = plan("auto", "engine", *A100)

    assert chosen(planned, "engine") == ["cu130", "2.11.0", "0.21"]
    assert "took torch 2.11.0, not 2.16.0: engine 0.21 needs torch==2.11.0" in notes(planned)
    assert "chose cu130, not cu132" in notes(planned)
    assert "chose cu132" not in notes(planned)
    assert chosen(plan("engine>=0.21", *A100), "engine") == ["cu130", "2.11.0", "0.21"]


@pytest.mark.parametrize("words", [["cu132"], ["auto", "torch==2.16.0"], ["auto", "torch>=2.15"]])
def test_a_named_backend_and_the_users_limits_on_torch_hold(index, plan, words):
    release(index, "engine", "0.2", "2023-11-01", "torch")
    release(index, "engine", "0.21", "2026-05-01", "torch==2.11.0")
    assert chosen(plan(*words, "engine", *A100), "engine") == ["cu132", "2.16.0", "0.2"]


def test_only_backends_that_the_driver_allows_are_tried(index, plan, torch_index):
    torch_index.add_build("cu126", "2.14.1")
    torch_index.add_build("cu126", "2.11.0")
    release(index, "engine", "0.2", "2023-11-01", "torch")
    release(index, "engine", "0.21", "2026-05-01", "torch==2.11.0")

    backend, version, engine = chosen(plan("auto", "engine", *A100, "--driver", "560.35"), "engine")

    assert (backend, version, engine) == ("cu126", "2.11.0+cu126", "0.21")


def test_a_torch_that_only_the_pytorch_index_has_is_considered(index, plan, torch_index):
    torch_index.add_build("cu132", "2.13.0")
    release(index, "lib", "1.0", "2026-01-01", "torch")
    measure("2.16.0", FAILS.format("lib", "1.0"))
    measure("2.14.0", FAILS.format("lib", "1.0"))
    assert chosen(plan("cu132", "lib", *A100)) == ["cu132", "2.13.0+cu132"]


def test_a_refusal_with_auto_suggests_the_best_release_of_any_backend(index, fetch):
    release(index, "engine", "0.2", "2023-11-01", "torch")
    release(index, "engine", "0.21", "2026-05-01", "torch==2.11.0")
    release(index, "engine", "0.36", "2026-12-01", "torch==2.14.1", "absent")

    error = fetch("auto", "engine>=0.30", *A100, code=3).err

    assert "no other backend that fits the target has a solution either" in error
    assert "change engine>=0.30 to engine==0.21" in error


def test_the_first_package_gives_way_where_that_saves_another_more_time(index, plan):
    release(index, "first", "1", "2026-11-01", "torch==2.15.0")
    release(index, "first", "2", "2026-12-20", "torch==2.16.0")
    release(index, "second", "1", "2020-01-01", "torch")
    release(index, "second", "2", "2026-11-01", "torch<2.16")
    assert chosen(plan("cu132", "first", "second", *A100), "first", "second") == ["cu132", "2.15.0", "1", "2"]


def test_a_package_that_was_measured_to_fail_steers_torch_down(index, plan):
    release(index, "lib", "1.0", "2026-01-01", "torch")
    measure("2.16.0", FAILS.format("lib", "1.0"))

    planned = plan("cu132", "lib", *A100)

    assert chosen(planned) == ["cu132", "2.15.0"]
    assert "not 2.16.0: with torch 2.16.0, lib 1.0 does not work: torch.jit is gone" in notes(planned)
    assert chosen(plan("cu132", "lib", "--force", *A100)) == ["cu132", "2.16.0"]


@pytest.mark.parametrize(("published", "expected"), [("2020-05-01", ["2.15.0", "2"]), ("2026-11-25", ["2.16.0", "1"])])
def test_an_older_torch_is_weighed_against_an_older_package(index, plan, published, expected):
    release(index, "lib", "1", published, "torch")
    release(index, "lib", "2", "2026-12-01", "torch")
    measure("2.16.0", HOLDS_BACK.format("lib", "1"))
    assert chosen(plan("cu132", "lib", *A100), "lib")[1:] == expected


def test_what_was_measured_on_both_sides_of_a_torch_holds_for_it_too(index, plan):
    release(index, "text", "1", "2020-05-01", "torch")
    release(index, "text", "2", "2024-04-24", "torch>=2.3")
    for version in ("2.4.1", "2.16.0"):
        measure(version, HOLDS_BACK.format("text", "1"))

    assert chosen(plan("auto", "text", *A100), "text") == ["cu121", "2.3.1", "2"]
    assert chosen(plan("cu132", "text", *A100), "text") == ["cu132", "2.16.0", "1"]
    assert "that was with torch 2.16, and 2.4 did the same" in notes(plan("cu128", "text", "torch==2.8.0", *A100))


def test_a_pre_release_is_no_gain(index, plan):
    release(index, "lib", "1", "2020-01-01", "torch")
    release(index, "lib", "2rc1", "2026-01-01", "torch==2.11.0")
    release(index, "lib", "3", "2026-02-01", "torch", "absent")
    assert chosen(plan("auto", "lib", *A100), "lib") == ["cu132", "2.16.0", "1"]


def test_an_easy_request_reads_one_torch(index, plan):
    release(index, "lib", "1", "2020-01-01", "torch")
    release(index, "lib", "2", "2026-01-01", "torch")

    assert chosen(plan("auto", "lib", *A100), "lib") == ["cu132", "2.16.0", "2"]
    assert {path.split("-")[1] for path in paths_asked(index) if "/files/torch-" in path} == {"2.16.0"}


def paths_asked(index):
    return [request.path for request in index.server.seen]


@pytest.mark.parametrize(
    ("backend", "limit", "expected"),
    [("cu132", "2.15.1", ("cu132", "2.15.0", "0.29.1")), ("auto", "2.11.0", ("cu130", "2.11.0", "0.26.0"))],
)
def test_a_limit_on_torch_from_mending_takes_its_companions_and_backend_along(index, backend, limit, expected):
    for vision, version in (("0.29.2", "2.16.0"), ("0.29.1", "2.15.0"), ("0.26.0", "2.11.0")):
        index.add(family_wheel("torchvision", vision, BACKENDS[version], [f"torch=={version}"]))
    target = {"platform": "linux-x86_64", "python": "3.11", "glibc": "2.28", "gpu": "A100"}
    request = Request(backend=backend, requirements="torchvision", no_installer=True, **target)

    with open_request(request, SILENT, dry_run=True, password=None) as (settled, services):
        planner = Planner(settled, services)
        (first,) = planner.plan().draft.environments
        limits = [Adjustment(f"torch<={limit}", "an import fails", binding=True)]
        adjustments = PlanAdjustments().replacing(first, [first], limits)
        draft = planner.plan_quietly(replace(settled, adjustments=adjustments)).draft

    environment = draft.environments[0]
    taken = {package.name: package.version for package in environment.packages}
    assert (environment.backend, taken["torch"], taken["torchvision"]) == expected
    assert any(note.text.endswith("not 2.16.0: an import fails") for note in draft.notes)


def random_history(rng):
    """Each release has a number, a date, and the releases of torch that it accepts."""
    day, history = date(2020, 1, 1), []
    for number in range(1, rng.randint(2, 7)):
        day += timedelta(days=rng.choice([3, 40, 300, 900]))
        low, high = sorted(rng.choices(list(BACKENDS), k=2), key=Version)
        accepted = rng.choice(["", f">={low}", f"<={high}", f"=={low}", f">={low},<={high}"])
        history.append((number, day, SpecifierSet(accepted)))
    return history


def days_lost_by_every_plan(histories, most_that_work):
    """By brute force. *most_that_work* has, by torch, the newest release of `a` that was measured to work."""
    ceilings = []
    for history in histories.values():
        accepted = history[-1][2]
        ceilings.append(max(torch.versions()[version] for version in BACKENDS if version in accepted))

    lost = {}
    for version, *releases in product(BACKENDS, *histories.values()):
        if all(version in accepted for _, _, accepted in releases) and releases[0][0] <= most_that_work[version]:
            days = max(0, (min(ceilings) - torch.versions()[version]).days)
            for history, (_, day, _) in zip(histories.values(), releases, strict=True):
                days += (history[-1][1] - day).days
            lost[(version, *(str(number) for number, _, _ in releases))] = days
    return lost


@pytest.mark.parametrize("seed", range(int(os.environ.get("FAULT_POINTS", 12))))
def test_no_plan_gives_up_less_time_on_random_histories(index, fetch, seed):
    rng = random.Random(seed)
    histories = {name: random_history(rng) for name in "abc"[: rng.randint(1, 3)]}
    for name, history in histories.items():
        for number, day, accepted in history:
            if rng.random() < 0.3:  # it needs torch through another package
                release(index, f"{name}-core{number}", "1", day, f"torch{accepted}")
                release(index, name, str(number), day, f"{name}-core{number}")
            else:
                release(index, name, str(number), day, f"torch{accepted}")
    most_that_work = {version: rng.choice([9, 9, 9, 1, 2, 3]) for version in BACKENDS}
    for version, most in most_that_work.items():
        measure(version, HOLDS_BACK.format("a", most))
    lost = days_lost_by_every_plan(histories, most_that_work)

    result = fetch("auto", *histories, *A100, "--source", "pypi", "--dry-run", code=None)

    if lost:
        backend, *taken = chosen(result.json, *histories)
        assert lost[tuple(taken)] == min(lost.values())
        assert backend == BACKENDS[taken[0]]
    else:
        assert result.code == 3 or "could not take a<=" in notes(result.json, warning=True)
