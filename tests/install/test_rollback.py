import json
import os
import shutil
from pathlib import Path

import pytest

from tests.fakes.archives import noise, wheel
from tests.helpers import evaluate, installed, site_of, snapshot
from tests.install.other_tools import install_as, uninstall, uv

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
    assert not list(site_of("v").rglob("*.pyc"))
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
    assert set(os.listdir("v/.bundler")) <= {"lock", "receipt.json", "history.json"}
    assert bundle("status", "--venv", "v", "--json").json["rollback_size"] is None
    assert "no install to undo" in rollback(code=2).err
    assert installed("v") == {"app": "2", "new": "1.0"}


@pytest.fixture
def status(bundle):
    return lambda code=0: bundle("status", "--venv", "v", "--json", code=code).json


def test_it_goes_back_and_forward_among_the_last_three_states_and_status_lists_every_step(put, rollback, status):
    states, ids = {}, {}
    for number in range(1, 6):
        ids[number] = put(wheel("app", str(number), files={f"app/{number}": noise(1000)})).json["id"]
        states[number] = snapshot("v", state=False)
    assert [kept["state"] for kept in status()["kept"]] == [2, 3, 4]
    assert all(kept["size"] > 1000 for kept in status()["kept"])
    assert "--to takes 2, 3 or 4" in rollback("--to", "1", code=2).err

    for flags, number in ([], 4), ([], 3), (["--to", "5"], 5), (["--to", ids[2][:12]], 2), (["--to", "2"], 2):
        assert rollback(*flags, "--json").json["state"] == number
        assert snapshot("v", state=False) == states[number]
    steps = [(event["action"], event["state"]) for event in status()["history"]]
    assert steps == [*(("install", n) for n in range(1, 6)), *(("rollback", n) for n in (4, 3, 5, 2))]


def test_a_state_can_be_returned_to_after_another_install_has_branched_off(updated, put, rollback):
    rollback()
    put(wheel("other"))
    rollback("--to", "2")
    assert installed("v") == {"app": "2", "new": "1.0"}
    rollback("--to", "0")
    assert not Path("v").exists()


def test_the_number_of_states_to_keep_is_remembered(updated, put, status):
    put(NEW, flags=["--keep", "1"])
    assert [kept["state"] for kept in status()["kept"]] == [1]
    put(wheel("other"))
    assert [kept["state"] for kept in status()["kept"]] == [2]
    put(wheel("another"), flags=["--keep", "0"])
    assert not list(Path("v/.bundler").glob("replaced-*"))
    assert "--keep cannot be -1" in put(NEW, flags=["--keep", "-1"], code=2).json["error"]["what"]


def test_forcing_the_first_install_back_leaves_what_the_user_added_or_edited(put, rollback, bundle):
    put(OLD, wheel("gone"))
    site = site_of("v")
    mine = [Path("v/notes.txt"), Path("v/bin/my-script"), site / "app/old/results.csv", site / "gone/__init__.py"]
    for path in mine:
        path.write_text("mine")

    assert "gone/__init__.py" in rollback("--force").err.partition("what was edited stays")[2]

    assert {path for path in Path("v").rglob("*") if not path.is_dir()} == set(mine)


def test_a_package_that_pip_replaced_gives_way_whole_to_the_old_one(updated, rollback):
    uninstall("app")
    install_as("pip", wheel("app", "3", files={"app/third/file": ""}))
    assert "pip installed app 3" in rollback(code=5).err

    assert "replaced app 3 -> 1" in rollback("--force").out
    assert snapshot("v", state=False) == updated
    rollback("--to", "2")
    assert installed("v") == {"app": "3", "new": "1.0"}


def test_a_package_that_pip_replaced_stays_whole_where_there_is_no_old_one(updated, rollback):
    uninstall("new")
    install_as("pip", wheel("new", "2"))
    assert "new 2 stays, since pip installed it" in rollback("--force").err
    assert evaluate("v", "import app, new; print(app.__version__, new.__version__)") == "1 2"


def test_what_other_tools_keep_for_themselves_is_no_change(updated, rollback, status, put):
    uv("uninstall", "absent")
    assert Path("v/.lock").exists()
    for name in ("CACHEDIR.TAG", ".gitignore", "bin/.nfs000000000a1b2c3d00000001"):
        Path("v", name).touch()
    status()
    rollback()
    rollback("--to", "0")
    put(NEW)


@pytest.mark.parametrize("name", ["../outside", "link/outside"])
def test_a_forged_history_reaches_nothing_outside_the_destination(updated, rollback, name):
    Path("outside").write_text("precious")
    Path("v/link").symlink_to(Path.cwd())
    history = json.loads(Path("v/.bundler/history.json").read_text())
    files = history["states"][-1]["files"]["wheel app"]
    files[name] = next(value for value in files.values() if value)
    Path("v/.bundler/history.json").write_text(json.dumps(history))

    assert rollback("--force", code=None).code in (2, 5)
    assert Path("outside").read_text() == "precious"
