"""Works out what setuptools would put into the wheel, given the arguments of `setup()`."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from packaging.utils import canonicalize_name

from bundler.archive import names
from bundler.repack import discovery
from bundler.repack.contents import BuildResult, Requirements
from bundler.repack.declined import DeclinedError
from bundler.repack.metadata import PkgInfo
from bundler.repack.pyproject import BuildTable, require_only_tools
from bundler.repack.sdist import Sdist, inside
from bundler.repack.setup_py.library import ARGUMENTS
from bundler.repack.setup_py.values import Unknown, first_unknown
from bundler.repack.setuptools_options import Options, check_command_options, read_options

_COMPILING = ("ext_modules", "libraries", "cffi_modules", "rust_extensions", "headers")
_CUSTOMISING = ("distclass", "extra_path", "namespace_packages", "use_2to3", "pbr", "d2to1", "src_root", "features")
_NEVER_LISTED = re.compile(r"^(PKG-INFO|setup\.cfg)$|\.pyc$")
_BUILD_COMMAND = re.compile(r"build(_py|_ext|_clib|_scripts)?|install(_.*)?|bdist_wheel|egg_info|dist_info")
_HARMLESS_TOOLS = frozenset(
    {"setuptools", "wheel", "pip", "packaging", "toml", "tomli", "six", "setuptools-scm", "setuptools-scm-git-archive"}
    | {"setuptools-git", "versioneer", "pytest", "pytest-runner", "nose", "flake8", "coverage", "twine", "build"}
    | {"isort", "pycodestyle", "mock", "ninja"}
)


def read(sdist: Sdist, pkg_info: PkgInfo, pyproject: BuildTable) -> BuildResult:
    options = read_options(sdist, pkg_info, pyproject)
    _require_plain_build(options, pyproject)
    layout = _Layout(sdist, pkg_info, options)
    modules = layout.modules()
    requires_python = options.get("python_requires")
    return BuildResult(
        library=layout.data() | modules,
        never_executable=frozenset(modules.values()),
        requirements=_requirements(options, pkg_info),
        requires_python=requires_python if isinstance(requires_python, str) else None,
        scripts={posixpath.basename(path): inside(path) for path in _known(options, "scripts", [])},
        data=dict(_data_files(_known(options, "data_files", []))),
        entry_points=_entry_points(_known(options, "entry_points", {})),
        licence_patterns=_licence_patterns(options),
    )


def _known(options: Options, keyword: str, default: Any) -> Any:
    value = options.get(keyword)
    if unknown := first_unknown(value):
        raise DeclinedError(f"its setup.py makes {keyword} depend on {unknown.cause}")
    return sorted(value) if isinstance(value, set) else value or default


def _require_plain_build(options: Options, pyproject: BuildTable) -> None:
    if any(map(options.get, _COMPILING)):
        raise DeclinedError("it has code to compile")
    if keyword := next(filter(options.get, _CUSTOMISING), None):
        raise DeclinedError(f"it changes the build with {keyword}")
    if _known(options, "script_args", None) not in (None, list(ARGUMENTS[1:])):
        raise DeclinedError("it changes the build with script_args")

    for command in _keys(options.get("cmdclass"), "cmdclass"):
        if _BUILD_COMMAND.fullmatch(command):
            raise DeclinedError(f"it replaces the command {command}")
    for command in _keys(options.get("options"), "options"):
        check_command_options(command, _keys(options["options"][command], "options"))

    tools = pyproject.table("build-system").texts("requires") + _lines(_known(options, "setup_requires", []))
    require_only_tools(tools, _HARMLESS_TOOLS)
    for settings in (options.get("use_scm_version"), pyproject.table("tool", "setuptools_scm").values):
        if settings is not True and {"write_to", "version_file"}.intersection(_keys(settings, "use_scm_version")):
            raise DeclinedError("its build writes its version into a file")


def _keys(table: Any, keyword: str) -> list[str]:
    """For an argument whose values do not matter."""
    if not table:
        return []
    if isinstance(table, dict) and all(isinstance(key, str) for key in table):
        return list(table)
    cause = (first_unknown(table) or Unknown()).cause
    raise DeclinedError(f"its setup.py makes {keyword} depend on {cause}")


def _lines(value: Any) -> list[str]:
    """A text, or any nesting of lists of texts, as lines without comments."""
    if isinstance(value, str):
        lines = [line.partition(" #")[0].strip() for line in value.replace("\\\n", "").splitlines()]
        return [line for line in lines if line and not line.startswith("#")]
    if not isinstance(value, list | tuple | set):
        raise TypeError(value)
    lines = []
    for item in sorted(value) if isinstance(value, set) else value:
        lines += _lines(item)
    return lines


def _requirements(options: Options, pkg_info: PkgInfo) -> Requirements | None:
    if pkg_info.binds_requirements and first_unknown([options.get("install_requires"), options.get("extras_require")]):
        return None
    always = _lines(_known(options, "install_requires", []))
    extras = _known(options, "extras_require", {})
    return Requirements(always, {extra: _lines(lines) for extra, lines in extras.items()})


def _entry_points(stated: Any) -> dict[str, list[str]]:
    if not isinstance(stated, str):
        return {group: _lines(lines) for group, lines in stated.items()}
    groups: dict[str, list[str]] = {}
    lines_of_group: list[str] = []
    for line in _lines(stated):
        if line.startswith("[") and line.endswith("]"):
            lines_of_group = groups.setdefault(line[1:-1].strip(), [])
        else:
            lines_of_group.append(line)
    return groups


def _data_files(entries: Any) -> Iterator[tuple[str, str]]:
    for entry in entries:
        folder, paths = ("", [entry]) if isinstance(entry, str) else entry
        for path in paths:
            yield inside(folder, posixpath.basename(path)), inside(path)


def _licence_patterns(options: Options) -> list[str]:
    stated = [options.get("license_files") or [], options.get("license_file") or []]
    return [] if first_unknown(stated) else [pattern for pattern in _lines(stated) if ".." not in pattern]


def _patterns_for(package: str, by_package: dict[str, Any]) -> list[str]:
    return _lines([by_package.get(key, []) for key in ("", "*", package)])


class _Layout:
    """Which files the command `build_py` takes, and where it puts them."""

    def __init__(self, sdist: Sdist, pkg_info: PkgInfo, options: Options) -> None:
        self._sdist = sdist
        self._name = pkg_info.name
        self._takes_listed_data = bool(_known(options, "include_package_data", False))
        self._package_data = _known(options, "package_data", {})
        self._excluded_data = _known(options, "exclude_package_data", {})
        self._packages: list[str] = list(dict.fromkeys(_known(options, "packages", [])))
        self._modules: list[str] = _known(options, "py_modules", [])
        self._package_dir: dict[str, str] = _known(options, "package_dir", {})
        if options.get("packages") is None and options.get("py_modules") is None:
            self._packages, self._modules, self._package_dir = discovery.discover(sdist, self._package_dir)

    def modules(self) -> dict[str, str]:
        files = {}
        for module in self._modules:
            package, _, name = module.rpartition(".")
            for filename in (f"{name}.py", "__init__.py") if package else (f"{name}.py",):
                source = inside(self._folder_of(package), filename)
                if self._sdist.is_file(source):
                    files[inside(*package.split("."), filename)] = source

        for package in self._packages:
            folder = self._folder_of(package)
            if not self._sdist.is_folder(folder):
                raise DeclinedError(f"it lacks the folder of its package {package!r}")
            for source in self._matching(folder, ["*.py"]):
                if source != "setup.py":
                    files[self._installed_as(source, package)] = source
        return files

    def data(self) -> dict[str, str]:
        files = {}
        listed = self._listed_data() if self._takes_listed_data else {}
        for package in self._packages:
            for source in self._data_of(package, listed.get(self._folder_of(package), [])):
                files[self._installed_as(source, package)] = source
        return files

    def _installed_as(self, source: str, package: str) -> str:
        return inside(*package.split("."), posixpath.relpath(f"/{source}", f"/{self._folder_of(package)}"))

    def _folder_of(self, package: str) -> str:
        parts = inside(package).split(".")
        for length in range(len(parts), -1, -1):
            parent = ".".join(parts[:length])
            if parent in self._package_dir:
                return inside(self._package_dir[parent], *parts[length:])
        return inside(*parts)

    def _matching(self, folder: str, patterns: list[str]) -> Iterator[str]:
        for pattern in patterns:
            yield from filter(self._sdist.is_file, self._sdist.glob(posixpath.join(folder, pattern)))

    def _data_of(self, package: str, listed: list[str]) -> Iterator[str]:
        folder = self._folder_of(package)
        patterns = ["*.pyi", "py.typed", *_patterns_for(package, self._package_data)]
        excluded = [posixpath.join(folder, pattern) for pattern in _patterns_for(package, self._excluded_data)]
        for path in (*listed, *self._matching(folder, patterns)):
            if not self._sdist.matches(path, excluded):
                yield path

    def _listed_data(self) -> dict[str, list[str]]:
        """The files that the sdist's own list names, other than modules, by the folder of the nearest package."""
        folders = {self._folder_of(package) for package in self._packages}
        sources = self._sources()
        listed: dict[str, list[str]] = {}
        for path in filter(self._sdist.is_file, self._sdist.walk("")):
            folder = parent = posixpath.dirname(path)
            while folder and folder not in folders:
                folder = posixpath.dirname(folder)
            stem, suffix = posixpath.splitext(posixpath.basename(path))
            is_module = folder == parent and suffix == ".py" and stem.isidentifier()
            if folder not in folders or is_module:
                continue
            if path in sources:
                listed.setdefault(folder, []).append(path)
            elif self._sdist.is_file("MANIFEST.in") and not (names.is_litter(path) or _NEVER_LISTED.search(path)):
                raise DeclinedError(f"its egg-info does not say whether {path!r} is installed")
        return listed

    def _sources(self) -> set[str]:
        """A build starts from the list that was made with the sdist, since no repository is there to ask."""
        for path in self._sdist.glob(inside(self._package_dir.get("", ""), "*.egg-info/SOURCES.txt")):
            if canonicalize_name(path.split("/")[-2].removesuffix(".egg-info")) == self._name:
                return {posixpath.normpath(line) for line in self._sdist.read_text(path).split("\n")}
        return set()
