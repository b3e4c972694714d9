"""Whatever value a table has in the wrong place, the answer is requirements or a message, and never a traceback."""

import copy
import json
from contextlib import suppress

import pytest
import tomli
import tomli_w

from bundler.errors import BundleError
from bundler.request.model import Request
from bundler.request.reading import read_requirements
from tests.request.files import LINUX_311, write

SAMPLES = {
    "pyproject.toml": """
        dependency-groups.dev = ["a", {include-group = "more"}]
        dependency-groups.more = ["b"]
        [project]
        name = "app"
        requires-python = ">=3.9"
        dependencies = ["a", "b", "c"]
        optional-dependencies.x = ["d"]
        [tool.uv]
        sources.a = {index = "i", marker = "os_name == 'posix'", extra = "x"}
        sources.b = {git = "https://example.invalid/b", tag = "v1"}
        index = [{name = "i", url = "https://example.invalid", explicit = true}]
        conflicts = [[{extra = "x"}, {group = "more"}]]
        override-dependencies = ["c"]
        workspace.members = ["sub/*"]
        exclude-newer = "2024-01-01"
        [tool.poetry]
        dependencies = {python = "^3.9", c = [{version = "^1", python = "<3.12", platform = "linux", source = "s"}]}
        source = [{name = "s", url = "https://example.invalid", priority = "primary"}]
    """,
    "uv.lock": """
        version = 1
        requires-python = ">=3.9"
        conflicts = [[{package = "app", extra = "x"}, {package = "app", group = "more"}]]
        manifest = {members = ["app"], overrides = [{name = "a"}]}
        [[package]]
        name = "app"
        source = {editable = "."}
        dependencies = [{name = "a", version = "1", marker = "os_name == 'posix'", extra = ["y"]}]
        optional-dependencies.x = [{name = "torch"}]
        dev-dependencies.dev = []
        [[package]]
        name = "a"
        version = "1"
        source = {git = "https://example.invalid/a?rev=1#abc"}
        [[package]]
        name = "torch"
        version = "2.0.1"
        source = {registry = "https://example.invalid"}
        wheels = [{hash = "md5:00000000000000000000000000000000"}]
    """,
    "poetry.lock": """
        extras.x = ["a"]
        metadata = {lock-version = "2.0", python-versions = "^3.9", content-hash = "0"}
        [[package]]
        name = "top"
        version = "1"
        files = [{hash = "md5:00000000000000000000000000000000"}]
        dependencies.a = [{version = ">=1", markers = "os_name == 'posix'", extras = ["y"]}]
        source = {type = "legacy", url = "https://example.invalid", reference = "s"}
        [[package]]
        name = "a"
        version = "1"
        python-versions = "*"
        [[package]]
        name = "a"
        version = "2"
        source = {type = "directory", url = "a"}
    """,
    "Pipfile.lock": """
        _meta = {requires.python_version = "3.11", sources = [{name = "s", url = "https://example.invalid"}]}
        default.torch = {version = "==2.0.1", index = "s", markers = "os_name == 'posix'"}
        default.lib = {version = "==1", hashes = ["md5:00000000000000000000000000000000"]}
        develop.b = {git = "https://example.invalid/b", ref = "abc"}
    """,
}
WRONG_VALUES = (7, "", "http://[ ;\0", ["?"], {"?": []})


def places(data, path=()):
    for key in data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ():
        yield (*path, key)
        yield from places(data[key], (*path, key))


def with_value(data, path, value):
    changed = inner = copy.deepcopy(data)
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = value
    return changed


def backends_and_requirements(name, data):
    write(name, json.dumps(data) if name == "Pipfile.lock" else tomli_w.dumps(data))
    choices = {"group": "dev"} if name == "Pipfile.lock" else {"extra": "x"}
    inputs = read_requirements(Request(requirement_files=name, build_sdists=True, **choices))
    backends = [clue.backend_on(LINUX_311) for clue in inputs.backend_clues]
    return backends, [
        str(requirement)
        for requirement in (*inputs.requirements, *inputs.constraints)
        if requirement.applies(LINUX_311)
    ]


@pytest.mark.parametrize("name", SAMPLES)
def test_a_wrong_value_anywhere_is_read_or_explained(name):
    data = tomli.loads(SAMPLES[name])
    assert backends_and_requirements(name, data)[1]
    for path in places(data):
        for value in WRONG_VALUES:
            with suppress(BundleError):
                backends_and_requirements(name, with_value(data, path, value))
