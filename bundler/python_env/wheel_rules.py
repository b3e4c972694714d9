"""What a wheel must be like to be installed. Fetch asks too, so that a bad one is refused before the trip."""

from __future__ import annotations

import configparser
import io
import os
import re
from typing import NamedTuple

from installer.utils import parse_entrypoints, parse_metadata_file

from bundler.archive.names import escape_risk
from bundler.errors import IntegrityError

_HINT = "choose another release of it"
_VENV_OWN = re.compile(r"pythonw?[0-9.]*|activate")
_SCRIPT_GROUPS = ("[console_scripts]", "[gui_scripts]")


class EntryPoint(NamedTuple):
    name: str
    module: str
    attribute: str
    gui: bool


def require_known_version(filename: str, wheel_file: str) -> None:
    """*wheel_file* is the text of WHEEL. The format lets a reader go on past a newer minor version only."""
    version = str(parse_metadata_file(wheel_file).get("Wheel-Version", "1.0")).strip()
    if version.partition(".")[0] != "1":
        raise IntegrityError(
            f"{filename} is in a wheel format that cannot be installed",
            f"it says Wheel-Version: {version}, and only version 1 is defined",
            hint=_HINT,
        )


def entry_points(filename: str, stated: str) -> list[EntryPoint]:
    """The scripts in an entry_points.txt."""
    try:
        parsed = list(parse_entrypoints(_script_groups(stated)))
    except (configparser.Error, AssertionError, ValueError) as error:
        why = "each script should be one line like name = module:function"
        raise IntegrityError(f"{filename} has a malformed entry_points.txt", why, hint=_HINT) from error

    scripts = [EntryPoint(name, module, attribute, gui=kind == "gui") for name, module, attribute, kind in parsed]
    for script in scripts:
        if "/" in script.name or escape_risk(script.name, windows=os.name == "nt"):
            raise IntegrityError(f"{filename} names a script outside the environment", repr(script.name), hint=_HINT)
        if _VENV_OWN.fullmatch(script.name):
            raise IntegrityError(f"{filename} would replace the environment's own {script.name}", hint=_HINT)
    return scripts


def _script_groups(stated: str) -> str:
    """Other groups are their plugin hosts' business: they may repeat a name, which the parser would refuse."""
    kept = io.StringIO()
    in_scripts = False
    for line in map(str.strip, stated.splitlines()):
        if line.startswith("[") and line.endswith("]"):
            in_scripts = line in _SCRIPT_GROUPS
        if in_scripts:
            kept.write(f"{line}\n")
    return kept.getvalue()
