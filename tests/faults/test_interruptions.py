"""Signals, full disks and vanishing sticks, at seeded points. FAULT_POINTS=100 gives the full run."""

import os
import random
import shutil
import sys
from pathlib import Path

import pytest

from tests.fakes.archives import noise, wheel
from tests.helpers import python_in, shell, snapshot

pytestmark = pytest.mark.system
POINTS = int(os.environ.get("FAULT_POINTS", 3))
# A signal that lands during the very last operation may find the work done.
ENDINGS = {
    "kill": (-9,),
    "interrupt": (130, 0, -2),
    "terminate": (143, 0, -15),
    "hang-up": (129, 0, -1),
    "full": (1,),
    "unplugged": (1,),
}
CAUSES = {"full": "the disk is full", "unplugged": "plug the medium in again"}


def strike(fault, point, *words, code=None):
    return shell(sys.executable, Path(__file__).with_name("saboteur.py"), fault, point, *words, "-q", code=code)


def strikes(fault, reset, *words):
    """Yield after each strike. *reset* puts things back as they were before the command."""
    reset()
    total = int(strike(fault, 0, *words, code=0).out)
    for point in random.Random(fault).sample(range(1, total + 1), min(total, POINTS)):
        reset()
        result = strike(fault, point, *words)
        # Threads make the count vary a little, so the last points may never come.
        assert result.code in ENDINGS[fault] or (result.code == 0 and point > 0.9 * total), (point, result)
        assert not result.code or CAUSES.get(fault, "") in result.err, (point, result)
        yield point


def restore(name, original):
    shutil.rmtree(name, ignore_errors=True)
    if original:
        shutil.copytree(original, name, symlinks=True)


@pytest.fixture(autouse=True)
def two_releases(pypi, fetch):
    for version, other in (("1", "gone"), ("2", "new")):
        files = {f"app/{version}/{n}.py": version for n in range(12)} | {f"app/{n}.py": version for n in range(12)}
        app = wheel(
            "app", version, [other], files={**files, "app/data": noise(200_000, version)}, scripts=["app = app:x"]
        )
        pypi.add(app, wheel(other), metadata=True)
        fetch("none", "app", o=f"bundle{version}")


@pytest.mark.parametrize("fault", ["kill", "interrupt", "terminate", "full"])
def test_fetch(bundle, pypi, fault):
    words = ["fetch", "none", "app", "--no-installer", "-i", pypi.url, "-o", "b"]
    old, new = snapshot("bundle1/wheels"), snapshot("bundle2/wheels")
    for point in strikes(fault, lambda: (restore("b", "bundle1"), restore("cache", None)), *words):
        assert all(path.name == snapshot(path.parent)[path.name] for path in Path("cache").glob("*/files/*")), point
        assert set(snapshot("b/wheels").values()) <= {*old.values(), *new.values()}, point
        if bundle("show", "b", code=None).code == 0:
            bundle("verify", "b")
        bundle(*words)
        assert snapshot("b/wheels") == new, point
        assert "litter" not in bundle("verify", "b").out


@pytest.mark.parametrize("fault", ["kill", "interrupt", "terminate", "full"])
def test_pack(bundle, fault):
    words = ["-o", "stick/p.zip", "--split", "20k"]
    for version in "12":
        bundle("pack", f"bundle{version}", "-o", f"pack{version}/p.zip", *words[2:])
    whole = {*snapshot("pack1").values(), *snapshot("pack2").values()}
    for point in strikes(fault, lambda: restore("stick", "pack1"), "pack", "bundle2", *words):
        assert set(snapshot("stick", state=False).values()) <= whole, point
        bundle("pack", "bundle2", *words)
        assert snapshot("stick") == snapshot("pack2"), point


@pytest.mark.parametrize("existing", [True, False])
@pytest.mark.parametrize("fault", ["kill", "interrupt", "terminate", "hang-up", "full", "unplugged"])
def test_install(bundle, monkeypatch, fault, existing):
    monkeypatch.setenv("STRIKE_AT", "bundle2")
    if existing:
        bundle("install", "bundle1", "--venv", "v")
        restore("before", "v")
    old = snapshot("v", state=False)
    bundle("install", "bundle2", "--venv", "v")
    new = snapshot("v", state=False)
    shutil.copytree("bundle2", "broken", ignore=shutil.ignore_patterns("*.whl"))
    for point in strikes(fault, lambda: restore("v", existing and "before"), "install", "bundle2", "--venv", "v"):
        assert set(snapshot("v", state=False).values()) <= {*old.values(), *new.values()}, point
        if fault == "kill":
            bundle("install", "broken", "--venv", "v", code=None)  # even a run that fails settles it first
        assert snapshot("v", state=False) in (old, new), point
        bundle("install", "bundle2", "--venv", "v")
        assert snapshot("v", state=False) == new, point
        assert sorted(os.listdir("v/.bundler")) == ["lock", "receipt.json"]
    shell(python_in("v"), "-Bc", "import app, new")


@pytest.mark.parametrize("command", [["install", "--venv"], ["unpack", "-o"]], ids=["install", "unpack"])
@pytest.mark.parametrize("form", [[], ["--encrypt"]], ids=["plain", "encrypted"])
def test_a_stick_that_vanishes_in_mid_read(bundle, pypi, fetch, monkeypatch, form, command):
    monkeypatch.setenv("STRIKE_AT", "medium/")
    monkeypatch.setenv("BUNDLE_PASSWORD", "correct-horse-battery-staple-42")
    pypi.add(wheel("large", files={"large/data": noise(5_000_000)}))
    fetch("none", "app", "large", "--split", "2M", *form, o="medium/p.zip")
    words = [command[0], "medium/p.zip.001", command[1], "out"]
    bundle(*words)
    whole = snapshot("out")
    for point in strikes("unplugged", lambda: restore("out", None), *words):
        assert not Path("out").exists(), point
        bundle(*words)
        assert snapshot("out") == whole, point
