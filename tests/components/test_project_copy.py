"""The clean copy of the user's own project. Git is the oracle for the ignore files."""

import shutil
from pathlib import Path

import pytest

from bundler.components.project_copy import ProjectCopy
from bundler.errors import UsageError
from tests.helpers import shell, snapshot

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


def write(folder, files):
    for name, content in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(content)


def git(folder, *arguments):
    return shell("git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.invalid", *arguments).out


def copied(folder):
    copy = ProjectCopy(Path(folder)).write(Path("scratch"))
    return {name for name, digest in snapshot(copy).items() if digest != "folder" and not name.startswith(".git/")}


def test_what_builds_and_this_host_left_there_stays_behind():
    kept = ["setup.py", "app/__init__.py", "app/build/steps.py"]
    stale = ["build/lib/app/gone.py", "src/app.egg-info/SOURCES.txt", ".venv/pyvenv.cfg", "app/__pycache__/a.pyc"]
    write("work", dict.fromkeys([*kept, *stale, "app/.env"], ""))
    assert copied("work") == set(kept)
    assert ["app/.env" in note.text for note in ProjectCopy(Path("work")).notes] == [True]


@needs_git
def test_ignore_files_are_read_as_git_reads_them():
    names = ["a.log", "keep.log", "data/x", "sub/data/x", "sub/b.log", "sub/top", "top", "deep/a/b/c.tmp", "out/keep"]
    write("work", dict.fromkeys(names, ""))
    write("work", {".gitignore": "*.log\r\n!keep.log\r\n/top\r\ndata/\r\ndeep/**/*.tmp\r\nout/\r\n!out/keep\r\nodd\\"})
    write("work", {"sub/.gitignore": "!b.log\n"})
    without_git = copied("work")
    git("work", "init", "-q")
    assert without_git == set(git("work", "ls-files", "--others", "--exclude-standard").split())


@needs_git
def test_git_describes_the_copy_as_it_does_the_original():
    write("repo", {"README.md": "", "other/big": "", "app/setup.py": "", "app/made.py": "", ".gitignore": "made*"})
    git("repo", "init", "-q")
    git("repo", "add", "--force", ".")
    git("repo", "commit", "-qm", "first")
    git("repo", "tag", "v1.2")
    write("repo/app", {"new.py": "", "made_too.py": ""})
    assert copied("repo/app") == {"setup.py", "made.py", "new.py"}
    assert Path("scratch/repo/README.md").exists() and not Path("scratch/repo/other").exists()
    assert git("scratch/repo/app", "describe", "--tags", "--dirty").strip() == "v1.2"

    write("repo/app", {"setup.py": "changed"})
    assert git(ProjectCopy(Path("repo/app")).write(Path("again")), "describe", "--tags", "--dirty") == "v1.2-dirty\n"


def test_an_ignored_module_of_a_package_is_named():
    write("work", {"app/__init__.py": "", "app/x_pb2.py": "", "app/_version.py": "", ".gitignore": "*_pb2.py\n_v*"})
    (note,) = ProjectCopy(Path("work")).notes
    assert "lacks app/x_pb2.py:" in note.text


def test_a_project_that_is_mostly_data_is_refused(monkeypatch):
    monkeypatch.setattr("bundler.system.limits.PROJECT_BYTES", 10)
    write("work", {"data/rows": "x" * 11})
    with pytest.raises(UsageError, match="too large"):
        ProjectCopy(Path("work"))
