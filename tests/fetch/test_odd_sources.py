"""Wheels with no version in their name, and sources that need each other to build."""

from dataclasses import replace
from pathlib import Path

import pytest

from tests.fakes.archives import sdist, wheel
from tests.helpers import filenames, installed, notes

MODEL = replace(wheel("en_core_web_sm", "3.7.1", ["lib"]), filename="en_core_web_sm-any-py3-none-any.whl")


@pytest.mark.parametrize("line", ["{url}", "en-core-web-sm @ {url}", "{path}"])
def test_a_wheel_with_no_version_in_its_name_takes_that_of_its_metadata(pypi, fetch, bundle, line):
    pypi.add(wheel("lib"))
    pypi.server.routes[f"/{MODEL.filename}"] = MODEL.data
    manifest = fetch("none", line.format(url=f"{pypi.server.url}/{MODEL.filename}", path=MODEL.save(Path("w")))).json
    assert filenames(manifest) == ["en_core_web_sm-3.7.1-py3-none-any.whl", "lib-1.0-py3-none-any.whl"]
    assert f"{MODEL.filename} travels as" in notes(manifest)
    fetch("--locked", "b", o="again")
    bundle("install", "again", "--venv", "v", "--no-check")
    assert installed("v") == {"en_core_web_sm": "3.7.1", "lib": "1.0"}


def test_a_wheel_with_no_version_anywhere_is_refused(fetch):
    assert "has no version" in fetch("none", wheel("app", "latest").save(Path("w")), code=3).err


@pytest.mark.parametrize("tools", [{"hen": "egg", "egg": "hen"}, {"hen": "hen"}])
def test_sources_that_need_each_other_to_build_are_named(pypi, fetch, tools):
    pypi.add(*(sdist(wheel(name), [tool]) for name, tool in tools.items()))
    error = fetch("none", "hen", "--build-sdists", code=3).err
    for name, tool in tools.items():
        assert f"building {name}-1.0.tar.gz needs {tool}-1.0.tar.gz" in error
