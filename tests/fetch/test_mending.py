"""The search for releases that pass, against worlds in which the answer is known."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bundler.checks.failure import FailedCheckError, Failure
from bundler.fetch import mending
from bundler.fetch.mending import Verdict, first_true, mend


class World:
    """Each package has the releases 1 to its newest. *judge* takes the versions and gives a fault, or nothing."""

    def __init__(self, newest, judge, provider=None):
        self.newest, self.judge, self.provider = newest, judge, provider
        self.attempts = 0

    def attempt(self, adjustments):
        self.attempts += 1
        chosen = dict(self.newest)
        for adjustment in adjustments:
            name, _, limit = adjustment.requirement.partition("<=")
            chosen[name] = int(limit or 1)
        fault = self.judge(**chosen)
        if not isinstance(fault, dict):
            return fault or Verdict.PASSES
        return Failure(chosen, "the job fails", hint="", marks=frozenset([fault["error"]]), **fault)

    def older_releases(self, failure, name):
        return [str(number) for number in range(failure.environment[name] - 1, 0, -1)]

    def undeclared_requirement(self, failure):
        return self.provider

    def mended(self):
        return [adjustment.requirement for adjustment in mend(self.attempt(()), self, self.attempt)]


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
        return Verdict.NO_PLAN if hub < 5 else fault("broken", "app", "hub")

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
