"""`--add DIR`"""

import os
import shutil
from pathlib import Path

import pytest

from bundler.components import added_folder
from tests.helpers import notes, snapshot
from tests.models.samples import LFS_POINTER, carried_paths


def write(folder, files):
    for name, content in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(content)


@pytest.fixture
def install(bundle):
    return lambda *words, code=0: bundle("install", *words, "--venv", "v", "--prefix", "p", code=code)


def test_a_folder_keeps_its_paths_names_and_run_bits_though_the_bundle_cannot(fetch, install, bundle):
    files = {"run.sh": "echo", "a/config.json": "1", "b/config.json": "2", "A/config.json": "3", "log 10:30?": "4"}
    write("work", {**files, ".git/HEAD": "main", "a/.DS_Store": ""})
    Path("work/weights.bin").symlink_to("a/config.json")
    Path("work/run.sh").chmod(0o755)
    manifest = fetch("none", "--add", "work/").json
    assert {"files/work/b/config.json", "files/work/log 10_30_"} <= set(carried_paths(manifest))
    assert len({path.lower() for path in carried_paths(manifest)}) == len(files) + 1
    assert "left out work/.git" in notes(manifest)

    assert "add --prefix DIR" in bundle("install", "b", "--venv", "v").out
    install("b")
    placed = {path.relative_to("p/work").as_posix(): path for path in Path("p/work").rglob("*") if path.is_file()}
    assert {name: path.read_text() for name, path in placed.items()} == {**files, "weights.bin": "1"}
    assert [name for name, path in placed.items() if path.stat().st_mode & 0o111] == ["run.sh"]
    assert not placed["weights.bin"].is_symlink()


def test_an_update_carries_what_changed_and_install_follows_moves_and_removals(fetch, install):
    write("work", {"same": "1", "changed": "2", "moved": "3", "gone": "4"})
    fetch("none", "--add", "work")
    install("b")
    write("work", {"changed": "two", "sub/moved": "3"})
    for name in ("moved", "gone"):
        Path("work", name).unlink()
    assert carried_paths(fetch("--add", "work", "--base", "b", o="update").json) == ["files/work/changed"]
    shutil.rmtree("b")
    install("update")
    assert snapshot("p/work") == snapshot("work")


def test_an_edit_is_left_alone_until_an_update_would_overwrite_it(fetch, install):
    write("work", {"job.py": "1"})
    fetch("none", "--add", "work")
    install("b")
    write("p/work", {"job.py": "my own"})
    assert not install("b", "--json").json["changed"]
    write("work", {"job.py": "2"})
    fetch("none", "--add", "work")
    assert "job.py was edited" in install("b", code=6).err
    assert Path("p/work/job.py").read_text() == "my own"
    install("b", "--force")
    assert Path("p/work/job.py").read_text() == "2"


def test_somebody_elses_file_is_not_overwritten(fetch, install):
    write("work", {"job.py": "1", "data/x": "2"})
    fetch("none", "--add", "work")
    write("p/work", {"job.py": "theirs", "data": "a file where a folder is to go"})
    error = install("b", code=6).err
    assert "job.py was not put there by bundle" in error
    assert "data was not put there by bundle" in error


@pytest.mark.parametrize("location", ["clone", "clone/model.safetensors"])
def test_a_git_lfs_pointer_is_refused(fetch, location):
    write("clone", {"model.safetensors": LFS_POINTER, "config.json": "{}"})
    error = fetch("none", "--add", location, code=2).err
    assert "clone/model.safetensors" in error
    assert "git lfs pull" in error


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: None, "holds no files"),
        (lambda: Path("work/link").symlink_to("nowhere"), "is a link to nothing"),
        (lambda: Path("work/loop").symlink_to("."), "is a link to a folder that holds it"),
        (lambda: os.mkfifo("work/pipe"), "neither a file nor a folder"),
        (lambda: write("work", dict.fromkeys("abc", "")), "more than 2 files"),
    ],
)
def test_a_folder_that_cannot_travel_says_why(fetch, monkeypatch, make, words):
    monkeypatch.setattr(added_folder, "MOST_FILES", 2)
    Path("work").mkdir()
    make()
    assert words in fetch("none", "--add", "work", code=2).err


def test_two_folders_of_one_name_are_refused(fetch):
    write(".", {"one/data/x": "1", "two/Data/x": "2"})
    assert "two added folders are named" in fetch("none", "--add=one/data", "--add=two/Data", code=2).err
