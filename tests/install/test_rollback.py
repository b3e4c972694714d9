import os
import shutil
from pathlib import Path

import pytest

from tests.fakes.archives import noise, wheel
from tests.helpers import evaluate, installed, site_of, snapshot
from tests.install.other_tools import install_as

OLD = wheel("app", "1", ["gone"], scripts=["old = app:x"], files={"app/old/data": noise(50_000), "app/turns": ""})
NEW = wheel("app", "2", ["new"], scripts=["new = app:x"], files={"app/turns/folder": ""})


@pytest.fixture
def rollback(bundle):
    return lambda *flags, code=0: bundle("rollback", "--venv", "v", *flags, code=code)


@pytest.fixture
def updated(put):
    """The state of v before its update."""
    put(OLD, wheel("gone"))
    before = snapshot("v", state=False)
    put(NEW, wheel("new"))
    shutil.rmtree("b")
    return before


def test_it_brings_back_the_very_files_that_were_there(put, rollback, bundle, empty_venv):
    install_as("pip", OLD)
    put(wheel("other"))
    before = snapshot("v", state=False)
    inode = (site_of("v") / "app/old/data").stat().st_ino
    assert put(NEW, wheel("new")).json["rollback_size"] > 50_000
    shutil.rmtree("b")

    after = snapshot("v")
    assert "would replace app 2 -> 1" in rollback("--dry-run").out
    assert snapshot("v") == after
    changes = rollback("--json").json["changes"]
    assert [(change["name"], change["action"]) for change in changes] == [("app", "replace"), ("new", "remove")]
    assert snapshot("v", state=False) == before
    assert (site_of("v") / "app/old/data").stat().st_ino == inode
    assert len(bundle("status", "--venv", "v", "--json").json["installs"]) == 1
    assert "no install to undo" in rollback(code=2).err


def test_undoing_the_first_install_leaves_nothing(put, rollback):
    put(OLD, wheel("gone"), flags=["--compile"])
    assert not put(OLD).json["changed"]
    rollback()
    assert not Path("v").exists()


def test_using_or_moving_the_environment_is_no_change_and_new_bytecode_does_not_outlive_it(updated, rollback):
    evaluate("v", "import sys; sys.dont_write_bytecode = False; import app, new")
    assert list(site_of("v").glob("app/__pycache__/*.pyc"))
    os.rename("v", "moved")
    shutil.copytree("moved", "v", symlinks=True)
    rollback()
    assert not list(Path("v").rglob("*.pyc"))
    assert installed("v") == {"app": "1", "gone": "1.0"}


def test_it_refuses_once_anything_has_changed_unless_forced(updated, rollback):
    (site_of("v") / "app/__init__.py").write_text("edited")
    Path("v/pyvenv.cfg").unlink()
    install_as("pip", wheel("plugin"))
    changed = snapshot("v")
    error = rollback(code=5).err
    assert "__init__.py was changed" in error
    assert "pyvenv.cfg was removed" in error
    assert "pip installed plugin 1.0" in error
    assert snapshot("v") == changed
    rollback("--force")
    assert installed("v") == {"app": "1", "gone": "1.0", "plugin": "1.0"}


def test_a_change_from_before_the_last_install_does_not_stop_it(put, rollback):
    put(wheel("app"))
    (site_of("v") / "app/__init__.py").write_text("edited")
    install_as("pip", wheel("plugin"))
    before = snapshot("v", state=False)
    put(wheel("other"))
    rollback()
    assert snapshot("v", state=False) == before


def test_not_even_force_brings_back_half_of_what_was_there(updated, rollback):
    (data,) = (path for path in Path("v/.bundler").rglob("*") if path.is_file() and path.stat().st_size == 50_000)
    data.unlink()
    assert "no longer whole" in rollback("--force", code=5).err
    assert installed("v") == {"app": "2", "new": "1.0"}


def test_discarding_frees_the_room_that_status_reports(updated, rollback, bundle):
    held = bundle("status", "--venv", "v", "--json").json["rollback_size"]
    assert rollback("--discard", "--json").json["kept_size"] == held > 50_000
    assert set(os.listdir("v/.bundler")) <= {"lock", "receipt.json"}
    assert bundle("status", "--venv", "v", "--json").json["rollback_size"] is None
    assert "no install to undo" in rollback(code=2).err
    assert installed("v") == {"app": "2", "new": "1.0"}
