"""An update changes its base's request, and keeps the rest of it."""

import json
from pathlib import Path

import jsonschema
import pytest

from tests.fakes.archives import wheel
from tests.fakes.indexes import Index
from tests.helpers import ROOT, manifest_of, notes, reseal, versions

pytestmark = pytest.mark.usefixtures("world")


def write(name, *lines):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("\n".join(lines))
    return name


@pytest.mark.parametrize("words", [["lib>=2"], ["-r", "limit.txt"], ["app", "-c", "limit.txt"]])
def test_a_conflict_with_the_bases_limits_is_refused_in_the_solvers_words(fetch, words):
    write("limit.txt", "lib>=2")
    fetch("none", *words, o="old")
    fetch("six", "--base", "old", o="between")
    error = " ".join(fetch("old-user", "--base", "between", code=3).err.split())
    assert "old-user 1.0 needs lib<2" in error and "the base" in error and "lib>=2" in error and "--drop" in error


def test_a_new_package_gives_way_to_a_pin(fetch, plan, pypi, world):
    fetch("none", "lib==2", o="old")
    world()
    pypi.add(wheel("new", "1", ["lib>=2"]), wheel("new", "2", ["lib>=3"]))
    assert versions(plan("new", "--base", "old")) == {"lib": "2", "new": "1"}
    write("other.txt", "lib>=1", "new")
    assert versions(plan("-r", "other.txt", "--base", "old")) == {"lib": "2", "new": "1"}


def test_a_change_that_a_new_package_forces_on_a_requested_one_is_warned_of(fetch, world):
    fetch("none", "lib", o="named")
    fetch("none", "tool", o="needed")

    warnings = notes(fetch("old-user", "--base", "named").json, warning=True)

    assert "old-user 1.0 needs lib<2, so lib goes from 2 to 1; to keep it, add lib==2" in warnings
    assert not notes(fetch("old-user", "lib<2", "--base", "named").json, warning=True)
    assert not notes(fetch("old-user", "--base", "needed").json, warning=True)


def test_a_typed_requirement_replaces_the_old_limits_and_keeps_the_extras(fetch, plan, world):
    fetch("none", "app[viz]==1", "lib==2", o="old")
    world()
    assert plan("lib", "--base", "old")["changes"] == []
    update = fetch("lib==3", "app<2", "--base", "old").json
    assert update["changes"] == ["changed lib 2 to 3"]
    assert "take the place of the base's app[viz]==1 and lib==2" in notes(update)
    assert versions(plan("--base", "b", "--upgrade")) == {"app": "1", "lib": "3", "plot": "1.0"}


def test_the_date_is_inherited_until_another_is_given(fetch, plan, pypi):
    pypi.add(wheel("dated", "1"), wheel("first"), **{"upload-time": "2020-01-01T00:00:00Z"})
    pypi.add(wheel("dated", "2"), **{"upload-time": "2022-01-01T00:00:00Z"})
    fetch("none", "first", "--exclude-newer", "2021-01-01", o="old")
    update = fetch("dated", "--base", "old").json
    assert versions(update)["dated"] == "1" and "2021-01-01" in notes(update)
    assert "2021-01-01" in notes(plan("--base", "b", "--upgrade"), warning=True)
    assert versions(plan("--base", "b", "--upgrade", "--exclude-newer", "2023-01-01"))["dated"] == "2"


def test_upgrades(fetch, plan, world):
    fetch("none", "app", "six==1.0", o="old")
    world()
    assert plan("--base", "old", "--upgrade-package", "LIB")["changes"] == ["changed lib 2 to 3"]
    assert plan("--base", "old", "-P", "lib<3")["changes"] == []
    everything = plan("--base", "old", "--upgrade")
    assert versions(everything) == {"app": "2", "lib": "3", "six": "1.0"}
    assert "six==1.0" in notes(everything, warning=True)
    assert "did you mean lib?" in fetch("--base", "old", "-P", "libb", code=2).err


def test_a_wheel_from_the_host_is_never_replaced_by_its_namesake(fetch, plan, pypi):
    pypi.add(wheel("mine", "9"), wheel("found", "9"), wheel("greedy", requires=["mine>2"]))
    wheel("found", "1").save(Path("links"))
    fetch("none", wheel("mine", "1").save(Path("here")), "found==1", "-f", "links", o="old")
    fetch("--drop", "found", "found", "--base", "old", o="loose")
    assert plan("--base", "loose", "--upgrade")["changes"] == []
    fetch("greedy", "--base", "loose", code=3)
    assert plan("mine==9", "--base", "loose")["changes"] == ["changed mine 1 to 9"]


def test_a_private_index_is_inherited(fetch, plan, serve):
    private = Index(serve())
    private.add(wheel("lib", "0.1"))
    fetch("none", "app", "--extra-index-url", private.url, o="old")
    private.add(wheel("lib", "0.2"))
    assert plan("--base", "old", "--upgrade")["changes"] == ["changed lib 0.1 to 0.2"]
    assert plan("--base", "old", "--upgrade", "--drop", private.url)["changes"] == ["changed lib 0.1 to 2"]


def test_a_line_that_was_taken_out_of_a_file_is_a_removal(fetch, plan):
    write("inner.txt", "six")
    fetch("none", "-r", write("r.txt", "app[viz]", "-r inner.txt"), "tool", o="old")
    write("inner.txt")
    assert plan("-r", "r.txt", "--base", "old")["changes"] == ["dropped six 1.0"]
    moved = write("elsewhere/r.txt", "app", "six")
    assert plan("-r", moved, "--base", "old/manifest.json")["changes"] == ["dropped plot 1.0"]
    assert versions(plan("--drop", "r.txt", "--base", "old")) == {"tool": "1.0", "lib": "2"}


