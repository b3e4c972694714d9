"""The search for releases that pass, against worlds in which the answer is known."""

import itertools
import os
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bundler.checks.failure import FailedCheckError, Failure
from bundler.fetch import mending
from bundler.fetch.mending import OlderRelease, Passed, Unchecked, first_true, mend

HISTORIES = int(os.environ.get("FAULT_POINTS", "400"))


class World:
    """Each package has the releases 1 to its newest. *judge* takes the versions and gives a fault, or nothing."""

    def __init__(self, newest, judge, provider=None, pace=None):
        self.newest, self.judge, self.provider = newest, judge, provider
        self.pace = pace or {}  # the days between two releases
        self.attempts, self.told = 0, []

    def attempt(self, adjustments):
        self.attempts += 1
        chosen = dict(self.newest)
        for adjustment in adjustments:
            name, _, limit = adjustment.requirement.partition("<=")
            chosen[name] = int(limit or 1)
        fault = self.judge(**chosen)
        if not isinstance(fault, dict):
            return fault or Passed(sum(self.days(name, chosen[name]) for name in self.newest))
        return Failure(chosen, "the job fails", hint="", marks=frozenset([fault["error"]]), **fault)

    def older_releases(self, failure, name):
        numbers = range(failure.environment[name] - 1, 0, -1)
        return [OlderRelease(str(number), self.days(name, number)) for number in numbers]

    def days(self, name, number):
        return (self.newest[name] - number) * self.pace.get(name, 30)

    def undeclared_requirement(self, failure):
        return self.provider

    def mended(self):
        return [each.requirement for each in mend(self.attempt(()), self, self.attempt, self.told.append)]


def fault(error, *suspects, **more):
    return {"error": error, "suspects": suspects, **more}


@given(st.integers(1, 300), st.integers(0, 300))
def test_the_first_true_position_is_found_in_few_looks(length, first):
    looks = []

    def holds(position):
        looks.append(position)
        return position >= first

    assert first_true(length, holds) == (first if first < length else None)
    assert len(looks) == len(set(looks)) <= 14


def test_an_innocent_suspect_is_left_as_it_was():
    world = World({"app": 200, "hub": 50}, lambda app, hub: fault("gone", "app", "hub") if hub > 31 else None)
    assert world.mended() == ["hub<=31"]
    assert world.attempts <= 16


def test_one_fault_behind_another_in_the_same_package_ends_at_the_newest_release_with_neither():
    def judge(app):
        return fault("second", "app") if app > 20 else fault("first", "app") if app > 7 else None

    assert World({"app": 30}, judge).mended() == ["app<=7"]


def test_a_change_that_only_swaps_the_error_does_not_stand_in_the_way_of_one_that_passes():
    def judge(app, hub):
        if app < 10:
            return fault(f"app {app} is too old", "app")
        return fault("gone", "app", "hub") if hub > 3 else None

    assert World({"app": 40, "hub": 5}, judge).mended() == ["hub<=3"]


def test_a_change_that_a_later_one_makes_needless_is_dropped():
    def judge(app, hub):
        if app <= 2:
            return None
        return fault("early", "hub", progress=(1,)) if hub > 3 else fault("late", "app", progress=(2,))

    assert World({"app": 5, "hub": 5}, judge).mended() == ["app<=2"]


def test_a_known_dependency_is_added_before_anything_is_held_back():
    def judge(app, requests=None):
        return None if requests or app < 3 else fault("no module", "app", missing_module="requests")

    assert World({"app": 5}, judge, provider="requests").mended() == ["requests"]
    assert World({"app": 5}, judge).mended() == ["app<=2"]


def test_a_search_that_finds_nothing_gives_the_first_error_and_what_was_tried():
    def judge(app, hub):
        return Unchecked.NO_PLAN if hub < 5 else fault("broken", "app", "hub")

    with pytest.raises(FailedCheckError) as refusal:
        World({"app": 9, "hub": 5}, judge).mended()

    assert refusal.value.why == (
        "broken",
        "tried app back to 1: the same error",
        "tried hub back to 4: that conflicts with the request, or with this torch",
    )
    assert not refusal.value.is_cut_short


def test_faults_that_only_hid_the_first_are_not_mended_in_every_way_there_is():
    def judge(app, hub, lib):
        if app < 3 and hub > 45:
            return fault("old app, new hub", "hub", "lib", progress=(1,))
        return fault("hopeless", "app", progress=(2,))

    world = World({"app": 3, "hub": 50, "lib": 50}, judge)
    with pytest.raises(FailedCheckError) as refusal:
        world.mended()

    assert not refusal.value.is_cut_short
    assert not [line for line in refusal.value.why if "tried lib" in line]


