"""Checkouts from servers of every sort, whatever variables are set."""

import shutil
from pathlib import Path

import pytest

from bundler.errors import NetworkError, NoSolutionError
from bundler.events import Listener
from bundler.net import git, waiting
from bundler.net.git import Checkout, GitRepository
from bundler.net.session import Network, Session
from tests.fakes.git import commit, publish
from tests.fakes.git import git as run_git
from tests.fakes.server import Reply
from tests.helpers import snapshot

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


def check_out(url, ref=None, **network):
    Path("out").mkdir()
    return Checkout(Session(Network(**network)), GitRepository(url, ref), Path("out").absolute()).fetch()


@pytest.mark.parametrize(
    ("variable", "inside"),
    [
        ("GIT_DIR", ".git"),
        ("GIT_WORK_TREE", "."),
        ("GIT_INDEX_FILE", ".git/index"),
        ("GIT_OBJECT_DIRECTORY", ".git/objects"),
        ("GIT_COMMON_DIR", ".git"),
    ],
)
def test_a_variable_that_names_the_users_repository_leaves_it_untouched(tmp_path, monkeypatch, variable, inside):
    commit(tmp_path / "mine", {"notes": "mine"})
    head = commit(tmp_path / "theirs", {"code": "theirs"})
    before = snapshot("mine")
    monkeypatch.setenv(variable, str(tmp_path / "mine" / inside))
    assert check_out((tmp_path / "theirs").as_uri()) == {".": head}
    assert Path("out/code").read_text() == "theirs"
    assert snapshot("mine") == before


def test_configuration_that_ci_gives_git_in_variables_still_counts(tmp_path, monkeypatch):
    head = commit(tmp_path / "moved", {"a": "1"})
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.{(tmp_path / 'moved').as_uri()}.insteadOf")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", (tmp_path / "old").as_uri())
    assert check_out((tmp_path / "old").as_uri()) == {".": head}


@pytest.mark.parametrize("sort", ["default", "branch", "tag", "commit", "short commit"])
def test_a_server_with_no_shallow_fetch_gives_any_ref(tmp_path, serve, sort):
    old = commit(tmp_path / "repo", {"a": "1"}, tag="v1")
    run_git(tmp_path / "repo", "branch", "release/1")
    new = commit(tmp_path / "repo", {"a": "2"})
    ref = {"default": None, "branch": "release/1", "tag": "v1", "commit": old, "short commit": old[:9]}[sort]
    assert check_out(publish(tmp_path / "repo", serve()), ref) == {".": old if ref else new}


def test_a_server_with_no_shallow_fetch_gives_submodules(tmp_path, serve):
    server = serve()
    pinned = commit(tmp_path / "part", {"a": "1"})
    head = commit(tmp_path / "repo", {"b": "1"}, {"third_party/part": tmp_path / "part"})
    commit(tmp_path / "part", {"a": "2"})
    publish(tmp_path / "part", server)
    assert check_out(publish(tmp_path / "repo", server)) == {".": head, "third_party/part": pinned}
    assert Path("out/third_party/part/a").read_text() == "1"


def test_a_ref_that_is_only_the_name_of_a_file_is_not_found(tmp_path):
    commit(tmp_path / "repo", {"main.py": "1"})
    with pytest.raises(NoSolutionError, match="no branch, tag or commit main"):
        check_out((tmp_path / "repo").as_uri(), "main.py")


def test_a_server_that_stalls_is_mentioned_and_then_given_up(serve, monkeypatch, capsys):
    server = serve()
    server.gate = lambda _: Reply(b"never", send=0, then="stall")
    monkeypatch.setattr(git, "_LEAST_TIMEOUT", 0)
    monkeypatch.setattr(waiting, "REMINDER", 0)
    monkeypatch.setattr(Listener, "step", print)
    with pytest.raises(NetworkError, match="no progress"):
        check_out(f"{server.url}/repo", timeout=1, retries=0)
    assert "Still checking out repo" in capsys.readouterr().out
