"""What the probe saw, and what happens on a host that can make no twin."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from bundler.components.twin import root
from tests.fakes.archives import sdist, wheel
from tests.helpers import notes, reseal

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="a twin needs Linux")


def probed(**system):
    Path("target.json").write_text(json.dumps({"platform": "linux-x86_64", "glibc": "2.28", "system": system}))
    return ["--target", "target.json"]


@on_linux
@pytest.mark.parametrize(
    ("has_namespaces", "cause", "cure"),
    [(False, "does not allow user namespaces", "--privileged"), (True, "conda-forge's packages", "--conda-channel")],
)
def test_the_warning_says_why_there_is_none_and_how_to_get_one(pypi, fetch, monkeypatch, has_namespaces, cause, cure):
    monkeypatch.delenv("BUNDLE_NO_TWIN")
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(root, "has_network_namespaces", lambda: has_namespaces)
    pypi.add(sdist(wheel("app")))

    result = fetch("none", "app", "--build-sdists")

    assert cause in result.err
    assert cure in result.err
    assert "twin" not in notes(result.json)


@on_linux
@pytest.mark.system
@pytest.mark.skipif(not shutil.which("perl"), reason="needs perl")
def test_only_a_base_system_and_what_the_probe_saw_is_on_path(pypi, fetch):
    pypi.add(wheel("app"))
    job = ["--rehearse-command", "ls | sed 1d && perl -e 1"]

    (record,) = fetch("none", "app", *job, *probed(programs=["perl"])).json["rehearsals"]

    assert not record["twin"]
    assert "does without this host's libraries and files" in record["not_proved"][0]
    assert "perl" in fetch("none", "app", *job, *probed(), code=None, o="other").err


@on_linux
def test_a_missing_header_is_traced_to_its_package(pypi, fetch):
    pypi.add(sdist(wheel("app"), code="raise SystemExit('a.c:9:10: fatal error: portaudio.h: No such file')"))
    assert "install the development files of portaudio" in fetch("none", "app", "--build-sdists", code=3).err


@on_linux
def test_install_looks_again_for_what_the_bundle_counts_on(pypi, fetch, bundle):
    pypi.add(wheel("app"))
    fetch("none", "app")
    parts = {"programs": ["sh", "gone"], "libraries": ["libc.so.6", "libgone.so.1"], "python_headers": False}
    reseal("b", lambda manifest: manifest["environments"][0]["needs"].update(from_system=parts))
    assert "this machine lacks gone and libgone.so.1, which" in bundle("install", "b", "--venv", "v").err


def test_an_environment_that_is_larger_than_the_free_space_is_warned_of(pypi, fetch):
    pypi.add(wheel("app"))
    assert "the probe saw 0 GB free" in notes(fetch("none", "app", *probed(free_gb=0)).json, warning=True)
    assert "free" not in notes(fetch("none", "app", *probed(free_gb=1)).json)


def test_a_path_is_not_taken_for_the_name_of_a_program(fetch):
    assert "give names, and not paths" in fetch("none", "app", *probed(programs=["../git"]), code=2).err
