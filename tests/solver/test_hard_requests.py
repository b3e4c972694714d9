"""Requests that defeat plain backtracking, and the advice for those that have no solution."""

from bundler.events import Listener
from bundler.solver import progress
from bundler.solver.problem import versions_of
from bundler.solver.search import attempt
from bundler.solver.solve import refusal
from tests.fakes.archives import family_wheel, sdist, wheel
from tests.helpers import LINUX
from tests.solver.worlds import Release, World


def solved(world, *roots, **options):
    return {name: str(version) for name, version in versions_of(attempt(world.graph(roots, **options))).items()}


def in_step(count):
    """Each top needs a core as new as itself, and only the first core takes an old url."""
    numbers = range(1, count + 1)
    return World(
        {
            "top": {f"1.{number}": Release([f"core>=1.{number}"]) for number in numbers},
            "core": {f"1.{number}": Release(["url>=2" if number > 1 else "url"]) for number in numbers},
            "url": {"1": Release(), "2": Release()},
        }
    )


def test_a_conflict_that_shows_last_is_learned_once_for_all_earlier_choices():
    libraries = {
        f"lib{number}": {f"{major}.0": Release(["hub>=2" if major > 1 else "hub"]) for major in range(1, 26)}
        for number in range(4)
    }
    others = {
        "hub": {"1.0": Release(), "2.0": Release()},
        "tok": {"1.0": Release(["hub<2"])},
        "zmodel": {f"{major}.0": Release(["tok"]) for major in (1, 2, 3)},
    }
    chosen = solved(World(libraries | others), *libraries, "zmodel")
    assert chosen == {**dict.fromkeys([*libraries, "hub", "tok"], "1.0"), "zmodel": "3.0"}


def test_two_packages_that_are_released_in_step_are_walked_back_together():
    assert solved(in_step(1300), "top", "url<2") == {"top": "1.1", "core": "1.1", "url": "1"}


def test_a_refusal_over_many_releases_is_short_and_names_the_pin_to_change():
    graph = in_step(100).graph(["top>=1.2", "url<2"])
    error = refusal(graph, attempt(graph))
    assert error.why == (
        "in.txt asks for top>=1.2",
        "top 1.100 needs core>=1.100",
        "core 1.100 needs url>=2",
        "98 older releases of top did no better",
        "in.txt asks for url<2",
    )
    assert error.hint == "change url<2 to url==2 (in.txt); everything else then agrees"


def test_a_search_that_lasts_says_what_it_is_fighting_over(monkeypatch):
    steps = []
    listener = Listener()
    listener.step = steps.append
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    solved(in_step(20), "top", "url<2", listener=listener)
    assert any("releases of core (over url)" in step for step in steps)


def test_a_package_that_needs_a_newer_torch_is_answered_with_a_backend_that_has_one(pypi, fetch):
    pypi.add_cu117()
    pypi.add(family_wheel("torch", "2.7.1", "cu126"), wheel("embedder", requires=["torch>=2.2"]))
    error = fetch("cu117", "embedder", *LINUX, code=3).json["error"]
    assert error["what"] == "no version of torch meets every requirement on it"
    assert "cu117 ends at torch 2.0.1" in error["why"]
    assert error["hint"] == "try `bundle fetch cu118`: with its torch 2.7.1, everything agrees"


def test_source_in_the_way_of_an_older_release_is_answered_with_building(pypi, fetch):
    pypi.add_cu117()
    pypi.add(wheel("audio", "4", ["torch>=2.8"]), wheel("audio", "3", ["torch", "raw"]), sdist(wheel("raw")))
    hint = fetch("cu117", "audio", *LINUX, code=3).json["error"]["hint"]
    assert hint == "add --build-sdists to build raw here, which runs its code; everything else agrees, with audio 3"


def test_a_build_that_only_the_pytorch_index_has_is_answered_with_that_index(pypi, fetch):
    pypi.add_cu117()
    error = fetch("cu118", "torch==2.0.1", "--source", "pypi", *LINUX, code=3).json["error"]
    assert error["hint"] == "leave out `--source pypi`: the PyTorch index has torch 2.0.1 for cu118"
