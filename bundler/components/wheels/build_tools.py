"""Lists the build tools that `pip install -e .` needs offline, from a project's files. None of its code runs."""

from __future__ import annotations

import ast
import configparser
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import tomli
from packaging.requirements import InvalidRequirement
from packaging.requirements import Requirement as Pep508Requirement

from bundler.errors import UsageError
from bundler.events import Note
from bundler.request.requirement import Requirement
from bundler.system import text

_Table = dict[str, object]

WITH_PKG_RESOURCES = "setuptools<81"
_DEFAULT_REQUIRES = ("setuptools>=64",)  # the first that installs a project as editable through a wheel
# What each back end asks for only once it is running. They ask for cmake, ninja and patchelf where the machine has
# none, which cannot be known from here.
_ASKED_FOR_LATER = {
    "setuptools": ("wheel",),
    "hatchling": ("editables~=0.3",),
    "pdm": ("editables",),
    "scikit_build_core": ("cmake", "ninja"),
    "mesonpy": ("ninja", "patchelf; sys_platform == 'linux'"),
}


def requirements(projects: Sequence[Path], build_constraints: Sequence[Requirement]) -> list[Requirement]:
    """pip itself, and the build tools of each project's folder; with no project, those of a plain setup.py."""
    tools = [Requirement("pip", origin="--build-tools")]
    # Among the user's own code there may be an sdist, which is built here and not on the target.
    folders = [project for project in dict.fromkeys(projects) if project.is_dir()]
    for folder in folders:
        tools += _parsed(_requirements(folder), f"--build-tools, for the project {folder.resolve().name}")
    if not folders:
        tools += _parsed([*_DEFAULT_REQUIRES, *_ASKED_FOR_LATER["setuptools"]], "--build-tools")
    names = {tool.name for tool in tools}
    return tools + [constraint for constraint in build_constraints if constraint.name in names]


def note_on(tools: Sequence[Requirement]) -> Note:
    names = text.listing(sorted({tool.name for tool in tools}))
    command = "pip install --no-index --no-build-isolation -e ."
    return Note("build-tools", f"carried {names}: on the target, `{command}` installs your project with them")


def _parsed(lines: Sequence[str], origin: str) -> list[Requirement]:
    try:
        return [Requirement.of(Pep508Requirement(line), origin) for line in lines]
    except InvalidRequirement as error:
        raise UsageError(f"{origin}: a build requirement is not valid", str(error), hint="correct it") from error


def _requirements(project: Path) -> list[str]:
    path = project / "pyproject.toml"
    pyproject = _load(path)
    build_system = _table(pyproject, "build-system")
    lines = _strings(build_system.get("requires", _DEFAULT_REQUIRES), f"{path}: build-system.requires")
    family = re.split(r"[.:]", str(build_system.get("build-backend", "setuptools")))[0]
    lines += _ASKED_FOR_LATER.get(family, ())
    if family == "setuptools":
        lines += _from_setup_cfg(project / "setup.cfg")
        lines += _from_setup_py(project / "setup.py")
    if family == "hatchling":
        for table in _hatch_tables(pyproject):
            lines += _strings(table.get("dependencies", ()), f"{path}: `dependencies` under tool.hatch.build")
    return lines


def _load(path: Path) -> _Table:
    try:
        return tomli.loads(text.read_text(path)) if path.is_file() else {}
    except tomli.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML", str(error), hint="correct it") from error


def _table(table: _Table, *keys: str) -> _Table:
    for key in keys:
        value = table.get(key)
        table = value if isinstance(value, dict) else {}
    return table


def _strings(value: object, place: str) -> list[str]:
    if not (isinstance(value, list | tuple) and all(isinstance(line, str) for line in value)):
        raise UsageError(f"{place} is not a list of strings", hint="correct it")
    return list(value)


def _hatch_tables(pyproject: _Table) -> Iterator[_Table]:
    """The tables in which hatchling looks for more tools when it builds a wheel."""
    build = _table(pyproject, "tool", "hatch", "build")
    for table in (build, _table(build, "targets", "wheel")):
        yield table
        for name in _table(table, "hooks"):
            hook = _table(table, "hooks", name)
            if hook.get("enable-by-default", True):
                yield hook


def _from_setup_cfg(path: Path) -> list[str]:
    if not path.is_file():
        return []
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#",))
    try:
        parser.read_string(text.read_text(path), str(path))
    except configparser.Error as error:
        raise UsageError(f"{path} cannot be read", str(error), hint="correct it") from error
    value = parser.get("options", "setup_requires", fallback="")
    # setuptools splits a value of one line at semicolons, and any other at line ends.
    lines = value.splitlines() if "\n" in value else value.split(";")
    return [line.strip() for line in lines if line.strip()]


def _from_setup_py(path: Path) -> list[str]:
    """The `setup_requires` that are written out in the call, and a setuptools that has what the script imports."""
    if not path.is_file():
        return []
    script = text.read_text(path)
    try:
        tree = ast.parse(script)
    except (SyntaxError, ValueError) as error:
        raise UsageError(f"{path} is not valid Python", str(error), hint="correct it") from error
    lines = [WITH_PKG_RESOURCES] if re.search(r"(?m)^\s*(import|from) pkg_resources\b", script) else []
    for node in ast.walk(tree):
        if isinstance(node, ast.keyword) and node.arg == "setup_requires":
            items = node.value.elts if isinstance(node.value, ast.List | ast.Tuple) else []
            lines += [str(item.value) for item in items if isinstance(item, ast.Constant)]
    return lines
