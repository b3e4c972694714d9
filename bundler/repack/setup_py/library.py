"""What the functions and methods that setup scripts commonly call would return, given the sdist's files."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import product, starmap
from typing import Any

from bundler.repack import discovery
from bundler.repack.declined import DeclinedError
from bundler.repack.sdist import Sdist
from bundler.repack.setup_py.values import (
    MACHINE,
    Budget,
    ByPython,
    Imported,
    OpenFile,
    PathText,
    Unknown,
    as_unknown,
    first_unknown,
    items_of,
    parts_of,
    spoil,
    spoil_items,
    unknown_among,
)

ROOT = "/sdist"  # where the script is told that it lies
ARGUMENTS = ("setup.py", "bdist_wheel", "--dist-dir", "/dist")
# What a mistaken operation on plain data raises. The script might catch it, so the result is merely unknown.
FAILURES = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError, FileNotFoundError)

_ALIASES = {
    "io.open": "open",
    "codecs.open": "open",
    "setuptools.PEP420PackageFinder.find": "setuptools.find_namespace_packages",
    "glob.iglob": "glob.glob",
    "os.path.realpath": "os.path.abspath",
    "collections.OrderedDict": "dict",
    "frozenset": "set",
}
_CONSTANTS = {"os.sep": "/", "os.path.sep": "/", "os.curdir": ".", "os.pardir": "..", "os.path.pardir": ".."}
# Calls that change nothing which a build reads, whatever they return.
_HARMLESS = re.compile(
    r"(os\.path|os\.environ|re|ast|json|platform|sysconfig|warnings|logging|textwrap|time|datetime|email|operator"
    r"|itertools|functools|collections|fnmatch|struct|locale|string|typing|configparser|tomllib|tomli|toml|packaging"
    r"|pkg_resources|pypandoc|sys\.(path|platform|stdout|stderr)|distutils\.(version|log|sysconfig))\..*"
    r"|print|isinstance|hasattr|getattr|callable|type|repr|next|iter|range|min|max|chr|object|os\.stat|codecs\.lookup"
    r"|.*(Error|Exception|Warning|Extension)|(ez|distribute)_setup\.use_setuptools"
    # These read the project's version, or load its module for that, which is no more than an import does.
    r"|__import__|eval|runpy\.run_path|imp\.load_source|importlib\..*"
    r"|.*\b(_?(get|read|find|parse)\w*[Vv]ersion\w*|version|VERSION|__version__|version_info|__doc__)(\.\w+)?"
)
# Likewise for the methods of a value that is not known: those of patterns, parsers, paths and module loaders.
_HARMLESS_METHODS = re.compile(
    r"(full)?match|search|findall|finditer|sub|group(s|dict)?|start|end|(get|read|has|is)\w*|items|keys|values|copy"
    r"|exists|resolve|absolute|joinpath|r?glob|close|load_module|exec_module|parse\w*|strftime|title|capitalize"
    r"|append|extend|add|update|insert|remove|pop|sort|setdefault|debug|info|warn(ing)?"
)
_TEXT_METHODS = re.compile(
    r"[lr]?strip|r?split|splitlines|r?partition|(starts|ends)with|remove(pre|suf)fix|lower|upper|r?find|count|index"
    r"|join|replace|format|encode|decode|isdigit|isspace"
)
# The methods of a Path, by the function of os.path that does the same.
_PATH_METHODS = {
    "resolve": "abspath",
    "absolute": "abspath",
    "joinpath": "join",
    "relative_to": "relpath",
    "as_posix": "normpath",
    "exists": "exists",
    "is_file": "isfile",
    "is_dir": "isdir",
}
_READING_METHODS = ("index", "count", "union", "intersection", "difference", "isdisjoint", "issubset")
_REMOVING_METHODS = ("remove", "discard", "pop", "insert", "sort", "reverse", "clear")
_SYSTEM_VARIABLE = re.compile(
    r"(.*_)?(HOME|PATH|ROOT|PREFIX|DIR|ENV|ARCH)|USER.*|LOGNAME|LANG|LC_.*|SHELL|TERM|OS|PWD|TE?MP|PROCESSOR_.*|.*DATA",
    re.IGNORECASE,
)
# A width such as %9999999s pads without bound, and a field such as {0.__class__} looks into this program's objects.
_UNSAFE_FIELD = re.compile(r"\d{4}|\{[^{}.\[]*[{.\[]")
_LARGEST_PRODUCT = 20_000_000


def _by_python(value_for: Callable[[int, int], Any]) -> ByPython:
    """*value_for* is given the second and third numbers of the first and of a last release of each Python 3."""
    return ByPython(tuple(starmap(value_for, product(range(8, 30), (0, 99)))))


def is_safe_to_format(template: Any, arguments: Any, budget: Budget) -> bool:
    """Whether the result is of bounded size, and the same in every run, which the text of a set is not."""
    if not isinstance(template, str) or _UNSAFE_FIELD.search(template) or _may_grow_large(template, arguments, budget):
        return False
    for part in parts_of(arguments):
        if not isinstance(part, str | int | tuple | list | dict) or (isinstance(part, int) and abs(part) > 999):
            return False
    return True


def _may_grow_large(text: str | bytes, arguments: Any, budget: Budget) -> bool:
    return budget.spend_on(text) * budget.spend_on(arguments) > _LARGEST_PRODUCT


class SetupLibrary:
    def __init__(self, sdist: Sdist, budget: Budget) -> None:
        self._sdist = sdist
        self._budget = budget
        self.argv = list(ARGUMENTS)
        self.has_changed_variables = False
        self._attributes = {
            **_CONSTANTS,
            "sys.argv": self.argv,
            "sys.version_info": _by_python(lambda minor, micro: (3, minor, micro, "final", 0)),
            "sys.version": _by_python(lambda minor, micro: f"3.{minor}.{micro} ({micro})"),
            "sys.hexversion": _by_python(lambda minor, micro: 0x030000F0 | minor << 16 | micro << 8),
        }
        # These are called only with arguments that are wholly known.
        self._functions: dict[str, Callable[..., Any]] = {
            "str": _text_of,
            "int": int,
            "bool": bool,
            "len": len,
            "any": any,
            "all": all,
            "sorted": lambda items: sorted(items_of(items)),
            "reversed": lambda items: items_of(items)[::-1],
            "enumerate": lambda items: list(enumerate(items_of(items))),
            "zip": lambda *lists: list(zip(*map(items_of, lists), strict=False)),
            "sum": lambda lists, start: [*start, *_chained(*lists)],
            "itertools.chain": _chained,
            "itertools.chain.from_iterable": lambda lists: _chained(*lists),
            "open": self._open,
            "os.getenv": self.variable,
            "os.environ.get": self.variable,
            "platform.python_version_tuple": lambda: _by_python(lambda minor, micro: ("3", str(minor), str(micro))),
            "os.getcwd": lambda: ROOT,
            "os.chdir": self._change_folder,
            "os.listdir": self._list_folder,
            "os.walk": self._walk,
            "os.path.abspath": _absolute,
            "os.path.relpath": lambda path, start=".": posixpath.relpath(_absolute(path), _absolute(start)),
            "os.path.exists": lambda path: self._is_file(path) or self._is_folder(path),
            "os.path.isfile": self._is_file,
            "os.path.isdir": self._is_folder,
            "distutils.util.convert_path": _text_of,
            "glob.glob": self._glob,
            "pathlib.Path": lambda *parts: PathText(posixpath.normpath(posixpath.join("", *parts))),
            "pathlib.Path.cwd": lambda: PathText(ROOT),
            "pkg_resources.parse_requirements": _requirement_lines,
            "setuptools.find_packages": partial(self._find_packages, False),
            "setuptools.find_namespace_packages": partial(self._find_packages, True),
            # Its commands write into the wheel the same _version.py that they wrote into the sdist.
            "versioneer.get_cmdclass": dict,
        }
        for name in ("join", "dirname", "basename", "normpath", "split", "splitext"):
            self._functions[f"os.path.{name}"] = getattr(posixpath, name)

    def imported(self, name: str) -> Any:
        return self._attributes.get(name, Imported(name))

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Imported):
            return self.imported(f"{owner.name}.{name}")
        if isinstance(owner, ByPython) and name == "major":
            return 3
        if isinstance(owner, ByPython) and name == "minor":
            return _by_python(lambda minor, _: minor)
        if isinstance(owner, PathText) and name == "parent":
            return PathText(posixpath.dirname(owner) or ".")
        if isinstance(owner, PathText) and name == "name":
            return posixpath.basename(owner)
        return as_unknown(owner) or Unknown()

    def call(self, name: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        name = _ALIASES.get(name, name)
        self._budget.spend_on([arguments, keywords])
        if name in ("list", "tuple", "set", "dict"):
            return _attempt(_container, name, *arguments, **keywords)
        if name == "collections.defaultdict" and arguments == [Imported("list")]:
            return defaultdict(list)
        if name.startswith("os.environ.") and name != "os.environ.get":
            self.has_changed_variables = True
        if name.startswith("str.") and arguments:
            return self.call_method(arguments[0], name.removeprefix("str."), arguments[1:], keywords, None)
        if name == "open":
            _require_reading(keywords.get("mode", arguments[1] if len(arguments) > 1 else "r"))
        if name not in self._functions and (not _HARMLESS.fullmatch(name) or "write_to" in keywords):
            raise DeclinedError(f"its setup.py calls {name}")
        unknown = first_unknown([arguments, keywords])
        if name == "os.chdir" and unknown:
            raise DeclinedError("its setup.py changes to another folder")
        if name not in self._functions or unknown:
            is_of_machine = not name.startswith("os.path.") and as_unknown(Imported(name))
            return unknown or is_of_machine or Unknown()
        result = _attempt(self._functions[name], *arguments, **keywords)
        self._budget.spend_on(result)
        return result

    def call_method(
        self, owner: Any, name: str, arguments: list[Any], keywords: dict[str, Any], doubt: Unknown | None
    ) -> Any:
        """With a *doubt*, it is not known whether the call is made at all."""
        if isinstance(owner, list | set | dict):
            self._budget.spend_on([arguments, keywords, owner if name in _READING_METHODS else None])
            return self._call_on_container(owner, name, arguments, keywords, doubt)
        if isinstance(owner, tuple) and name not in _READING_METHODS:
            raise DeclinedError(f"its setup.py calls {name} on what cannot be changed")
        if name == "open":
            return self.call("open", [owner, *arguments], keywords)
        if isinstance(owner, PathText) or not isinstance(owner, str | bytes | tuple):
            _require_harmless_method(name, arguments)
        self._budget.spend_on([owner, arguments, keywords])
        if unknown := as_unknown(owner) or first_unknown([arguments, keywords]):
            return unknown
        result = _attempt(self._call_on_plain_value, owner, name, arguments, keywords)
        self._budget.spend_on(result)
        return result

    def _call_on_plain_value(self, owner: Any, name: str, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        if isinstance(owner, OpenFile):
            if name == "close":
                return None
            if name in ("read", "readlines") and not arguments:
                return owner.content if name == "read" else items_of(owner)
            owner.content = Unknown()  # some of it may have been taken
            return owner.content
        if isinstance(owner, PathText):
            return self._call_on_path(owner, name, arguments)
        if not _TEXT_METHODS.fullmatch(name):
            return Unknown()
        if name == "join":
            arguments = [items_of(*arguments)]
        if name in ("encode", "decode"):
            return getattr(owner, name)()
        if name == "format" and not is_safe_to_format(owner, [arguments, keywords], self._budget):
            return Unknown()
        if name in ("join", "replace") and _may_grow_large(owner, arguments, self._budget):
            return Unknown()
        return getattr(owner, name)(*arguments, **keywords)

    def _call_on_path(self, path: PathText, name: str, arguments: list[Any]) -> Any:
        if name in ("glob", "rglob"):
            pattern = posixpath.join(path, "**" if name == "rglob" else "", *arguments)
            return list(map(PathText, self._glob(posixpath.normpath(pattern), recursive=True, include_hidden=True)))
        if name == "read_text":
            return self._open(path).content
        result = self._functions[f"os.path.{_PATH_METHODS[name]}"](path, *arguments)
        return PathText(result) if isinstance(result, str) and name != "as_posix" else result

    def _call_on_container(
        self, owner: Any, name: str, arguments: list[Any], keywords: dict[str, Any], doubt: Unknown | None
    ) -> Any:
        if name == "copy":
            return owner.copy()
        if name in ("keys", "values", "items", "get", *_READING_METHODS):
            is_opaque = first_unknown(owner) if name in _READING_METHODS else unknown_among(owner)
            if unknown := is_opaque or first_unknown(arguments if name != "get" else arguments[:1]):
                spoil_items(owner, unknown)
                return unknown
            result = _attempt(lambda: getattr(owner, name)(*arguments))
            return list(result) if name in ("keys", "values", "items") and isinstance(owner, dict) else result

        if isinstance(owner, dict) and name == "update":
            more = _attempt(_container, "dict", *arguments, **keywords)
            merge(owner, more, doubt)
            return None
        unknown = doubt
        if name in ("extend", "update"):
            arguments = [_chained(*arguments)]
        elif name == "setdefault" or name in _REMOVING_METHODS:
            unknown = doubt or unknown_among(owner) or first_unknown([arguments[:1], keywords])
        elif name not in ("append", "add"):
            unknown = Unknown()
        if isinstance(owner, set) and name == "pop":
            unknown = Unknown()
        result = unknown or _attempt(lambda: getattr(owner, name)(*arguments, **keywords))
        if isinstance(result, Unknown):
            spoil(owner, result)
            if name in ("pop", "setdefault"):
                spoil_items(owner, result)
        return result

    def variable(self, name: str, default: Any = None) -> Any:
        """An environment variable. A project's own switches are unset, as they are in an ordinary build."""
        return Unknown(MACHINE) if self.has_changed_variables or _SYSTEM_VARIABLE.fullmatch(name) else default

    def _in_sdist(self, path: str) -> str:
        """Raises ValueError for a path outside it, of which nothing is known."""
        absolute = _absolute(path)
        if not f"{absolute}/".startswith(f"{ROOT}/"):
            raise ValueError(path)
        return absolute[len(ROOT) + 1 :]

    def _is_file(self, path: str) -> bool:
        return self._sdist.is_file(self._in_sdist(path))

    def _is_folder(self, path: str) -> bool:
        return self._sdist.is_folder(self._in_sdist(path))

    def _open(self, file: str, mode: str = "r", *_: Any, **__: Any) -> OpenFile:
        path = self._in_sdist(file)
        if not self._sdist.is_file(path):
            raise FileNotFoundError(path)
        return OpenFile(self._sdist.read(path) if "b" in mode else self._sdist.read_text(path))

    def _change_folder(self, path: str) -> None:
        if _absolute(path) != ROOT:
            raise DeclinedError("its setup.py changes to another folder")

    def _list_folder(self, path: str = ".") -> list[str]:
        if not self._is_folder(path):
            raise FileNotFoundError(path)
        return self._sdist.names_in(self._in_sdist(path))

    def _walk(self, top: str) -> list[tuple[str, tuple[str, ...], list[str]]]:
        """The subfolders come as a tuple, so that a script which prunes them is declined and not misread."""
        steps = []
        ahead = [str(top)] if self._is_folder(top) else []
        while ahead:
            folder = ahead.pop()
            names = self._list_folder(folder)
            files = [name for name in names if self._is_file(posixpath.join(folder, name))]
            subfolders = sorted(set(names) - set(files))
            steps.append((folder, tuple(subfolders), files))
            ahead += [posixpath.join(folder, name) for name in subfolders]
        return steps

    def _glob(self, pattern: str, *, recursive: bool = False, include_hidden: bool = False) -> list[str]:
        paths = self._sdist.glob(self._in_sdist(pattern), recursive=recursive, hidden=include_hidden)
        if pattern.endswith("/"):
            paths = [f"{path}/" for path in paths if self._sdist.is_folder(path)]
        prefix = f"{ROOT}/" if pattern.startswith("/") else "./" if pattern.startswith("./") else ""
        return [prefix + path for path in paths]

    def _find_packages(self, namespaces: bool, where: str = ".", exclude: Any = (), include: Any = ("*",)) -> list[str]:
        folder = self._in_sdist(where)
        return discovery.find_packages(self._sdist, folder, items_of(exclude), items_of(include), namespaces=namespaces)


