import json
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from bundler.python_env import interpreter
from bundler.target import probe
from tests.fakes.archives import Runnable, family_wheel, wheel
from tests.helpers import BUNDLE, evaluate, flip, installed, python_in, reseal, shell, site_of, snapshot

posix = pytest.mark.skipif(os.name == "nt", reason="runs POSIX scripts")
APP = wheel(
    "app",
    requires=["lib"],
    scripts=["hello = app.cli:main"],
    files={
        "app/cli.py": "def main():\n    print('hello')\n",
        "app/run": Runnable("#!/bin/sh\necho ran\n"),
        "app-1.0.data/scripts/old-style": "#!python\nimport app; print(app.__version__)\n",
        "app-1.0.data/data/share/app/doc.txt": "doc",
        "app-1.0.data/headers/app.h": "",
        "app-1.0.data/platlib/app/more.py": "",
    },
)


def pip(*arguments):
    return shell(sys.executable, "-m", "pip", "--python", python_in("v"), *arguments)


@posix
@pytest.mark.parametrize("venv", ["v", "it's a venv/é"])
def test_a_new_venv_works_and_can_be_activated(pypi, fetch, bundle, venv):
    pypi.add(APP, wheel("lib"))
    fetch("none", "app")
    before = snapshot("b")
    activate = bundle("install", "b", "--venv", venv).out.splitlines()[-1].partition("with: ")[2]
    script = f'{activate}; hello; old-style; "$(python -c "import app.more; print(app.__path__[0])")/run"'
    assert shell("sh", "-c", script).out.split() == ["hello", "1.0", "ran"]
    assert Path(venv, "share/app/doc.txt").read_text() == "doc"
    assert list(Path(venv).glob("include/site/*/app/app.h"))
    assert not Path(venv, ".bundler/work").exists()
    assert not any(b".bundler" in path.read_bytes() for path in Path(venv).glob("bin/*ctivate*"))
    assert snapshot("b") == before


@pytest.mark.parametrize("tool", ["pip", "uv"])
def test_pip_and_uv_list_and_uninstall_it(put, tool):
    put(APP, wheel("lib"))
    run = (
        pip if tool == "pip" else lambda *words: shell(sys.executable, "-m", "uv", "pip", *words, "-p", python_in("v"))
    )
    assert run("freeze").out.split() == ["app==1.0", "lib==1.0"]
    run("check")
    run("uninstall", "app", "lib", *["-y"] * (tool == "pip"))
    left = [name for name, kind in snapshot("v").items() if kind != "folder"]
    assert not [
        name for name in left if "app" in name or "hello" in name or "old-style" in name or "site-packages" in name
    ]


def test_a_second_run_changes_nothing_but_repairs_what_is_missing(put, bundle):
    assert put(APP, wheel("lib")).json["changed"]
    before = snapshot("v", state=False)
    shutil.rmtree("b/wheels")
    assert not bundle("install", "b", "--venv", "v", "--json").json["changed"]
    (site_of("v") / "app/cli.py").unlink()
    assert [change["action"] for change in put(APP).json["changes"]] == ["repair", "keep"]
    assert snapshot("v", state=False) == before


@pytest.mark.parametrize("version", ["2.0", "1.0"], ids=["another version", "another build"])
def test_a_replaced_package_leaves_none_of_its_files(put, bundle, version):
    old = {"app/gone/old.py": "", "app/turns": "file", "app/into/file": ""}
    put(wheel("app", files=old, scripts=["old = app:x"]), flags=["--compile"])
    assert list(site_of("v").glob("app/gone/__pycache__/*.pyc"))
    put(wheel("app", version, build="2", files={"app/turns/folder": "", "app/into": "file"}))
    shutil.move("v", "replaced")
    bundle("install", "b", "--venv", "v")
    assert snapshot("replaced", state=False) == snapshot("v", state=False)


def test_what_pip_installed_is_replaced_and_its_dependents_are_warned_of(put, pypi, bundle, fetch):
    pypi.add(wheel("app", "1", ["helper"]), wheel("helper"), wheel("plugin", requires=["app<2"]))
    put(wheel("other"))
    pip("install", "-i", pypi.url, "plugin")
    pypi.add(wheel("app", "2"))
    fetch("none", "app")
    before = snapshot("v")
    dry = bundle("install", "b", "--venv", "v", "--dry-run")
    assert "plugin 1.0 needs app<2, and this installs app 2" in dry.err
    assert "would replace app 1 -> 2" in dry.out
    assert snapshot("v") == before
    bundle("install", "b", "--venv", "v")
    assert installed("v") == {"app": "2", "other": "1.0", "plugin": "1.0"}


