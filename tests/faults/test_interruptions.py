"""Signals, full disks and vanishing sticks leave the old state or the new, and the same command then finishes."""

import os
import shutil
from pathlib import Path

import pytest

from tests.fakes.archives import noise, wheel
from tests.fakes.conda import command
from tests.fakes.hub import Hub
from tests.helpers import BUNDLE, python_in, shell, snapshot

pytestmark = pytest.mark.system
SIGNALS = ["kill", "interrupt", "terminate", "hang-up"]


def restore(name, original=None):
    shutil.rmtree(name, ignore_errors=True)
    if original:
        shutil.copytree(original, name, symlinks=True)


def visible(folder):
    return snapshot(folder, state=False)


@pytest.fixture
def wheels(pypi, fetch):
    """bundle1 and bundle2 hold two releases of an app, which differ in their files and in what they need."""
    for version, dependency in (("1", "gone"), ("2", "new")):
        files = {f"app/{folder}{number}.py": version for number in range(12) for folder in ("", f"{version}/")}
        files["app/data"] = noise(200_000, version)
        app = wheel("app", version, [dependency], files=files, scripts=["app = app:x"])
        pypi.add(app, wheel(dependency), metadata=True)
        fetch("none", "app", o=f"bundle{version}")


@pytest.fixture
def models(pypi, serve, monkeypatch):
    """bundle1 and bundle2 hold two commits of a model, and a folder of data."""
    hub = Hub(serve(), serve())
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.setenv("HF_HOME", os.path.abspath("hub-home"))
    pypi.add(wheel("app"))
    for version in "12":
        weights = noise(200_000, version)
        hub.publish("lab/net", {"config.json": {}, "model.safetensors": weights, f"vocab{version}.txt": b"a"})
        Path("data").mkdir(exist_ok=True)
        Path("data/table.csv").write_text(version)
        # In a process of its own, as the hub's library reads its variables only once.
        flags = ["--model", "lab/net", "--add", "data", "--no-installer", "-i", pypi.url]
        shell(*BUNDLE, "fetch", "none", "app", *flags, "-o", f"bundle{version}")
    monkeypatch.delenv("HF_HOME")


@pytest.fixture
def programs(pypi, fetch, channel):
    """bundle1 and bundle2 hold a Python, and two releases of a program."""
    pypi.add(wheel("app"))
    for version in "12":
        channel.add("tool", version, command("tool", version) | {f"share/tool/{version}": version})
        fetch("none", "app", "--with", "tool", "--conda-channel", channel.url, o=f"bundle{version}")


@pytest.fixture(params=["wheels", "models", "programs"])
def two_releases(request):
    request.getfixturevalue(request.param)


@pytest.mark.parametrize("fault", [*SIGNALS, "full"])
def test_fetch(wheels, bundle, pypi, strikes, fault):
    def reset():
        restore("b", "bundle1")
        restore("cache")

    words = ["fetch", "none", "app", "--no-installer", "-i", pypi.url, "-o", "b"]
    old, new = snapshot("bundle1/wheels"), snapshot("bundle2/wheels")
    for point in strikes(fault, reset, *words):
        for cached in Path("cache").glob("*/files/*"):
            assert cached.name == snapshot(cached.parent)[cached.name], point
        assert set(snapshot("b/wheels").values()) <= {*old.values(), *new.values()}, point
        if bundle("show", "b", code=None).code == 0:
            bundle("verify", "b")
        bundle(*words)
        assert snapshot("b/wheels") == new, point
        assert bundle("verify", "b", "--json").json["problems"] == [], point


@pytest.mark.parametrize("fault", [*SIGNALS, "full"])
def test_pack(two_releases, bundle, strikes, fault):
    for version in "12":
        bundle("pack", f"bundle{version}", "-o", f"pack{version}/p.zip", "--split", "10k")
    whole_files = {*snapshot("pack1").values(), *snapshot("pack2").values()}
    words = ["pack", "bundle2", "-o", "stick/p.zip", "--split", "10k"]
    for point in strikes(fault, lambda: restore("stick", "pack1"), *words):
        assert set(visible("stick").values()) <= whole_files, point
        bundle(*words)
        assert snapshot("stick") == snapshot("pack2"), point


def install(name):
    return ["install", name, "--venv", "v", "--no-check"]


@pytest.mark.parametrize("existing", [True, False], ids=["update", "first"])
@pytest.mark.parametrize("fault", [*SIGNALS, "full", "unplugged"])
def test_install(two_releases, bundle, strikes, monkeypatch, fault, existing):
    monkeypatch.setenv("STRIKE_AT", "bundle2")
    if existing:
        bundle(*install("bundle1"))
        restore("before", "v")
    old = visible("v")
    bundle(*install("bundle2"))
    new = visible("v")
    shutil.copytree("bundle2", "broken", ignore=shutil.ignore_patterns("*.whl", "*.safetensors", "*.bz2"))

    for point in strikes(fault, lambda: restore("v", "before" if existing else None), *install("bundle2")):
        assert set(visible("v").values()) <= {*old.values(), *new.values()}, point
        if fault == "kill":
            bundle(*install("broken"), code=None)  # even a run that fails settles it first
        assert visible("v") in (old, new), point
        bundle(*install("bundle2"))
        assert visible("v") == new, point
        assert not {"journal", "committed", "work"} & set(os.listdir("v/.bundler")), point
        assert len(list(Path("v/.bundler").glob("replaced-*"))) <= 1, point
        bundle("status", "--venv", "v")
    shell(python_in("v"), "-Bc", "import app")


@pytest.mark.parametrize("discard", [[], ["--discard"]], ids=["undo", "discard"])
@pytest.mark.parametrize("fault", [*SIGNALS, "full"])
def test_rollback(two_releases, bundle, strikes, fault, discard):
    bundle(*install("bundle1"))
    old = visible("v")
    bundle(*install("bundle2"))
    new = visible("v")
    aim = new if discard else old
    restore("before", "v")

    words = ["rollback", "--venv", "v", *discard]
    for point in strikes(fault, lambda: restore("v", "before"), *words):
        if fault != "kill":
            assert visible("v") in (new, aim), point
        assert bundle(*words, code=None).code in (0, 2), point  # 2 if nothing is left to undo
        assert visible("v") == aim, point
        bundle("status", "--venv", "v")
        if discard:
            assert not list(Path("v/.bundler").glob("replaced-*")), point
        else:
            bundle("rollback", "--venv", "v", "--to", "2")
            assert visible("v") == new, point


@pytest.mark.parametrize("command", [["install", "--venv"], ["unpack", "-o"]], ids=["install", "unpack"])
@pytest.mark.parametrize("form", [[], ["--encrypt"]], ids=["plain", "encrypted"])
def test_a_stick_that_vanishes_in_mid_read(bundle, pypi, fetch, strikes, monkeypatch, form, command):
    monkeypatch.setenv("STRIKE_AT", "medium/")
    monkeypatch.setenv("BUNDLE_PASSWORD", "correct-horse-battery-staple-42")
    pypi.add(wheel("app"), wheel("large", files={"large/data": noise(5_000_000)}))
    fetch("none", "app", "large", "--split", "2M", *form, o="medium/p.zip")
    name, destination_flag = command
    words = [name, "medium/p.zip.001", destination_flag, "out"]
    bundle(*words)
    whole = visible("out")
    for point in strikes("unplugged", lambda: restore("out"), *words):
        assert not Path("out").exists(), point
        bundle(*words)
        assert visible("out") == whole, point