def merge(table: dict[Any, Any], more: Any, doubt: Unknown | None) -> None:
    """`table.update(more)`"""
    if not isinstance(more, dict):
        spoil(table, as_unknown(more) or Unknown())
        return
    for key, value in more.items():
        table[key] = doubt or value


def _attempt(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    try:
        return function(*arguments, **keywords)
    except FileNotFoundError as error:
        return Unknown(f"{error}, which it lacks")
    except FAILURES:
        return Unknown()


def _container(kind: str, source: Any = (), /, **keywords: Any) -> Any:
    if kind != "dict":
        return {"list": list, "tuple": tuple, "set": set}[kind](items_of(source))
    if isinstance(source, dict):
        return {**source, **keywords}
    return unknown_among(source) or dict(items_of(source), **keywords)


def _chained(*lists: Any) -> list[Any]:
    items = []
    for each in lists:
        items += items_of(each)
    return items


def _absolute(path: str) -> str:
    return posixpath.normpath(posixpath.join(ROOT, path))


def _text_of(value: Any) -> str:
    if not isinstance(value, str | int):
        raise TypeError(value)
    return str(value)


def _requirement_lines(source: Any) -> list[str]:
    lines = source.splitlines() if isinstance(source, str) else items_of(source)
    stripped = [line.partition(" #")[0].strip() for line in lines]
    return [line for line in stripped if line and not line.startswith("#")]


def _require_reading(mode: Any) -> None:
    if not isinstance(mode, str) or set(mode) & set("wax+"):
        raise DeclinedError("its setup.py writes a file")


def _require_harmless_method(name: str, arguments: list[Any]) -> None:
    is_harmless = name in _PATH_METHODS or name in _READING_METHODS or _TEXT_METHODS.fullmatch(name)
    moves_a_file = name == "replace" and len(arguments) == 1
    if moves_a_file or not (is_harmless or _HARMLESS_METHODS.fullmatch(name)):
        raise DeclinedError(f"its setup.py calls a method {name}")
