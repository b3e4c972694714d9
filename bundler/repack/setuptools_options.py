"""Gathers the arguments of `setup()` from setup.py, setup.cfg and pyproject.toml, as setuptools would."""

from __future__ import annotations

import configparser
from collections.abc import Iterable
from typing import Any

from bundler.repack import discovery
from bundler.repack.declined import DeclinedError
from bundler.repack.metadata import PkgInfo
from bundler.repack.pyproject import BuildTable, entry_points, requirements
from bundler.repack.sdist import Sdist, inside
from bundler.repack.setup_py.statements import read_setup_py

Options = dict[str, Any]  # by the keyword of `setup()`. A value from setup.py may be unknown, or hold one that is.

_LISTS = ("py_modules", "scripts", "namespace_packages")
_REQUIREMENT_LISTS = ("install_requires", "setup_requires")
# The options of the commands that a build runs, of which these alone leave the wheel's files as they are.
_BUILD_COMMANDS = ("global", "build", "build_py", "build_scripts", "install", "install_lib", "install_data",
                   "install_scripts", "bdist_wheel", "wheel")  # fmt: skip
_HARMLESS_COMMAND_OPTIONS = ("universal", "python_tag", "optimize", "compile", "force", "verbose", "quiet")


def read_options(sdist: Sdist, pkg_info: PkgInfo, pyproject: BuildTable) -> Options:
    """setup.cfg gives only what setup.py leaves empty, and pyproject.toml overrules both."""
    if not (sdist.is_file("setup.py") or sdist.is_file("pyproject.toml")):
        raise DeclinedError("it has neither a setup.py nor a pyproject.toml")
    states_pythons = bool(pkg_info.one("requires-python"))
    options = read_setup_py(sdist, states_pythons=states_pythons) if sdist.is_file("setup.py") else {}
    if sdist.is_file("setup.cfg"):
        for keyword, value in _from_setup_cfg(sdist).items():
            if not options.get(keyword):
                options[keyword] = value
    if "project" in pyproject:
        options.setdefault("include_package_data", True)
        options.update(_from_project(sdist, pyproject.table("project"), pyproject.table("tool", "setuptools")))
        options.update(_from_tool_table(sdist, pyproject.table("tool", "setuptools"), options))
    for command, table in pyproject.table("tool", "distutils").values.items():
        check_command_options(command, table)
    return options


def check_command_options(command: str, options: Iterable[str]) -> None:
    if command.replace("-", "_") not in _BUILD_COMMANDS:
        return
    for option in options:
        if option.replace("-", "_") not in _HARMLESS_COMMAND_OPTIONS:
            raise DeclinedError(f"it sets {option!r} for the command {command}")


def _from_setup_cfg(sdist: Sdist) -> Options:
    parser = configparser.ConfigParser()
    parser.optionxform = str  # type: ignore[assignment,method-assign]  # names of packages and scripts keep their case
    try:
        parser.read_string(sdist.read_text("setup.cfg"))
        for command in parser.sections():
            check_command_options(command, parser.options(command))
        wanted = [name for name in parser.sections() if name.startswith("options")]
        sections = {name.replace("-", "_"): dict(parser[name]) for name in wanted}
        licences = [parser.get("metadata", key, fallback="") for key in ("license_file", "license_files")]
    except configparser.Error as error:
        raise DeclinedError("its setup.cfg is malformed") from error

    options: Options = {"license_files": _split(licences[0]) + _split(licences[1])}
    for key, value in sections.pop("options", {}).items():
        keyword = key.replace("-", "_").lower()
        options[keyword] = _cfg_option(sdist, keyword, value)
    find = sections.pop("options.packages.find", {})
    if options.get("packages") in (["find:"], ["find_namespace:"]):
        where = next(iter(_split(find.get("where", ""))), ".")
        include = _split(find.get("include", "")) or ["*"]
        namespaces = options["packages"] == ["find_namespace:"]
        exclude = _split(find.get("exclude", ""))
        options["packages"] = discovery.find_packages(sdist, where, exclude, include, namespaces=namespaces)
        options["package_dir"] = _with_root(options.get("package_dir", {}), where)
    for name, section in sections.items():
        keyword = name.removeprefix("options.")
        options[keyword] = _cfg_section(sdist, keyword, section)
    return options


