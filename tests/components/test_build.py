"""Source becomes a wheel on the connected host, and only when asked."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from bundler.components.wheels import build_environment
from tests.fakes.archives import project_files, sdist, wheel
from tests.fakes.git import commit
from tests.fakes.r_world import needing
from tests.helpers import evaluate, installed, notes, versions

HERE = f"cp3{sys.version_info[1]}-cp3{sys.version_info[1]}-linux_x86_64"
needs_gcc = pytest.mark.skipif(sys.platform != "linux" or not shutil.which("gcc"), reason="needs gcc on Linux")


def test_a_pure_sdist_is_built_with_its_tools_for_any_target(pypi, fetch, tmp_path):
    ran = tmp_path / "ran"
    source = pypi.add(
        wheel("tool"), sdist(wheel("lit", "15"), ["tool"], f"import tool; open({str(ran)!r}, 'a').write('x')")
    )
    pypi.add(wheel("triton-like", requires=["lit"]))
    assert "--build-sdists" in fetch("none", "triton-like", code=3).err
    assert not ran.exists()
    for _ in range(2):
        result = fetch("none", "triton-like", "--build-sdists", "--platform", "windows", "--python", "3.9").json
    assert versions(result) == {"lit": "15", "triton-like": "1.0"}
    assert result["files"][0]["hash_origin"] == "built"
    assert result["files"][0]["built_from"].endswith(f"lit-15.tar.gz#sha256={source.sha256}")
    assert ran.read_text() == "x"


def test_a_compiled_sdist_for_another_machine_fails_naming_who_needs_it(pypi, fetch):
    pypi.add(sdist(wheel("fast", tag=HERE)), wheel("app", requires=["fast"]))
    error = fetch("none", "app", "--build-sdists", "--platform", "windows", code=3).err
    assert "cannot build it for the target" in error
    assert "app 1.0 needs fast" in error


@needs_gcc
def test_a_compiled_wheel_must_suit_the_targets_glibc(pypi, fetch, tmp_path):
    pypi.add(sdist(wheel("fast", tag=HERE, files={"fast/_c.so": needing(tmp_path, "_c.so", "GLIBC_2.31")})))
    flags = ["none", "fast", "--build-sdists", "--platform", "linux-x86_64", "--glibc"]
    assert "_c.so needs GLIBC_2.31; the target has 2.28" in fetch(*flags, "2.28", code=3).err
    assert fetch(*flags, "2.35").json["environments"][0]["needs"]["glibc"] == "2.31"


def test_the_newest_source_is_built_and_not_one_from_before_the_project_had_wheels(pypi, fetch):
    pypi.add(sdist(wheel("lib", "1")), sdist(wheel("lib", "2")), wheel("lib", "2", tag="cp311-cp311-win_amd64"))
    assert versions(fetch("none", "lib", "--build-sdists").json) == {"lib": "2"}


def test_a_failed_build_shows_its_output_and_never_falls_back(pypi, fetch):
    pypi.add(wheel("lib", "1"), sdist(wheel("lib", "2"), code="raise SystemExit('no compiler here')"))
    assert "no compiler here" in fetch("none", "lib", "--build-sdists", code=3).err


def test_a_url_inside_metadata_needs_no_network_to_install(pypi, fetch, bundle, serve):
    other, dependency = serve(), wheel("dep")
    other.routes[f"/{dependency.filename}"] = dependency.data
    pypi.add(wheel("app", requires=[f"dep @ {other.url}/{dependency.filename}"]), wheel("dep", "9"))
    fetch("none", "dep", "app")
    other.seen.clear()
    bundle("install", "b", "--venv", "v")
    assert installed("v") == {"app": "1.0", "dep": "1.0"}
    assert not other.seen


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_git_and_local_projects_record_where_they_came_from(pypi, fetch, bundle, tmp_path):
    first = commit(
        tmp_path / "repo", {f"pkg/{name}": data for name, data in project_files(wheel("mine", "1")).items()}, tag="v1"
    )
    commit(tmp_path / "repo", {f"pkg/{name}": data for name, data in project_files(wheel("mine", "2")).items()})
    Path("here").mkdir()
    for name, content in project_files(wheel("local", requires=["x; extra == 'more'"])).items():
        Path("here", name).write_bytes(content if isinstance(content, bytes) else content.encode())
    pypi.add(wheel("x"))
    Path("r.txt").write_text(f"mine @ git+{(tmp_path / 'repo').as_uri()}@v1#subdirectory=pkg\n-e ./here[more]")
    result = fetch("none", "-r", "r.txt", "--build-sdists").json
    assert [file["built_from"] for file in result["files"]] == [
        "a local project",
        f"commit {first} of a local repository",
        None,
    ]
    assert str(tmp_path) not in json.dumps({**result, "path": None})
    bundle("install", "b", "--venv", "v")
    assert evaluate("v", "import mine, local, x; print(mine.__version__)") == "1"


def test_a_subdirectory_that_the_source_lacks_is_named(pypi, fetch):
    source = sdist(wheel("lib")).save(Path("here")).absolute()
    error = fetch("none", f"lib @ {source.as_uri()}#subdirectory=typo", "--build-sdists", code=None).err
    assert "has no folder typo" in error


def test_a_build_that_imports_pkg_resources_is_tried_again_with_an_older_setuptools(pypi, plan):
    pypi.add(wheel("setuptools", "80.9", files={"pkg_resources/__init__.py": ""}), wheel("setuptools", "82.0"))
    pypi.add(sdist(wheel("speech"), ["setuptools"], "import pkg_resources"))
    for _ in ("built", "from the cache"):
        result = plan("none", "speech", "--build-sdists")
        assert versions(result) == {"speech": "1.0"}
        assert "with setuptools<81: it imports pkg_resources" in notes(result)


def test_a_build_that_falls_silent_is_ended(pypi, fetch, monkeypatch):
    monkeypatch.setattr(build_environment, "LONGEST_SILENCE", 2)
    pypi.add(sdist(wheel("lib"), code="print('connecting'); import time; time.sleep(600)"))
    assert "printed nothing for" in fetch("none", "lib", "--build-sdists", code=3).err
