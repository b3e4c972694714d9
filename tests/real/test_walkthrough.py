"""The manual's walk through a whole trip, typed as it is printed."""

import os
import re
import sys
from pathlib import Path

import pytest

from tests.fakes.server import closed_port
from tests.helpers import AIR_GAP, ROOT, shell

pytestmark = [pytest.mark.real, pytest.mark.system]


def test_every_command_works_and_the_job_prints_what_the_page_shows(shared_cache, monkeypatch):
    page = (ROOT / "docs/walkthrough.md").read_text("utf-8")
    Path("job.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    monkeypatch.setenv("HOME", os.getcwd())
    monkeypatch.setenv("BUNDLE_CACHE_DIR", str(shared_cache))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    only_pypi = f"--mirror https://download.pytorch.org={closed_port()}"
    steps = re.findall(r"(?m)^(host|target)\$ ((?:.*\\\n)*.*)\n(.*)", page)
    assert len(steps) >= 10

    for machine, command, first_line_shown in steps:
        command = f"{command} {only_pypi}" if command.startswith("bundle fetch") else command
        result = shell(*(AIR_GAP if machine == "target" else ()), "sh", "-c", command)
        if command.endswith("python job.py"):
            assert result.out == f"{first_line_shown}\n"