def _cfg_option(sdist: Sdist, keyword: str, value: str) -> Any:
    if keyword in _LISTS or keyword == "packages":
        return _split(value)
    if keyword in _REQUIREMENT_LISTS:
        return _split(_from_files(sdist, value), ";")
    if keyword in ("package_dir", "cmdclass"):
        pairs = [line.partition("=") for line in _split(value)]
        return {key.strip(): item.strip() for key, _, item in pairs}
    if keyword == "include_package_data":
        return value.lower() in ("1", "true", "yes")
    return _from_files(sdist, value) if keyword == "entry_points" else value


def _cfg_section(sdist: Sdist, keyword: str, section: dict[str, str]) -> Any:
    if keyword == "extras_require":
        return {extra: _split(_from_files(sdist, value), ";") for extra, value in section.items()}
    lists = {key: _split(value) for key, value in section.items()}
    return _data_files(sdist, lists) if keyword == "data_files" else lists


def _split(value: str, separator: str = ",") -> list[str]:
    items = value.split("\n" if "\n" in value else separator)
    return [item.strip() for item in items if item.strip()]


def _from_files(sdist: Sdist, value: str) -> str:
    if not value.startswith("file:"):
        return value
    return _joined_files(sdist, value.removeprefix("file:").split(","))


def _joined_files(sdist: Sdist, paths: list[str]) -> str:
    return "".join(sdist.read_text(inside(path.strip())) + "\n" for path in paths)


def _data_files(sdist: Sdist, patterns_by_folder: dict[str, list[str]]) -> list[tuple[str, list[str]]]:
    data_files = []
    for folder, patterns in patterns_by_folder.items():
        for pattern in patterns:
            is_glob = any(character in pattern for character in "*?[]{}")
            data_files.append((folder, sdist.glob(pattern) if is_glob else [pattern]))
    return data_files


def _with_root(package_dir: dict[str, str], where: str) -> dict[str, str]:
    """Packages that were found below a folder are taken from there."""
    return {"": where, **package_dir} if inside(where) else package_dir


def _from_project(sdist: Sdist, project: BuildTable, tool: BuildTable) -> Options:
    options: Options = {"license_files": project.texts("license-files") + tool.texts("license-files")}
    dynamic, from_files = project.texts("dynamic"), tool.table("dynamic")
    if "dependencies" not in dynamic:
        options["install_requires"] = project.texts("dependencies")
    elif "dependencies" in from_files:
        options["install_requires"] = _dynamic_value(sdist, from_files.table("dependencies"))

    if "optional-dependencies" not in dynamic:
        options["extras_require"] = requirements(project).by_extra
    elif "optional-dependencies" in from_files:
        extras = from_files.table("optional-dependencies")
        options["extras_require"] = {extra: _dynamic_value(sdist, extras.table(extra)) for extra in extras.values}

    if "entry-points" in from_files:
        raise DeclinedError("it reads its entry points from a file")
    if not {"entry-points", "scripts", "gui-scripts"}.intersection(dynamic):
        options["entry_points"] = entry_points(project)
    elif entry_points(project):
        raise DeclinedError("its entry points are partly in pyproject.toml and partly elsewhere")
    return options


def _dynamic_value(sdist: Sdist, directive: BuildTable) -> str:
    is_one = isinstance(directive.values.get("file"), str)
    return _joined_files(sdist, [directive.text("file")] if is_one else directive.texts("file"))


def _from_tool_table(sdist: Sdist, tool: BuildTable, earlier: Options) -> Options:
    options = {key.replace("-", "_"): value for key, value in tool.values.items() if key != "dynamic"}
    if "script_files" in options:
        options["scripts"] = options.pop("script_files")
    if "data_files" in options:
        folders = tool.table("data-files")
        options["data_files"] = _data_files(sdist, {folder: folders.texts(folder) for folder in folders.values})
    if isinstance(options.get("packages"), dict):
        find = tool.table("packages", "find")
        where, *others = find.texts("where") or ["."]
        if others:
            raise DeclinedError("it looks for packages in several folders")
        include, namespaces = find.texts("include") or ["*"], bool(find.values.get("namespaces", True))
        options["packages"] = discovery.find_packages(
            sdist, where, find.texts("exclude"), include, namespaces=namespaces
        )
        package_dir = tool.table("package-dir").values or earlier.get("package_dir") or {}
        options["package_dir"] = _with_root(package_dir, where) if isinstance(package_dir, dict) else package_dir
    return options
