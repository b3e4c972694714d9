"""Of two wheels that install one module, one travels."""

import pytest

from tests.fakes.archives import wheel
from tests.helpers import evaluate, installed, notes, versions

PLAIN, HEADLESS, CONTRIB = "opencv-python", "opencv-python-headless", "opencv-contrib-python"


def build_of_cv(name, version="4.9"):
    return wheel(name, version, files={"cv2/__init__.py": "", "cv2/build.py": f"name = {name!r}"})


@pytest.fixture(autouse=True)
def builds(pypi):
    pypi.add(*map(build_of_cv, (PLAIN, HEADLESS, CONTRIB)), build_of_cv(PLAIN, "4.6"))
    pypi.add(wheel("yolo", requires=[PLAIN]), wheel("augment", requires=[HEADLESS]), wheel("pose", requires=[CONTRIB]))
    pypi.add(wheel("old", requires=[f"{PLAIN}<4.7"]), wheel("new", requires=[f"{HEADLESS}>4.7"]))


@pytest.mark.parametrize(
    ("requirements", "kept"),
    [
        (["yolo", "augment"], HEADLESS),
        ([PLAIN, HEADLESS], HEADLESS),
        ([PLAIN, "augment"], PLAIN),
        (["old", "augment"], PLAIN),
        ([HEADLESS, "yolo", "pose"], CONTRIB),
    ],
)
def test_the_build_that_serves_everybody_travels(fetch, requirements, kept):
    manifest = fetch("none", *requirements).json

    assert [name for name in versions(manifest) if name.startswith("opencv")] == [kept]
    assert "installs the module cv2 too, and takes its place" in notes(manifest, warning=False)
    assert "opencv" not in notes(manifest, warning=True)


def test_limits_that_neither_build_meets_are_a_warning(fetch):
    assert f"although {PLAIN}<4.7 is asked for" in notes(fetch("none", "old", "new").json, warning=True)


def test_the_one_that_travels_stands_for_the_other_in_locks_updates_and_installs(fetch, bundle):
    manifest = fetch("none", "yolo", "augment").json

    assert fetch("--locked", "b", o="again").json["id"] == manifest["id"]
    assert versions(fetch("--locked", "b/pylock.toml", o="again").json) == versions(manifest)
    assert PLAIN not in versions(fetch("new", "--base", "b", o="update").json)
    bundle("install", "b", "--venv", "v", "--only", "yolo", "--no-check")
    assert sorted(installed("v")) == ["opencv_python_headless", "yolo"]


def test_an_update_that_brings_a_fuller_build_removes_the_installed_one(fetch, bundle):
    fetch("none", "yolo", o="base")
    bundle("install", "base", "--venv", "v", "--no-check")
    assert HEADLESS not in versions(fetch(PLAIN, "augment", "--base", "base").json)

    fetch("pose", "--base", "base")
    bundle("install", "b", "--venv", "v", "--no-check")

    assert sorted(installed("v")) == ["opencv_contrib_python", "pose", "yolo"]
    assert evaluate("v", "import cv2.build; print(cv2.build.name)") == CONTRIB


def test_a_fork_that_the_user_names_takes_the_place_of_the_original(fetch, pypi):
    pypi.add(wheel("image", files={"image/draw.py": "plain"}), wheel("app", requires=["image"]))
    pypi.add(wheel("image-simd", files={"image/__init__.py": "", "image/draw.py": "fast"}))

    manifest = fetch("none", "app", "image-simd").json

    assert sorted(versions(manifest)) == ["app", "image-simd"]
    assert fetch("--locked", "b", o="again").json["id"] == manifest["id"]
