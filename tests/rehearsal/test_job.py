"""The job is whatever the user runs: a command in their project, or a notebook."""

import json
from pathlib import Path

import pytest

from tests.fakes.archives import wheel
from tests.helpers import notes, versions

pytestmark = pytest.mark.system


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)


def notebook(*cells):
    cells = [{"cell_type": "code", "source": cell.splitlines(keepends=True)} for cell in cells]
    write({"job.ipynb": json.dumps({"nbformat": 4, "cells": [{"cell_type": "markdown", "source": "# A"}, *cells]})})
    return ["--rehearse-script", "job.ipynb"]


@pytest.fixture
def lib(pypi):
    """Its newest release has dropped an argument, which only a run can show."""
    for version, code in (("1.0", "def train(rows): pass"), ("2.0", "def train(): pass")):
        pypi.add(wheel("lib", version, files={"lib/__init__.py": code}))


def test_a_command_starts_in_a_copy_of_the_project_which_travels(lib, fetch, monkeypatch, tmp_path):
    train = (
        "import lib, sys\nassert sys.argv[1:] == ['--steps', '2']\nlib.train(open('data/train.csv', 'r+').truncate())"
    )
    project = '[project]\nname = "app"\ndependencies = ["lib"]'
    write({"p/pyproject.toml": project, "p/app/train.py": train, "p/data/train.csv": "1,2", "p/.env": "A=secret"})
    write({"p/.gitignore": "data\nruns", "p/runs/old.ckpt": ""})
    monkeypatch.chdir("p")

    command = "python -m app.train --steps 2"
    manifest = fetch("none", "-r", "pyproject.toml", "--add", "data", "--rehearse-command", command).json

    assert versions(manifest) == {"lib": "1.0", "p": "0"}
    assert manifest["rehearsals"][0]["job"] == {"command": command, "script": None, "files": {}, "folders": {".": "p"}}
    carried = {file["path"] for file in manifest["files"] if file["path"].startswith("files/")}
    assert carried == {f"files/p/{name}" for name in (".gitignore", "pyproject.toml", "app/train.py", "data/train.csv")}
    assert Path("data/train.csv").read_text() == Path("b/files/p/data/train.csv").read_text() == "1,2"
    assert "the project travels as the folder p" in notes(manifest)
    assert str(tmp_path) not in json.dumps(manifest)


def test_with_no_project_only_what_is_named_travels_and_lies_where_it_does_here(lib, fetch):
    reads = "[open(name) for name in ('data/raw/a.csv', 'conf/b.yml', 'b.yml', 'c.txt')]"
    write({"run/train.py": reads, "data/raw/a.csv": "", "conf/b.yml": "b", "c.txt": "c", "private.txt": ""})
    added = ["--add", "data/raw", "--add", "conf/b.yml"]

    manifest = fetch("none", "lib", *added, "--rehearse-command", "python run/train.py --from=c.txt").json

    assert sorted(file["path"] for file in manifest["files"])[:-1] == [
        "files/b.yml",
        "files/c.txt",
        "files/raw/a.csv",
        "files/train.py",
    ]


def test_the_error_of_a_child_process_is_the_one_that_is_mended(lib, fetch):
    write({"job.py": "import subprocess\nsubprocess.run(['python', '-c', 'import lib; lib.train(1)'], check=True)"})
    assert versions(fetch("none", "lib", "--rehearse-command", "python job.py").json) == {"lib": "1.0"}


def test_a_module_that_the_users_own_file_lacks_starts_no_search_through_the_tool_that_runs_it(pypi, fetch):
    runs = {"runner/__main__.py": "import runpy; runpy.run_path('case.py')"}
    pypi.add(wheel("runner", "1.0", files=runs), wheel("runner", "2.0", files=runs))
    write({"case.py": "import mine"})

    error = fetch("none", "runner", "--add", "case.py", "--rehearse-command", "python -m runner", code=3).err

    assert "if it is your own code" in error and "Trying" not in error


def test_a_bundle_without_torch_is_not_told_to_change_it(lib, fetch):
    write({"job.py": "import lib; lib.never"})
    error = fetch("none", "lib", "--rehearse-command", "python job.py", code=3).err
    assert "hint: check job.py, loosen your pins or leave out what fails" in error


def test_a_command_that_is_not_there_is_named(lib, fetch):
    error = fetch("none", "lib", "--rehearse-command", "no-such-tool -x", code=3).err
    assert "it runs the program no-such-tool" in error


def test_a_notebook_runs_cell_by_cell_and_a_fault_is_placed(lib, fetch):
    cells = ["%matplotlib inline\n!pip install lib\nimport asyncio, lib", "!echo 1 > made\nawait asyncio.sleep(0)"]
    manifest = fetch("none", "lib", *notebook(*cells, "%time lib.train(open('made'))\ndisplay(1)")).json
    assert versions(manifest) == {"lib": "1.0"}

    error = fetch("none", "lib", *notebook("a = 1", "\na / 0"), o="c", code=3).err
    assert "in job.ipynb, cell 2, line 2\n  ZeroDivisionError" in error
