"""`bundle probe`"""

from __future__ import annotations

import json
import pkgutil
from pathlib import Path

import click

from bundler.cli.console import Console, command
from bundler.cli.options import PATH
from bundler.errors import UsageError
from bundler.format import probe_file
from bundler.install.requests.description import probe_environment
from bundler.system import disk, text
from bundler.target import probe


@command("probe")
@click.option("--script", is_flag=True, help="Write the probe itself, as one file for Python 3.6 or later.")
@click.option("--venv", type=PATH, help="Describe what this environment holds too, for `fetch --base`.")
@click.option("-o", "--output", type=PATH, help="Write to this file, and not to stdout.")
def probe_command(console: Console, script: bool, venv: Path | None, output: Path | None) -> None:
    """Describe this machine, as a file for `fetch --target` and as a line of flags to copy by hand."""
    if script and venv:
        raise UsageError("--script cannot go with --venv", hint="on the target, run `install.pyz probe --venv DIR`")
    flags: list[str] = []
    if venv:
        data = probe_environment(venv)
        content = probe_file.to_text(data) + "\n"
    elif script:
        content = text.decode(pkgutil.get_data("bundler.target", "probe.py") or b"")
        data = {"script": content}
    else:
        data = probe.describe()
        content, flags = json.dumps(data, indent=2) + "\n", [data["flags"]]
    if output:
        disk.write_whole(output, content.encode())
        console.result(data, flags, always=True)
    else:
        console.result(data, content.splitlines(), always=True)
        for line in flags:
            console.step(f"To copy by hand:\n  {line}")
