"""`--python 3.11` is for any 3.11.N: fetch carries what each of them needs, and install chooses."""

import platform
from pathlib import Path

import pytest
import tomli_w

from tests.fakes.archives import wheel
from tests.helpers import LINUX, installed, manifest_of, notes, versions
from tests.request.files import project, write

HERE = platform.python_version()
SERIES, _, LEVEL = HERE.rpartition(".")
NEXT = f"{SERIES}.{int(LEVEL) + 1}"


def markers(manifest):
    return {package["name"]: package["marker"] for package in manifest["environments"][0]["packages"]}


def ranges(manifest):
    return [environment["needs"]["requires_python"] for environment in manifest["environments"]]


def test_what_only_some_patch_levels_need_travels_with_a_marker(pypi, fetch):
    pypi.add(wheel("app", requires=["fix; python_full_version >= '3.11.4'", "old; python_full_version < '3.11.2'"]))
    pypi.add(wheel("fix", requires=["helper"]), wheel("helper"), wheel("old"))
    manifest = fetch("none", "app", *LINUX).json
    late, early = "python_full_version >= '3.11.4'", "python_full_version <= '3.11.1'"
    assert markers(manifest) == {"app": None, "fix": late, "helper": late, "old": early}
    assert (manifest["format_version"], ranges(manifest), notes(manifest, warning=True)) == (3, [None], "")
    assert f"fix==1.0; {late} --hash" in Path("b/requirements.txt").read_text()
    for lock in ("b/pylock.toml", "b/manifest.json"):
        assert markers(fetch("--locked", lock, *LINUX, o="again").json) == markers(manifest)


def test_a_bundle_for_one_patch_level_is_limited_to_those_that_need_no_more(pypi, fetch):
    pypi.add(wheel("app", requires=["old; python_full_version < '3.11.2'"]), wheel("old"), wheel("late"))
    manifest = fetch("none", "app", "late; python_full_version >= '3.11.9'", *LINUX[:3], "3.11.7").json
    assert (markers(manifest), ranges(manifest), manifest["format_version"]) == (
        {"app": None},
        [">=3.11.2,<=3.11.8"],
        1,
    )


def test_install_and_an_update_take_only_what_this_patch_level_needs(pypi, fetch, bundle):
    pypi.add(wheel("app", requires=[f"later; python_full_version >= '{NEXT}'"]), wheel("later"))
    pypi.add(wheel("now"), wheel("soon"), wheel("added"))
    fetch(
        "none",
        "app",
        f"now; python_full_version <= '{HERE}'",
        f"soon; python_full_version >= '{NEXT}'",
        "--python",
        SERIES,
    )
    bundle("install", "b", "--venv", "env")
    assert set(installed("env")) == {"app", "now"}

    update = fetch("added", "--base", "b", o="update").json
    assert markers(update) == {**markers(manifest_of("b")), "added": None}
    bundle("install", "update", "--venv", "env")
    assert set(installed("env")) == {"app", "now", "added"}


def test_patch_levels_that_need_different_releases_get_an_environment_each(pypi, fetch, bundle):
    pypi.add(wheel("lib", "1"), wheel("lib", "2"), wheel("added"))
    lines = [f"lib==1; python_full_version < '{NEXT}'", f"lib==2; python_full_version >= '{NEXT}'"]
    manifest = fetch("none", *lines, "--python", SERIES).json
    assert ranges(manifest) == [f"<={HERE}", f">={NEXT}"]
    bundle("install", "b", "--venv", "env")
    assert installed("env") == {"lib": "1"}

    update = fetch("added", "--base", "b", o="update").json
    assert [versions(update, index)["lib"] for index in (0, 1)] == ["1", "2"]
    assert ranges(update) == ranges(manifest)
    assert [file["path"] for file in update["files"] if file["carried"]] == ["wheels/added-1.0-py3-none-any.whl"]


@pytest.mark.parametrize("flag", ["-r", "--locked"])
def test_a_pylock_for_later_patch_levels_serves_the_series(pypi, fetch, flag):
    packages = []
    for name, marker in (("alpha", "os_name != ''"), ("beta", "python_full_version >= '3.11.2'")):
        saved = wheel(name)
        file = {"path": str(saved.save(Path("wheels"))), "hashes": {"sha256": saved.sha256}}
        packages.append({"name": name, "version": "1.0", "marker": marker, "wheels": [file]})
    lock = {"lock-version": "1.0", "created-by": "a test", "requires-python": ">=3.11.1", "packages": packages}
    manifest = fetch(flag, write("pylock.toml", tomli_w.dumps(lock)), *LINUX).json
    assert markers(manifest) == {"alpha": None, "beta": "python_full_version >= '3.11.2'"}
    assert ranges(manifest) == [">=3.11.1"]
    assert "only for Python >=3.11.1" in notes(manifest, warning=True)
    assert "does not cover" in fetch(flag, "pylock.toml", *LINUX[:3], "3.11.0", code=3).err


def test_a_release_that_needs_a_later_patch_level_is_taken_only_for_want_of_another(pypi, fetch):
    pypi.add(wheel("lib", "1"))
    pypi.add(wheel("lib", "2", headers=["Requires-Python: >=3.11.4"]), requires_python=">=3.11.4")
    for arguments, version, limit in (
        (["lib"], "1", None),
        (["lib>1"], "2", ">=3.11.4"),
        (["-r", project(["lib"], 'requires-python = ">=3.11.5"')], "2", ">=3.11.5"),
    ):
        manifest = fetch("none", *arguments, *LINUX).json
        assert (versions(manifest), ranges(manifest)) == ({"lib": version}, [limit])


def test_a_patch_level_that_a_release_rules_out_gets_no_bundle_of_its_own(pypi, fetch):
    pypi.add(wheel("lib", "1"), wheel("lib", "2", headers=["Requires-Python: >=3.8,!=3.11.1"]))
    manifest = fetch("none", "lib", *LINUX).json
    assert (versions(manifest), ranges(manifest)) == ({"lib": "2"}, ["!=3.11.1"])
    assert "only for Python !=3.11.1" in notes(manifest, warning=True)


def test_a_need_of_some_patch_levels_that_cannot_be_met_is_refused(pypi, fetch):
    pypi.add(wheel("app", requires=["absent; python_full_version >= '3.11.4'"]))
    assert "Python 3.11.4" in fetch("none", "app==1.0", *LINUX, code=3).err
