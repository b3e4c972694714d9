"""What install keeps, replaces and removes, decided from plain facts."""

import pytest

from bundler.archive.wheel import Metadata
from bundler.format.manifest import Package
from bundler.install.components.wheel_changes import Present, decide
from bundler.target.model import Target

MACHINE = Target("linux-x86_64", python="3.11.7")
FAST = "accel; extra == 'fast'"


def has(*requires, installer="bundle", extras=(), **facts):
    """Version 1 of a package, in the environment."""
    return Present(Metadata("", "1", requires, extras=("fast",)), installer=installer, extras=extras, **facts)


def new(name, *requires, requested=True, **facts):
    return Package(name, "2", requires=requires, requested=requested, **facts)


def decision(packages, present, lacking=(), **options):
    readable = {package.name for package in packages}.difference(lacking)
    return decide(packages, present, MACHINE, readable=readable, **options)


@pytest.mark.parametrize(
    ("old", "is_readable", "force", "action"),
    [
        (None, True, False, "install"),
        (None, False, True, "install"),
        (has(), True, False, "replace"),
        (has(), False, True, "replace"),
        (has(identical=True), True, False, "keep"),
        (has(identical=True), False, False, "keep"),
        (has(identical=True, intact=False), True, False, "repair"),
        (has(identical=True, intact=False), True, True, "repair"),
        (has(identical=True, intact=False), False, False, "repair"),
        (has(identical=True, intact=False), False, True, "keep"),
        (has(identical=True, moved=True), True, False, "repair"),
        (has(identical=True, moved=True), False, False, "keep"),
    ],
)
def test_what_becomes_of_a_package_that_the_bundle_holds(old, is_readable, force, action):
    present = {"app": old} if old else {}
    assert decision([new("app")], present, lacking=[] if is_readable else ["app"], force=force).actions == {
        "app": action
    }


REMOVALS = {
    "a dependency that came only for it": ({"lib": has()}, {"lib"}),
    "and its dependencies in turn": ({"lib": has("deep"), "deep": has()}, {"lib", "deep"}),
    "and those in a circle": ({"lib": has("deep"), "deep": has("lib", "app")}, {"lib", "deep"}),
    "not one that was asked for": ({"lib": has("deep", requested=True), "deep": has()}, set()),
    "not one that another needs": ({"lib": has(), "other": has("lib")}, set()),
    "not one that another's extra may need": ({"lib": has(), "other": has("lib; extra == 'fast'")}, set()),
    "one that another needs on Windows alone": ({"lib": has(), "other": has("lib; os_name == 'nt'")}, {"lib"}),
    "not what it never needed": ({"lib": has(), "stray": has()}, {"lib"}),
    "not conda's": ({"lib": has(installer="conda")}, set()),
    "not uv's, which may all be wanted": ({"lib": has(installer="uv")}, set()),
    "not an old pip's, which marked nothing": ({"lib": has(installer="pip")}, set()),
    "what a later pip did not mark": (
        {"lib": has(installer="pip"), "marked": has(installer="pip", requested=True)},
        {"lib"},
    ),
    "whatever a neighbour's metadata holds": ({"lib": has(), "other": has("not a requirement!")}, {"lib"}),
}


@pytest.mark.parametrize(("others", "removed"), REMOVALS.values(), ids=REMOVALS)
def test_what_goes_along_with_a_replaced_package(others, removed):
    actions = decision([new("app")], {"app": has("lib"), **others}).actions
    assert actions == {"app": "replace", **dict.fromkeys(removed, "remove")}


@pytest.mark.parametrize(("asked", "stays"), [(("fast",), True), (None, True), ((), False)])
def test_what_an_extra_needs_stays_if_the_extra_was_or_may_have_been_asked_for(asked, stays):
    present = {"app": has(FAST, identical=True, extras=asked), "tool": has("accel"), "accel": has()}
    assert ("accel" not in decision([new("app"), new("tool")], present).actions) == stays


def test_pip_and_what_a_venv_came_with_are_never_taken_for_leftovers():
    present = {
        "app": has("pip", "setuptools", installer="pip", requested=True),
        "pip": has(),
        "setuptools": has(installer="pip"),
    }
    assert decision([new("app")], present).actions == {"app": "replace"}


@pytest.mark.parametrize(
    ("carried", "installer", "actions"),
    [
        (new("pip", requested=False), None, {"pip": "install"}),
        (new("pip", requested=False), "conda", {}),
        (new("pip", requested=False), "pip", {}),
        (new("pip", requested=False), "bundle", {"pip": "replace"}),
        (new("pip"), "pip", {"pip": "replace"}),
        (new("pip", requested=False, required_by=("pip-tools",)), "pip", {"pip": "replace"}),
    ],
)
def test_a_pip_that_nobody_asked_for_does_not_displace_the_users_own(carried, installer, actions):
    present = {"pip": has(installer=installer)} if installer else {}
    assert decision([carried], present).actions == actions


def test_a_package_is_repaired_when_one_that_overwrote_its_file_leaves():
    present = {"opencv": has(identical=True, clashes=frozenset({"headless"})), "headless": has(requested=True)}
    assert decision([new("opencv")], present).actions == {"opencv": "keep"}
    assert decision([new("opencv")], present, surplus=["headless"]).actions == {
        "opencv": "repair",
        "headless": "remove",
    }


@pytest.mark.parametrize(
    ("present", "warnings"),
    [
        ({"plugin": has("app<2")}, ["plugin 1 needs app<2, and this installs app 2"]),
        ({"plugin": has("app<3")}, []),
        ({"plugin": has("app<2; extra == 'fast'")}, []),
        ({"app": has(installer="conda")}, ["this replaces what conda installed, and conda will not know: app"]),
    ],
)
def test_what_a_change_is_warned_to_break(present, warnings):
    assert decision([new("app")], present).warnings == warnings
