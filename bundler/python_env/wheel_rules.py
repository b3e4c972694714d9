"""What a wheel must be like to be installed. Fetch asks too, so that a bad one is refused before the trip."""

from __future__ import annotations

import configparser
import os
import re
from typing import NamedTuple, Sequence

from installer.utils import parse_entrypoints, parse_metadata_file

from bundler.archive import wheel
from bundler.archive.names import escape_risk
from bundler.errors import IntegrityError
from bundler.system.lock import STATE

_HINT = "choose another release of it"
_VENV_OWN = re.compile(r"pythonw?[0-9.]*|activate")
_ENVIRONMENTS_OWN = re.compile(
    rf"[^/]+\.data/(data/({re.escape(STATE)}(/.*)?|pyvenv\.cfg)|(scripts|data/bin)/({_VENV_OWN.pattern}))",
    re.IGNORECASE,
)
_SCRIPT_GROUPS = ("[console_scripts]", "[gui_scripts]")


class EntryPoint(NamedTuple):
    name: str
    module: str
    attribute: str
    gui: bool


def require_installable(filename: str, names: Sequence[str], wheel_file: str, stated_entry_points: str) -> None:
    """*names* are the wheel's members, and the rest the text of its WHEEL and its entry_points.txt."""
    _require_known_version(filename, wheel_file)
    wheel.check_layout(filename, names)
    for name in filter(_ENVIRONMENTS_OWN.fullmatch, names):
        raise IntegrityError(f"{filename} would replace one of the environment's own files", name, hint=_HINT)
    entry_points(filename, stated_entry_points)


def _require_known_version(filename: str, wheel_file: str) -> None:
    """The format lets a reader go on past a newer minor version only."""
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
    """What the strict parser will take: no other groups, and of a repeated name only the last, as pip has it."""
    groups: dict[str, dict[str, str]] = {header: {} for header in _SCRIPT_GROUPS}
    header = ""
    for line in map(str.strip, stated.splitlines()):
        if line.startswith("[") and line.endswith("]"):
            header = line
        elif header in groups:
            name, _, _ = line.partition("=")
            groups[header][name.strip()] = line
    return "".join("\n".join([header, *lines.values(), ""]) for header, lines in groups.items())


def for_python(scripts: Sequence[EntryPoint], series: str) -> list[EntryPoint]:
    """pip's wheel has no pip3.11, or has the number of the Python that built it; installers put that right."""
    pips = [script for script in scripts if script.name == "pip"]
    if not pips:
        return list(scripts)
    others = [script for script in scripts if not re.fullmatch(r"pip[0-9.]*", script.name)]
    return others + [pips[0]._replace(name=name) for name in ("pip", "pip3", f"pip{series}")]
