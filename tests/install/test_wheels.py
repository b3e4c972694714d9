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
from bundler.system import disk
from bundler.target import probe
from tests.fakes.archives import Runnable, family_wheel, wheel
from tests.helpers import BUNDLE, evaluate, flip, installed, reseal, shell, site_of, snapshot
from tests.install.other_tools import pip, uv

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


@pytest.mark.parametrize("tool", [pytest.param("pip", marks=pytest.mark.system), "uv"])
def test_pip_and_uv_list_and_uninstall_it(put, tool):
    put(APP, wheel("lib"))
    run = {"pip": pip, "uv": uv}[tool]
    assert run("freeze").out.split() == ["app==1.0", "lib==1.0"]
    run("check")
    run("uninstall", "app", "lib", *(["-y"] if tool == "pip" else []))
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


@pytest.mark.system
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


@pytest.mark.system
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


def test_an_edit_that_keeps_the_size_is_repaired(put, bundle):
    put(wheel("app", files={"app/limits.py": "DOSE = 10"}))
    limits = site_of("v") / "app/limits.py"
    limits.write_text("DOSE = 99")
    assert bundle("install", "b", "--venv", "v", "--json").json["changes"][0]["action"] == "repair"
    assert limits.read_text() == "DOSE = 10"


def test_bytecode_that_a_wheel_ships_may_be_compiled_anew(put, bundle):
    shipped = f"app/__pycache__/__init__.{sys.implementation.cache_tag}.pyc"
    put(wheel("app", files={shipped: "stale"}), flags=["--compile"])
    assert (site_of("v") / shipped).read_bytes() != b"stale"
    assert not bundle("install", "b", "--venv", "v", "--json").json["changed"]


def test_an_extra_that_was_once_asked_for_keeps_what_it_needs(pypi, fetch, bundle):
    pypi.add(wheel("app", requires=["accel; extra == 'fast'"]), wheel("accel"))
    pypi.add(wheel("tool", "1", ["accel"]), wheel("tool", "2"))
    for wanted in (["app[fast]", "tool==1"], ["app", "tool==2"]):
        fetch("none", *wanted)
        bundle("install", "b", "--venv", "v")
    assert installed("v") == {"app": "1.0", "tool": "2", "accel": "1.0"}


def test_an_update_names_its_base_and_what_it_lacks_of_it(pypi, fetch, bundle):
    pypi.add(wheel("app", requires=["lib"]), wheel("lib"), wheel("more"))
    base_name = fetch("none", "app", o="base").json["name"]
    fetch("more", "--base", "base", o="update")
    bundle("install", "base", "--venv", "v")
    for path in site_of("v").glob("lib*"):
        shutil.rmtree(path)
    (site_of("v") / "app/__init__.py").unlink()

    error = bundle("install", "update", "--venv", "v", code=5).err
    assert f"an update to {base_name} (bundle " in error
    assert "lib 1.0 is left to that base, and here it is missing" in error
    assert "app 1.0 is left to that base, and here some of its files are changed or gone" in error
    bundle("install", "update", "--venv", "v", "--base", "base")
    assert evaluate("v", "import app, lib, more; print(app.__version__)") == "1.0"


@posix
def test_pip_gets_the_names_that_people_type_and_its_absence_is_said(put):
    assert "has no pip" in put(wheel("app")).err
    assert "has no pip" not in put(wheel("pip", scripts=["pip = pip:main", "pip3.2 = pip:main"])).err
    assert {path.name for path in Path("v/bin").glob("pip*")} == {"pip", "pip3", f"pip3.{sys.version_info.minor}"}


@pytest.mark.parametrize(
    ("first", "flags", "is_flushed"), [(True, [], False), (True, ["--flush"], True), (False, [], True)]
)
def test_new_files_reach_the_disk_before_they_replace_old_ones(put, monkeypatch, first, flags, is_flushed):
    if not first:
        put(wheel("app", "1"))
    flushed = []
    flush_trees = disk.flush_trees

    def watching(tops):
        flushed.extend(Path(path).name for top in tops for path in disk.files_under(top))
        flush_trees(tops)

    monkeypatch.setattr(disk, "flush_trees", watching)
    put(wheel("app", "2", files={"app/precious.py": ""}), flags=flags)
    assert ("precious.py" in flushed) == is_flushed
