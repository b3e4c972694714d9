"""The user's own project travels."""

import zipfile
from pathlib import Path

import pytest

from tests.fakes.archives import project_files, sdist, wheel
from tests.fakes.indexes import Index
from tests.helpers import notes, snapshot, versions

pytestmark = pytest.mark.usefixtures("world")


def project(folder, built, more="", code="pass"):
    files = project_files(built, code=code)
    files["pyproject.toml"] += more
    for name, content in files.items():
        Path(folder).mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(content.encode() if isinstance(content, str) else content)


def described(name, dependencies):
    return f'[project]\nname = "{name}"\nversion = "1.0"\ndependencies = {dependencies}\n'


def test_it_is_built_with_no_flag_in_a_copy_and_nothing_else_is(fetch, pypi, monkeypatch):
    project("work", wheel("mine", requires=["six; extra == 'train'"]), code="import os; os.mkdir('build')")
    before = snapshot("work")
    monkeypatch.chdir("work")
    assert versions(fetch("none", ".[train]", o="../old").json) == {"mine": "1.0", "six": "1.0"}
    assert snapshot(".") == before

    pypi.add(sdist(wheel("unbuilt")), wheel("mine", "9"))
    assert "--build-sdists" in fetch(".", "unbuilt", "--base", "../old", o="../b", code=3).err
    assert fetch("--upgrade", "--base", "../old", o="../b").json["changes"] == []


def test_new_code_under_the_same_version_is_an_update(fetch, bundle):
    project("work", wheel("mine", requires=["six"], files={"mine/gone.py": ""}))
    fetch("none", "./work", o="old")
    assert fetch("./work", "--base", "old", o="same").json["changes"] == []
    project("work", wheel("mine"))
    changes = fetch("./work", "--base", "old").json["changes"]
    assert changes == ["changed the code of mine 1.0, under the same version", "dropped six 1.0"]
    for name in ("old", "b"):
        bundle("install", name, "--venv", "v")
    assert not list(Path("v").rglob("gone.py")) and not list(Path("v").rglob("six*"))


@pytest.mark.system
def test_a_rehearsed_update_builds_the_project_again_and_runs_from_anywhere(fetch, monkeypatch, tmp_path):
    project("work", wheel("mine", requires=["six; extra == 'train'"]))
    Path("work/job.py").write_text("import mine, six")
    monkeypatch.chdir("work")
    fetch("none", ".[train]", "--rehearse-command", "python job.py", o="../old")
    project(".", wheel("mine", requires=["six; extra == 'train'"], files={"mine/new.py": ""}))

    changes = fetch("--base", "../old", "--rehearse", o="../b").json["changes"]

    assert changes == ["changed the code of mine 1.0, under the same version", "changed the files of work"]
    monkeypatch.chdir(tmp_path)
    assert fetch("tool", "--base", "old", "--rehearse", o="elsewhere").json["rehearsals"]


def test_its_sources_hold_and_its_workspace_travels(fetch, pypi, serve):
    private = Index(serve())
    private.add(wheel("lib", "0.1"))
    pypi.add(wheel("member", "9"))
    settings = f"""
[tool.uv.workspace]
members = ["member"]
[tool.uv.sources]
member = {{workspace = true}}
lib = {{index = "corp"}}
[[tool.uv.index]]
name = "corp"
url = "{private.url}"
explicit = true
"""
    project("work", wheel("mine", requires=["member", "lib"]), described("mine", ["member", "lib"]) + settings)
    project("work/member", wheel("member"), described("member", []))
    manifest = fetch("none", "./work", o="old").json
    assert versions(manifest) == {"mine": "1.0", "member": "1.0", "lib": "0.1"}
    assert "own code" not in notes(manifest)
    assert fetch("--upgrade", "--base", "old").json["changes"] == []
    assert zipfile.is_zipfile("old/wheels/member-1.0-py3-none-any.whl")


def test_a_projects_file_alone_says_how_to_carry_its_code(plan, fetch):
    project("six", wheel("mine"), described("mine", ["lib"]))
    assert "not in the bundle. To carry it, name its folder too, as in `fetch BACKEND ./six`" in notes(
        plan("none", "-r", "six/pyproject.toml")
    )
    assert "for the folder of that name, write ./six" in notes(plan("none", "six"), warning=True)
    Path("data").mkdir()
    assert "--add carries a folder" in fetch("none", "./data", code=2).err