def test_only_dependencies_that_nothing_wants_any_more_are_removed(put, pypi):
    shared = {"nvidia/__init__.py": "", "nvidia/cudnn.so": "11"}
    needs = ["cu11", "asked", "needed", "cycle"]
    put(
        wheel("app", "1", needs),
        wheel("cu11", files=shared),
        wheel("asked"),
        wheel("needed"),
        wheel("cycle", requires=["app"]),
    )
    put(wheel("asked"))
    put(wheel("other", requires=["needed"]))
    put(wheel("app", "2", ["cu12"]), wheel("cu12", files={**shared, "nvidia/cudnn.so": "12"}))
    assert set(installed("v")) == {"app", "cu12", "asked", "needed", "other"}
    assert (site_of("v") / "nvidia/cudnn.so").read_text() == "12"


def test_a_shared_path_goes_only_with_its_last_owner(put):
    put(wheel("a", files={"ns/__init__.py": ""}))
    put(wheel("b", files={"ns/__init__.py": ""}))
    put(wheel("a", "2"))
    assert (site_of("v") / "ns/__init__.py").exists()
    put(wheel("b", "2"))
    assert not (site_of("v") / "ns").exists()


@pytest.mark.parametrize("state", ["debian", "folders only", "no python"])
def test_a_half_made_venv_is_finished(put, state):
    shell(sys.executable, "-m", "venv", "--without-pip", "v")
    doomed = {"debian": "*/[aA]ctivate*", "folders only": "**/*", "no python": "*/python*"}[state]
    for path in [path for path in Path("v").glob(doomed) if not path.is_dir()]:
        path.unlink()
    put(wheel("app"))
    assert evaluate("v", "import app; print(app.__version__)") == "1.0"
    assert list(Path("v").glob("*/activate"))


def test_where_it_goes_when_nothing_is_said(pypi, fetch, bundle, monkeypatch):
    pypi.add(wheel("app"))
    fetch("none", "app")
    bundle("install")
    assert installed("bundle-env") == {"app": "1.0"}
    for name in ("active", "named"):
        shell(sys.executable, "-m", "venv", "--without-pip", name)
    monkeypatch.setenv("VIRTUAL_ENV", str(Path("active").absolute()))
    bundle("install", "--interpreter", python_in("named"))
    assert (installed("named"), installed("active")) == ({"app": "1.0"}, {})
    bundle("install")
    assert installed("active") == {"app": "1.0"}


def test_it_never_writes_into_the_bundle_or_over_other_files(pypi, fetch, bundle, monkeypatch):
    pypi.add(wheel("app"))
    fetch("none", "app")
    Path("documents").mkdir()
    Path("documents/thesis.txt").touch()
    before = snapshot(".")
    assert "holds other files" in bundle("install", "b", "--venv", "documents", code=2).err
    assert "cannot run" in bundle("install", "b", "--interpreter", "no-such-python", code=2).err
    monkeypatch.chdir("b")
    assert "inside the bundle" in bundle("install", code=2).err
    assert snapshot("..") == before


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--python", "3.8"], "it is for Python 3.8"),
        (
            ["--platform", "linux-aarch64" if "x86_64" in sysconfig.get_platform() else "linux-x86_64"],
            "this machine is",
        ),
    ],
)
def test_a_misfit_stops_before_writing_unless_forced(pypi, fetch, bundle, flags, words):
    pypi.add(wheel("app"))
    fetch("none", "app", *flags)
    assert words in bundle("install", "b", "--venv", "deep/v", code=6).err
    assert not Path("deep").exists()
    assert "because of --force" in bundle("install", "b", "--venv", "v", "--force").err


