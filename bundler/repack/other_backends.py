"""Works out what flit, hatchling and Poetry would put into the wheel. Their usual settings are understood."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable

from bundler.repack import pyproject as tables
from bundler.repack.contents import BuildResult, Requirements
from bundler.repack.declined import DeclinedError
from bundler.repack.metadata import PkgInfo
from bundler.repack.pyproject import BuildTable
from bundler.repack.sdist import Sdist, inside

_HATCH_TOOLS = ("hatchling", "hatch-vcs", "hatch-fancy-pypi-readme", "hatch-requirements-txt", "setuptools", "wheel")
_POETRY_TOOLS = ("poetry", "poetry-core", "setuptools", "wheel")


def read_flit(sdist: Sdist, pkg_info: PkgInfo, pyproject: BuildTable) -> BuildResult:
    settings = pyproject.table("tool", "flit")
    settings.require_only("tool.flit", "module", "sdist")
    project = pyproject.table("project")
    project_name = project.text("name").replace("-", "_")
    imported = [name.partition(";")[0].strip() for name in project.texts("import-names")]
    if imported and imported != [settings.table("module").text("name") or project_name]:
        raise DeclinedError("it does not say which of its packages to install")
    path = (settings.table("module").text("name") or project_name).replace(".", "/")
    return _contents(_own_module(sdist, path), pkg_info, project)


def read_hatchling(sdist: Sdist, pkg_info: PkgInfo, pyproject: BuildTable) -> BuildResult:
    """What .gitignore rules out of the wheel was left out of the sdist too, unless the sdist has rules of its own."""
    tables.require_only_tools(pyproject.table("build-system").texts("requires"), _HATCH_TOOLS)
    if sdist.is_file("hatch.toml"):
        raise DeclinedError("it has a hatch.toml")
    build = pyproject.table("tool", "hatch", "build")
    build.require_only("tool.hatch.build", "targets", "packages")
    build.table("targets", "sdist").require_only("tool.hatch.build.targets.sdist", "include", "exclude", "only-include")
    wheel = build.table("targets", "wheel")
    wheel.require_only("tool.hatch.build.targets.wheel", "packages")

    project = pyproject.table("project")
    library = {}
    for package in map(inside, wheel.texts("packages") or build.texts("packages")):
        library.update(_files_under(sdist, [package], posixpath.dirname(package)))
    if not library:
        library = _own_module(sdist, re.sub(r"[^\w.]+", "_", project.text("name")), pkg_info.name.replace("-", "_"))
    return _contents(library, pkg_info, project)


def read_poetry(sdist: Sdist, pkg_info: PkgInfo, pyproject: BuildTable) -> BuildResult:
    tables.require_only_tools(pyproject.table("build-system").texts("requires"), _POETRY_TOOLS)
    settings, project = pyproject.table("tool", "poetry"), pyproject.table("project")
    if "build" in settings:
        raise DeclinedError("it has a build script")

    library = {}
    for package in settings.tables("packages"):
        package.require_only("tool.poetry.packages", "include", "from", "format")
        if "wheel" in _formats(package, ["wheel"]):
            base = inside(package.text("from"))
            library.update(_files_under(sdist, sdist.glob(inside(base, package.text("include")), hidden=True), base))
    library = library or _own_module(sdist, pkg_info.name.replace("-", "_"))
    for pattern in settings.texts("exclude"):
        excluded = set(_files_under(sdist, sdist.glob(pattern, hidden=True), ""))
        library = {path: source for path, source in library.items() if source not in excluded}
    library.update(_poetry_includes(sdist, settings, library))

    entry_points = tables.entry_points(project) or tables.entry_points_in(
        settings.table("plugins"), settings.table("scripts"), BuildTable({})
    )
    # Poetry works out the requirements from its own tables in the same way for the sdist as for the wheel.
    return BuildResult(library, None, entry_points=entry_points, licence_patterns=project.texts("license-files"))


def _poetry_includes(sdist: Sdist, settings: BuildTable, library: dict[str, str]) -> dict[str, str]:
    files = {}
    entries = settings.values.get("include", [])
    if not isinstance(entries, list):
        raise DeclinedError("'include' in its pyproject.toml is of the wrong type")
    spelled_out = [{"path": entry} if isinstance(entry, str) else entry for entry in entries]
    for entry in BuildTable({"include": spelled_out}).tables("include"):
        found = _files_under(sdist, sdist.glob(entry.text("path"), hidden=True), "")
        if "format" not in entry and not set(found) <= set(library.values()):
            raise DeclinedError(f"releases of Poetry disagree on whether its wheel has {entry.text('path')!r}")
        if "wheel" in _formats(entry, []):
            files.update(found)
    return files


def _formats(entry: BuildTable, default: list[str]) -> list[str]:
    if isinstance(entry.values.get("format"), str):
        return [entry.text("format")]
    return entry.texts("format") or default


def _contents(library: dict[str, str], pkg_info: PkgInfo, project: BuildTable) -> BuildResult:
    dynamic = set(project.texts("dynamic"))
    if dynamic & {"scripts", "gui-scripts", "entry-points"}:
        raise DeclinedError("its entry points are worked out by a plugin")
    requirements: Requirements | None = None
    if not pkg_info.binds_requirements:
        if dynamic & {"dependencies", "optional-dependencies"}:
            raise DeclinedError("its requirements are worked out by a plugin")
        requirements = tables.requirements(project)
    patterns = project.texts("license-files") if isinstance(project.values.get("license-files"), list) else []
    return BuildResult(
        library,
        requirements,
        project.text("requires-python"),
        entry_points=tables.entry_points(project),
        licence_patterns=patterns,
    )


def _own_module(sdist: Sdist, *spellings: str) -> dict[str, str]:
    """The files of the one package or module that has the project's name, at the top or in src/."""
    for name in filter(None, spellings):
        places = [("", name), ("", f"{name}.py"), ("src", name), ("src", f"{name}.py")]
        found = [_files_under(sdist, [inside(base, path)], base) for base, path in places]
        found = list(filter(None, found))
        if len(found) == 1:
            return found[0]
    raise DeclinedError("it does not say which of its packages to install")


def _files_under(sdist: Sdist, paths: Iterable[str], base: str) -> dict[str, str]:
    """The files that are or lie below *paths*, other than bytecode, by their path from the folder *base*."""
    files = {}
    for path in paths:
        for source in filter(sdist.is_file, (path, *sdist.walk(path))):
            if "__pycache__" not in source.split("/") and not source.endswith(".pyc"):
                files[source.removeprefix(f"{base}/")] = source
    return files