def test_a_search_with_no_end_is_cut_short_and_says_so():
    world = World({"app": 500}, lambda app: fault(f"fault {app}", "app"))

    with pytest.raises(FailedCheckError) as refusal:
        world.mended()

    assert world.attempts == 1 + mending.MOST_ATTEMPTS
    assert refusal.value.is_cut_short
    assert refusal.value.why[-1] == f"stopped after {mending.MOST_ATTEMPTS} attempts"
    assert len(refusal.value.why) < 12


def test_a_run_of_sound_releases_is_found_between_two_with_the_same_fault():
    world = World({"app": 40}, lambda app: None if 26 <= app <= 35 else fault("broken", "app"))
    assert world.mended() == ["app<=35"]
    assert world.told[-1] == "tried app back to 35: it passes"


def test_an_unusable_release_is_stepped_over():
    def judge(app):
        return Unchecked.UNUSABLE if app in (9, 6) else fault("broken", "app") if app > 6 else None

    assert World({"app": 10}, judge).mended() == ["app<=5"]


def test_the_change_that_gives_up_the_least_time_wins_whichever_is_found_first():
    def judge(app, torch):
        return fault("no jit", "app", "torch") if app > 2 and torch == 16 else None

    assert World({"app": 30, "torch": 16}, judge, pace={"torch": 60}).mended() == ["torch<=15"]
    assert World({"app": 3, "torch": 16}, judge, pace={"torch": 60}).mended() == ["app<=2"]


def mended_or_none(world):
    """The release of each package after mending."""
    try:
        limits = dict(requirement.split("<=") for requirement in world.mended())
    except FailedCheckError as refusal:
        assert not refusal.is_cut_short
        return None
    return {name: int(limits.get(name, newest)) for name, newest in world.newest.items()}


def random_run(chance, newest):
    first, last = sorted(chance.choices(range(1, newest + 1), k=2))
    return range(first, last + 1)


def test_where_each_fault_spans_one_run_of_releases_the_newest_that_passes_is_found():
    for seed in range(HISTORIES):
        chance = random.Random(seed)
        newest = chance.randint(2, 55)
        runs = [random_run(chance, newest) for _ in range(chance.randint(0, 4))]
        runs.insert(chance.randint(0, len(runs)), range(chance.randint(1, newest), newest + 1))
        unusable = set(chance.choices(range(1, newest), k=chance.randint(0, 3)))
        no_plan_below = chance.choice([0, chance.randint(0, newest)])

        def judge(app, runs=runs, unusable=unusable, no_plan_below=no_plan_below):
            if app < no_plan_below or app in unusable:
                return Unchecked.NO_PLAN if app < no_plan_below else Unchecked.UNUSABLE
            return next((fault(f"fault {number}", "app") for number, run in enumerate(runs) if app in run), None)

        best = next(({"app": app} for app in range(newest, 0, -1) if not judge(app)), None)
        assert mended_or_none(World({"app": newest}, judge)) == best, seed


def test_however_the_faults_lie_a_release_that_passes_is_found_if_there_is_one():
    for seed in range(HISTORIES):
        chance = random.Random(seed)
        newest = chance.randint(2, 55)
        errors = {app: chance.choice("aaab") for app in range(1, newest + 1)}
        sound = set(chance.choices(range(1, newest), k=chance.randint(0, 2)))

        def judge(app, errors=errors, sound=sound):
            return None if app in sound else fault(errors[app], "app")

        found = mended_or_none(World({"app": newest}, judge))
        assert found["app"] in sound if sound else found is None, seed


def test_between_two_packages_the_search_gives_up_as_little_time_as_brute_force():
    for seed in range(HISTORIES):
        chance = random.Random(seed)
        newest = {"app": chance.randint(2, 7), "lib": chance.randint(2, 7)}
        pace = {name: chance.randint(1, 200) for name in newest}
        # The first fault is in the newest pair. Each lies in a run of app's releases beside a run of lib's.
        clashes = [[range(chance.randint(1, last), last + 1) for last in newest.values()]]
        clashes += [[random_run(chance, last) for last in newest.values()] for _ in range(chance.randint(0, 3))]

        def judge(app, lib, clashes=clashes):
            found = (number for number, (apps, libs) in enumerate(clashes) if app in apps and lib in libs)
            return next((fault(f"clash {number}", "lib", "app") for number in found), None)

        world = World(newest, judge, pace=pace)
        pairs = itertools.product(*(range(1, last + 1) for last in newest.values()))
        days = [world.days("app", app) + world.days("lib", lib) for app, lib in pairs if not judge(app, lib)]
        found = mended_or_none(world)
        assert (found and sum(map(world.days, found, found.values()))) == min(days, default=None), seed
