"""What scripts rely on: flags, streams, exit codes and the Python API."""

import re
from pathlib import Path

import pytest

from bundler import api
from bundler.cli.main import COMMANDS
from tests.fakes.archives import wheel
from tests.helpers import BUNDLE, ROOT, installed, shell

RELEASED_COMMANDS = "fetch list cache probe pack sign report verify show install check unpack serve"


def test_no_released_command_has_gone():
    assert set(RELEASED_COMMANDS.split()) <= COMMANDS.keys()


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_takes_the_common_flags_and_the_manual_has_all_of_its_own(bundle, name):
    page = bundle(name, "--help-all" if name == "fetch" else "--help").out
    flags = set(re.findall(r"(?<![\w-])--[a-z][a-z0-9-]+", page)) - {"--help"}
    assert {"--json", "--quiet", "--verbose"} <= flags
    manual = "".join(path.read_text("utf-8") for path in ROOT.glob("docs/*.md"))
    assert [flag for flag in sorted(flags) if not re.search(flag + r"(?![\w-])", manual)] == []


def test_results_go_to_stdout_and_quiet_leaves_only_trouble(pypi, bundle):
    pypi.add(wheel("app"))
    loud = bundle("fetch", "none", "app", "--no-installer", "-o", "b")
    assert ("Wrote b" in loud.out, "note: assumed" in loud.err, "\r" in loud.err) == (True, True, False)
    quiet = bundle("-q", "verify", "b")
    assert (quiet.out, quiet.err) == ("", "")


def test_an_error_is_json_too_and_the_process_has_its_exit_code():
    result = shell(*BUNDLE, "verify", "nowhere.zip", "--json", code=2)
    assert result.json["error"]["exit_code"] == 2
    assert result.err.splitlines() == ["error: nowhere.zip does not exist", f"hint: {result.json['error']['hint']}"]


def test_a_mistake_in_the_command_line_is_json_too():
    assert "--bogus" in shell(*BUNDLE, "verify", "--json", "--bogus", code=2).json["error"]["what"]


def test_a_request_takes_one_value_in_place_of_a_list():
    assert api.Request(backend="none", requirements="six") == api.Request(backend=("none",), requirements=("six",))


@pytest.mark.parametrize("content", [b"", b"hello", b"PK\x03\x04 cut"])
def test_something_that_is_no_bundle(bundle, content):
    Path("x.zip").write_bytes(content)
    assert bundle("show", "x.zip", code=None).code in (2, 5)
    Path("empty").mkdir()
    assert "no bundle in" in bundle("show", "empty", code=2).err


def test_the_example_in_the_api_page_runs(pypi, capsys):
    pypi.add(wheel("six"))
    page = (ROOT / "docs/api.md").read_text("utf-8")
    assert [name for name in api.__all__ if f"`{name}" not in page] == []
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert installed("env") == {"six": "1.0"}
    assert "note:" in capsys.readouterr().out
