"""Seeded random histories of installs, rollbacks, pip's changes and the user's own files.

FAULT_POINTS sets how many histories are tried.
"""

import csv
import os
import random
import shutil
from pathlib import Path

import pytest

from bundler import api
from tests.fakes.archives import wheel
from tests.helpers import installed, site_of, snapshot
from tests.install.other_tools import install_as, uninstall

HISTORIES = int(os.environ.get("FAULT_POINTS", 3))
VENV = Path("v")
RELEASES = {"app": "123", "lib": "12", "more": "12"}
BUNDLES = [("app==1", "lib==1"), ("app==2", "lib==1"), ("app==3", "lib==2", "more==1"), ("more==2",), ("lib==2",)]


def release(name, version):
    """Releases share some paths and not others, and in the second a file has become a folder."""
    turning = f"{name}/turns/inside" if version == "2" else f"{name}/turns"
    files = dict.fromkeys([f"{name}/same.py", f"{name}/only{version}/deep.py", turning], f"# {version}")
    return wheel(name, version, files=files)


def files_of(snapshot):
    return {name: content for name, content in snapshot.items() if "__pycache__" not in name}


def assert_each_package_is_whole_and_alone(users_files):
    site = site_of(VENV)
    infos = list(site.glob("*.dist-info"))
    assert len(infos) == len(installed(VENV))
    listed = set(users_files)
    for info in infos:
        version = info.stem.split("-")[1]
        paths = {site / row[0] for row in csv.reader((info / "RECORD").read_text().splitlines())}
        assert {path.read_text() for path in paths if path.name in ("same.py", "deep.py")} == {f"# {version}"}
        listed |= paths | {info / "INSTALLER"}
    assert {path for path in site.rglob("*") if path.is_file() and path.suffix != ".pyc"} == listed


def play(seed, bundles):
    chance = random.Random(seed)
    has_others = seed % 3 > 0
    snapshots, users_files, events = {}, [], 0
    for step in range(12):
        move = chance.choice(["install", "install", "rollback", "rollback", "other"]) if step else "install"
        report = api.status(VENV) if step else None
        targets = [kept.state for kept in report.kept if kept.state] if report else []
        before = installed(VENV) if step else {}
        if move == "install":
            options = api.InstallOptions(venv=VENV, check=False, exact=chance.random() < 0.3)
            events += api.install(chance.choice(bundles), options).changed
        elif move == "rollback" and targets:
            target = chance.choice(targets)
            result = api.rollback(VENV, to=target, force=has_others)
            events += 1
            for change in result.changes:
                assert has_others or change.previous == before.get(change.name)
                assert has_others or change.version == installed(VENV).get(change.name)
            assert has_others or files_of(snapshot(VENV, state=False)) == snapshots[target]
        elif move == "other" and has_others and chance.random() < 0.7:
            name = chance.choice(sorted(RELEASES))
            uninstall(name)
            if chance.random() < 0.8:
                install_as("pip", release(name, chance.choice(RELEASES[name])))
        elif move == "other" and before:
            folder = site_of(VENV) / chance.choice(sorted(before))
            path = folder / (f"mine{step}.txt" if has_others else "__pycache__/same.cpython-311.pyc")
            path.parent.mkdir(exist_ok=True)
            path.touch()
            users_files += [path] if has_others else []

        assert_each_package_is_whole_and_alone(users_files)
        report = api.status(VENV)
        assert (len(report.history), report.ok or has_others) == (events, True)
        assert len(report.kept) <= 3
        on_disk = sum(path.stat().st_size for path in VENV.glob(".bundler/replaced-*/**/*") if path.is_file())
        assert on_disk == (report.rollback_size or 0)
        snapshots[report.history[-1].state] = files_of(snapshot(VENV, state=False))


@pytest.mark.skipif(os.name == "nt", reason="makes many venvs")
def test_every_state_that_is_returned_to_is_whole_and_no_file_of_the_users_is_lost(pypi, fetch):
    for name, versions in RELEASES.items():
        pypi.add(*(release(name, version) for version in versions))
    for number, requirements in enumerate(BUNDLES):
        fetch("none", *requirements, o=f"b{number}")
    bundles = [api.open_bundle(Path(f"b{number}")) for number in range(len(BUNDLES))]

    for seed in range(HISTORIES):
        print("seed", seed)
        play(seed, bundles)
        shutil.rmtree(VENV)