def test_files_of_one_name_are_told_apart(fetch, plan):
    fetch("none", "-r", write("a/r.txt", "app", "plot"), "-r", write("c/r.txt", "six", "tool"), o="old")
    assert plan("-r", write("c/r.txt", "tool"), "--base", "old")["changes"] == ["dropped six 1.0"]


def test_a_project_keeps_its_extras_and_another_project_does_not_replace_it(fetch, plan):
    project = '[project]\nname = "{}"\nversion = "1"\ndependencies = {}\noptional-dependencies.more = ["plot"]'.format
    fetch("none", "-r", write("pyproject.toml", project("mine", ["six", "lib"])), "--extra", "more", o="old")
    write("pyproject.toml", project("mine", ["lib"]))
    assert plan("-r", "pyproject.toml", "--base", "old")["changes"] == ["dropped six 1.0"]
    assert "dropped plot 1.0" in plan("-r", "pyproject.toml", "--base", "old", "--drop", "more")["changes"]
    other = write("other/pyproject.toml", project("other", ["lib"]))
    assert not any("dropped" in line for line in plan("-r", other, "--base", "old")["changes"])


def test_a_new_lock_takes_the_old_ones_place_and_leaves_what_was_added_by_name(fetch, plan):
    fetch("none", "app", "plot", o="first")
    fetch("none", "app", "lib==1", o="second")
    fetch("none", "-r", "first/pylock.toml", o="old")
    fetch("old-user", "--base", "old", code=3)
    fetch("six", "--base", "old")
    assert plan("-r", "second/pylock.toml", "--base", "b")["changes"] == ["changed lib 2 to 1", "dropped plot 1.0"]


def test_a_whole_bundles_lock_as_constraints_carries_only_what_is_new(fetch, plan):
    fetch("none", "app", o="old")
    fetch("none", "app", "six", o="whole")
    for run in (plan, lambda *words: fetch(*words).json):
        update = run("six", "-c", "whole/pylock.toml", "--base", "old")
        assert [file["path"] for file in update["files"] if file["carried"]] == ["wheels/six-1.0-py3-none-any.whl"]


def test_an_override_is_inherited_until_it_is_taken_out(fetch, plan):
    fetch("none", "app", o="old")
    update = fetch("--override", write("o.txt", "lib; python_version < '0'"), "--base", "old").json
    assert (update["changes"], update["format_version"]) == (["dropped lib 2"], 3)
    assert plan("tool", "--base", "b")["changes"] == ["added tool 1.0"]
    assert plan("--override", write("o.txt", "six==1.0"), "--base", "b")["changes"] == ["added lib 2"]


def test_dropping(fetch, plan):
    write("data/rows.csv", "1")
    fetch("none", "app", "lib", "six", "--add", "data", "--add", write("notes.txt"), o="old")
    dropped = plan("--base", "old", "--drop", "app,lib", "--drop", "data/", "--drop", "notes.txt")
    assert dropped["changes"] == ["dropped app 1", "dropped lib 2", "dropped data", "dropped notes.txt"]
    assert "lib stays, for app" in notes(fetch("--base", "old", "--drop", "lib").json, warning=True)
    assert "it is there for app" in fetch("--base", "b", "--drop", "lib", o="c", code=2).err
    assert "did you mean six?" in fetch("--base", "old", "--drop", "sixx", code=2).err
    assert "--base" in fetch("none", "app", "--drop", "six", code=2).err


def test_the_last_folder_that_is_dropped_leaves_the_prefix(fetch, bundle):
    write("data/rows.csv", "1")
    fetch("none", "six", "--add", "data", o="old")
    fetch("--base", "old", "--drop", "data")
    bundle("install", "old", "--venv", "v", "--prefix", "p", "--no-check")
    assert "drops the folder data: add --prefix" in bundle("install", "b", "--venv", "v", "--no-check").out
    assert Path("p/data/rows.csv").exists()
    bundle("install", "b", "--venv", "v", "--prefix", "p", "--no-check")
    assert not Path("p/data").exists()


def test_an_older_base_gives_what_it_recorded_with_a_note(fetch, plan):
    fetch("none", "app[viz]", "six", o="old")
    reseal("old", lambda manifest: manifest.pop("request"))
    update = plan("--drop", "six", "--base", "old")
    assert versions(update) == {"app": "1", "lib": "2", "plot": "1.0"} and "give any pins" in notes(update)


@pytest.mark.system
def test_the_job_is_inherited_and_runs_only_when_asked(fetch):
    write("job.py", "import lib; assert lib.__version__ == '2'")
    fetch("none", "app", "--rehearse-script", "job.py", o="old")
    Path("job.py").unlink()
    update = fetch("six", "--base", "old").json
    assert not update["rehearsals"] and "--rehearse runs the same job" in notes(update, warning=True)
    assert update["request"]["options"] == {"rehearse-script": ["job.py"]}
    assert fetch("six", "--base", "old", "--rehearse").json["rehearsals"][0]["script"] == "files/job.py"


def test_locked_records_the_same_request_and_the_schema_describes_it(fetch):
    fetch("none", "app[viz]>=1", "--pre", o="old")
    assert fetch("--locked", "old").json["request"] == manifest_of("old")["request"]
    update = fetch("--drop", "app", "six", "--base", "old", o="c").json
    jsonschema.validate(update, json.loads((ROOT / "manifests/manifest.schema.json").read_text()))


@pytest.mark.parametrize("change", [{"text": "not a requirement!"}, {"marker": "nonsense"}, {"text": "a @ file:///x"}])
def test_a_damaged_request_is_refused(fetch, change):
    fetch("none", "app", o="old")
    reseal("old", lambda manifest: manifest["request"]["lines"][0].update(change))
    assert "damaged" in fetch("six", "--base", "old", code=5).err