def test_glibc_and_disk_are_checked_first(put, bundle, monkeypatch):
    put(wheel("app"))
    monkeypatch.setattr("bundler.target.probe.glibc", lambda: "2.17")
    reseal("b", lambda manifest: manifest["environments"][0]["needs"].update(glibc="2.28"))
    assert "needs glibc 2.28 or later" in bundle("install", "b", "--venv", "new", code=6).err
    reseal("b", lambda manifest: manifest["files"][0].update(unpacked_size=10**16))
    assert "not enough space" in bundle("install", "b", "--venv", "new", "--force", code=1).err
    assert not Path("new").exists()


def test_a_long_path_stops_early_with_the_longest_usable_prefix(put, bundle, monkeypatch):
    monkeypatch.setattr("bundler.install.machine.long_paths_enabled", lambda: False)
    error = put(wheel("app", files={"app/" + "x" * 225: ""}), code=6).err
    assert "at most 10 characters" in error
    assert not Path("v").exists()


def test_a_windows_fetch_lists_the_runtime_and_install_looks_for_it(pypi, fetch, bundle, put, monkeypatch):
    pypi.add(family_wheel("torch", "2.9.0", "cpu"), wheel("numpy"))
    result = fetch("cpu", "torch", "--platform", "windows", "--python", "3.11", o="w")
    assert result.json["environments"][0]["needs"]["vc_runtime"]
    assert "Visual C++" in result.err
    assert "Visual C++" in Path("w/README.txt").read_text()
    put(wheel("app"))
    monkeypatch.setenv("SYSTEMROOT", "nowhere")
    reseal("b", lambda manifest: manifest["environments"][0]["needs"].update(vc_runtime=True))
    assert "msvcp140.dll" in bundle("install", "b", "--venv", "v", code=6).err


@pytest.mark.parametrize("venv", ["v", "new"])
def test_one_altered_wheel_leaves_the_environment_as_it_was(put, pypi, fetch, bundle, venv):
    put(wheel("app", "0.1"))
    pypi.add(APP, wheel("lib"))
    fetch("none", "app")
    flip("b/wheels/lib-1.0-py3-none-any.whl", 60)
    before = snapshot(".")
    assert "lib-1.0-py3-none-any.whl is altered" in bundle("install", "b", "--venv", venv, code=5).err
    assert snapshot(".") == before


@pytest.mark.parametrize(
    ("member", "content"),
    [
        ("../../../../../../escaped", ""),
        ("app-1.0.data/scripts/../../../../escaped", ""),
        ("..\\..\\escaped", ""),
        ("app-1.0.dist-info/entry_points.txt", "[console_scripts]\n../../escaped = app:main"),
    ],
)
def test_a_member_that_would_land_outside_is_refused_with_nothing_written(put, bundle, member, content):
    put(wheel("app"))
    with zipfile.ZipFile("b/wheels/app-1.0-py3-none-any.whl", "a") as archive:
        archive.writestr(member, content)
    reseal("b")
    before = snapshot(".")
    assert "outside the" in bundle("install", "b", "--venv", "new", code=5).err
    assert snapshot(".") == before


def test_a_record_cannot_make_install_delete_outside_the_environment(put):
    put(wheel("app"))
    Path("precious").touch()
    with (site_of("v") / "app-1.0.dist-info/RECORD").open("a") as record:
        record.write(f"../../../../precious,,\n{Path('precious').absolute()},,\n")
    put(wheel("app", "2"))
    assert Path("precious").exists()


def test_installs_into_one_environment_take_turns(pypi, fetch):
    pypi.add(wheel("app", files={f"app/{n}.py": "" for n in range(300)}))
    fetch("none", "app")
    runs = [
        subprocess.Popen([*BUNDLE, "install", "b", "--venv", "v", "--json"], stdout=subprocess.PIPE) for _ in range(4)
    ]
    assert sorted(json.loads(run.communicate()[0])["changed"] for run in runs) == [False, False, False, True]


def test_the_hint_for_a_wrong_python_describes_the_one_that_was_given(pypi, fetch, bundle, monkeypatch):
    pypi.add(wheel("app"))
    fetch("none", "app")
    ask = interpreter.ask
    monkeypatch.setattr(interpreter, "ask", lambda path: replace(ask(path), version="3.9.2"))
    monkeypatch.setattr(probe, "pythons", dict)
    assert "--python 3.9.2" in bundle("install", "b", "--venv", "v", "--interpreter", sys.executable, code=6).err
