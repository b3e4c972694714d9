import os
import sys
from pathlib import Path

import pytest

from bundler.python_env.shebang import with_shebang
from tests.helpers import shell

BODY = '''# coding: latin-1
"""café"""
from __future__ import annotations
import sys
print(ascii(__doc__), *sys.argv[1:])
'''


@pytest.mark.skipif(os.name == "nt", reason="runs the script")
@pytest.mark.parametrize("folder", ["plain", "my env", "it's $(x) '''", "line\nbreak", "größe 1", "x" * 200])
def test_a_script_runs_as_it_was_written_wherever_its_python_lies(folder):
    python = Path(folder, "python").absolute()
    python.parent.mkdir()
    python.symlink_to(sys.executable)
    Path("script").write_bytes(with_shebang(BODY.encode("latin-1"), str(python)))
    Path("script").chmod(0o755)

    run = shell("./script", "an argument")

    assert (run.out, run.err) == ("'caf\\xe9' an argument\n", "")


@pytest.mark.parametrize(
    ("python", "line"), [(r"C:\my env\python.exe", r'#!"C:\my env\python.exe"'), ("C:" + "x" * 200, "#!C:" + "x" * 200)]
)
def test_on_windows_it_is_one_line_for_the_launcher(python, line):
    assert with_shebang(b"pass\n", python, windows=True).decode() == f"{line}\npass\n"
