import os
import shutil
from pathlib import Path

import pytest

from tests.fakes.archives import wheel
from tests.fakes.git import commit, git
from tests.helpers import installed, notes, snapshot

pytestmark = pytest.mark.skipif(os.name == "nt" or not shutil.which("git"), reason="needs git and links")
PYPROJECT = """
[build-system]
requires = ["builder"]
[dependency-groups]
dev = ["linter", { include-group = "more" }]
more = ["tester"]
docs = ["unwanted"]
"""


@pytest.fixture
def commits(tmp_path, pypi):
    pypi.add(*map(wheel, ("builder", "linter", "tester", "listed", "named")))
    inner = commit(tmp_path / "inner", {"inner.c": "1"})
    middle = commit(tmp_path / "middle", {"middle.c": "1"}, {"deep/inner": tmp_path / "inner"})
    Path("top").mkdir()
    Path("top/link").symlink_to("build.sh")
    Path("top/build.sh").touch(0o755)
    files = {"pyproject.toml": PYPROJECT, "requirements.txt": "-r more.txt", "more.txt": "listed", "a.py": "1\r\n"}
    top = commit(tmp_path / "top", files, {"third party/middle": tmp_path / "middle"}, tag="v1")
    git(tmp_path / "top", "submodule", "update", "--init", "--recursive")
    commit(tmp_path / "inner", {"inner.c": "moved on"})
    return {".": top, "third party/middle": middle, "third party/middle/deep/inner": inner}


def tree(folder):
    return {name: digest for name, digest in snapshot(folder).items() if ".git" not in name.split("/")}


@pytest.mark.parametrize("ref", ["", "@v1", "short"])
def test_nested_submodules_arrive_whole_at_their_recorded_commits(fetch, bundle, commits, ref):
    result = fetch("--kind", "source", "--git", "top" + ref.replace("short", f"@{commits['.'][:8]}"), "named").json
    assert result["environments"][0]["packages"][0]["commits"] == commits
    assert "compilers and system packages are not" in notes(result)
    assert "Nothing was built" in bundle("install", "b", "--prefix", "src", "--venv", "v").out
    assert tree("src/top") == tree("top")
    assert os.access("src/top/build.sh", os.X_OK)
    assert set(installed("v")) == {"builder", "linter", "tester", "listed", "named"}


def test_edits_to_a_tree_are_never_lost(fetch, bundle, commits, tmp_path):
    install = ["install", "b", "--prefix", "src", "--venv", "v", "--json"]
    fetch("--kind", "source", "--git", "top")
    bundle(*install)
    Path("src/top/a.py").write_text("2\r\n")
    Path("src/top/notes.txt").touch()
    assert not bundle(*install).json["changed"]
    commit(tmp_path / "top", {"b.py": ""})
    fetch("--kind", "source", "--git", "top")
    assert "a.py was edited" in bundle(*install, code=6).err
    Path("src/top/a.py").write_bytes(b"1\r\n")
    Path("src/top/b.py").write_text("mine")
    assert "b.py was not put there" in bundle(*install, code=6).err
    bundle(*install, "--force")
    assert set(tree("src/top")) == {*tree("top"), "notes.txt"}


def test_the_default_is_pytorch_at_torch_gitref(fetch, commits, monkeypatch, tmp_path):
    shutil.copytree("inner", "pytorch")
    Path("gitconfig").write_text(f'[url "{tmp_path.as_uri()}/"]\ninsteadOf = https://github.com/pytorch/\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    monkeypatch.setenv("TORCH_GITREF", wanted := commits["third party/middle/deep/inner"])
    assert (
        fetch("--kind", "source").json["files"][0]["built_from"] == f"git+https://github.com/pytorch/pytorch@{wanted}"
    )
    assert "has no branch, tag or commit nope" in fetch("--kind", "source", "--git", "top@nope", code=3).err
