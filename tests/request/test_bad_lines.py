"""One message for a file that cannot work as it is, with the way from there to a plan."""

from pathlib import Path

import pytest

from bundler.request.bad_lines import MOST_SHOWN
from tests.fakes.archives import sdist, wheel
from tests.helpers import LINUX, notes, versions
from tests.request.files import write


def hint_of(result):
    return result.json["error"]["hint"]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("setup.py", "import setuptools", "fetch BACKEND"),
        ("deps", "from setuptools import setup\nsetup(name='a')", "fetch BACKEND"),
        ("setup.cfg", "[options]", "fetch BACKEND"),
        ("Pipfile", "[packages]", "`pipenv lock`"),
        ("conda-lock.yml", "version: 1", "`conda-lock render"),
        ("requirements.txt", "<!DOCTYPE html>\n<html>", "the Raw button"),
        ("uv.lock", "version https://git-lfs.example.invalid/spec/v1", "`git lfs pull`"),
        ("renv.lock", "{}", "add `--kind r`"),
        ("notes.txt", "some words of prose\n" * 50, "give a requirements file, pyproject.toml"),
    ],
)
def test_a_file_that_is_not_read_gets_one_message_with_the_way_forward(fetch, name, content, words):
    result = fetch("none", "-r", write(name, content), code=2)
    assert words in hint_of(result)
    assert len(result.json["error"]["why"]) <= 1


def test_a_folder_is_answered_with_the_files_in_it(fetch):
    write("app/uv.lock", "")
    assert hint_of(fetch("none", "-r", "app", code=2)) == f"give `-r {Path('app/uv.lock')}`"


def test_a_long_list_is_cut_and_keeps_what_no_flag_cures(pypi, fetch):
    names = [f"raw{number}" for number in range(MOST_SHOWN + 4)]
    pypi.add(*(sdist(wheel(name)) for name in names))
    error = fetch("none", "-r", write("r.txt", *names, "absent"), code=3).json["error"]
    assert (len(error["why"]), error["why"][-1]) == (MOST_SHOWN + 1, "and 5 more")
    assert "absent is not on the package index" in error["why"][0]
    assert "raw5 and 18 more here, which runs their code; and mend the rest" in error["hint"]


def test_pins_from_another_python_are_answered_with_the_one_that_suits_all(pypi, fetch, plan):
    for python in ("38", "39", "310"):
        pypi.add(wheel("old", tag=f"cp{python}-cp{python}-manylinux2014_x86_64"))
    pypi.add(wheel("gap", tag="cp311.cp39-none-any"))
    assert hint_of(fetch("none", "old", "gap", *LINUX, code=3)).startswith("give --python 3.9,")
    assert plan("none", "old", "gap", "--platform", "linux", "--python", "3.9")


def test_no_python_is_advised_that_the_torch_lacks(pypi, fetch):
    pypi.add_cu117()
    pypi.add(wheel("new"), requires_python=">=3.12")
    assert "--python" not in hint_of(fetch("cu117", "new", *LINUX, code=3))


def test_where_a_file_names_its_python_the_answer_is_to_compile(pypi, fetch):
    pypi.add(wheel("old", tag="cp39-cp39-manylinux2014_x86_64"), sdist(wheel("old")))
    path = write("environment.yml", "dependencies: [python=3.11, old]")
    assert hint_of(fetch("none", "-r", path, *LINUX, code=3)).startswith("add --build-sdists to build old here")


def test_a_wheel_for_a_newer_system_is_answered_with_that_system(pypi, fetch):
    pypi.add(wheel("viewer", tag="py3-none-manylinux_2_31_x86_64"), sdist(wheel("raw")))
    hint = hint_of(fetch("none", "viewer", "raw", *LINUX, code=3))
    assert hint.startswith("give --glibc 2.31, if the target has that; and add --build-sdists to build raw")


def test_an_override_replaces_every_requirement_on_its_package(pypi, fetch):
    pypi.add(wheel("top", requires=["lib<2", "unwanted"]), wheel("lib", "1"), wheel("lib", "2"), wheel("unused"))
    overrides = write("o.txt", "lib>=2", "unused", "unwanted; sys_platform == 'never'")
    result = fetch("none", "top", "lib==1", "--override", overrides).json
    assert versions(result) == {"top": "1.0", "lib": "2"}
    assert "top 1.0 asks for lib<2, and o.txt:1 overrides that" in notes(result, warning=True)
    assert "the bundle has no unwanted" in notes(result, warning=True)


def test_a_bundle_with_an_override_installs_and_passes_its_check(pypi, fetch, bundle):
    pypi.add(wheel("top", requires=["lib<2", "unwanted"]), wheel("lib", "2"))
    fetch("none", "top", "--override", write("o.txt", "lib>=2", "unwanted; sys_platform == 'never'"))
    assert bundle("install", "b", "--venv", "env", "--json").json["ok"]


@pytest.mark.parametrize(
    "line", ["lib @ file:///croot/lib_1/work", "lib @ git+https://example.invalid/lib", "-e git+file:///lib#egg=lib"]
)
def test_an_override_takes_the_place_of_a_line_that_cannot_be_followed(pypi, fetch, plan, line):
    pypi.add(wheel("lib"))
    fetch("none", "-r", write("r.txt", line), code=2)
    assert versions(plan("none", "-r", "r.txt", "--override", write("o.txt", "lib==1.0"))) == {"lib": "1.0"}


def test_an_empty_file_gets_a_warning_and_saved_colours_do_no_harm(pypi, plan):
    pypi.add(wheel("lib"))
    result = plan("none", "-r", write("empty.txt", ""), "-r", write("r.txt", "\x1b[32m# saved\x1b[0m\rlib"))
    assert (versions(result), notes(result, warning=True)) == ({"lib": "1.0"}, "empty.txt is empty")
