"""Writes manifests/stdlib.toml: what the standard library has in each Python from 3.8 on.

    pip install stdlibs
    python -m maintain.stdlib PYTHON ...    one interpreter of each series, from 3.8 to the newest

The top-level modules come from the `stdlibs` package, which lists those of every platform. The names come from the
interpreters.
"""

from __future__ import annotations

import importlib
import json
import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from bundler.catalog import data
from bundler.system import process

# Their names depend on the series alone, and not on the platform or on how Python was built.
_WATCHED = """
    abc ast asyncio collections collections.abc contextlib copy dataclasses datetime enum fractions functools importlib
    importlib.metadata importlib.resources inspect itertools math operator pkgutil types typing warnings
"""
# What a module merely imports for itself is left out, since that changes between patch releases.
_LIST_NAMES = """
import collections.abc, importlib, json, pkgutil, sys
names = [["collections", [name for name in collections.abc.__all__ if hasattr(collections, name)]]]
for name in sys.argv[1:]:
    module = importlib.import_module(name)
    homes = {key: getattr(value, "__module__", None) for key, value in vars(module).items()}
    own = [key for key, home in homes.items() if home == name]
    submodules = [found.name for found in pkgutil.iter_modules(getattr(module, "__path__", []))]
    names.append([name, own + list(getattr(module, "__all__", [])) + submodules])
print(json.dumps([sys.version_info[1], names]))
"""
_HAS_NAMES = """
import importlib, json, sys
def has(module, _, name):
    return hasattr(importlib.import_module(module), name)
print(json.dumps([name for name in json.load(sys.stdin) if has(*name.rpartition("."))]))
"""
_UNIX_ONLY = ["fcntl", "grp", "posix", "pty", "pwd", "resource", "syslog", "termios", "tty"]
_WINDOWS_ONLY = ["_winapi", "msvcrt", "nt", "winreg", "winsound"]
_ALSO_MODULES = {"test"}  # which stdlibs leaves out


def _ask(python: str, script: str, arguments: Sequence[str] = (), question: object = None) -> str:
    answer = process.run([python, "-I", "-W", "ignore", "-c", script, *arguments], stdin=json.dumps(question).encode())
    if not answer.ok:
        raise SystemExit(answer.output)
    return answer.stdout.decode()


def _names_by_minor(pythons: Sequence[str]) -> dict[int, set[str]]:
    names: dict[int, set[str]] = {}
    for python in pythons:
        minor, modules = json.loads(_ask(python, _LIST_NAMES, _WATCHED.split()))
        names[minor] = set()
        for module, members in modules:
            names[minor].update(f"{module}.{member}" for member in members if not member.startswith("_"))
    # A deprecated name is often served by __getattr__, and so is in no listing.
    every_name = sorted(set().union(*names.values()))
    for python, found in zip(pythons, names.values(), strict=True):
        found.update(json.loads(_ask(python, _HAS_NAMES, question=every_name)))
    return names


def by_specifier(by_minor: Mapping[int, set[str]]) -> dict[str, list[str]]:
    """Groups names by the first and last Python that has them. The specifier of those that all have is empty."""
    groups = defaultdict(list)
    for name in sorted(set().union(*by_minor.values())):
        having = [minor for minor, names in by_minor.items() if name in names]
        floor = f">=3.{min(having)}" if min(having) > min(by_minor) else ""
        ceiling = f"<3.{max(having) + 1}" if max(having) < max(by_minor) else ""
        groups[",".join(filter(None, [floor, ceiling]))].append(name)
    return groups


def _table(title: str, lists: Mapping[str, list[str]]) -> Iterator[str]:
    yield f"\n[{title}]"
    for key, names in sorted(lists.items()):
        lines = textwrap.wrap(json.dumps(names)[1:-1], 120, initial_indent="    ", subsequent_indent="    ")
        yield "\n".join([f'"{key}" = [', *lines, "]"])


def main() -> None:
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    names = _names_by_minor(sys.argv[1:])
    if sorted(names) != list(range(8, max(names) + 1)):
        raise SystemExit("give one interpreter of each series from 3.8 on")
    modules = {minor: {*importlib.import_module(f"stdlibs.py3{minor}").module_names, *_ALSO_MODULES} for minor in names}
    changing_names = {pythons: group for pythons, group in by_specifier(names).items() if pythons}
    lines = [
        "# Written by `python -m maintain.stdlib`. Each key under modules and names says which Pythons have them.",
        "# A name that is not listed is taken to be in every Python.\n",
        f'newest = "3.{max(names)}"',
        *_table("modules", by_specifier(modules)),
        *_table("names", changing_names),
        *_table("absent_on", {"linux": _WINDOWS_ONLY, "macos": _WINDOWS_ONLY, "windows": _UNIX_ONLY}),
    ]
    (data.FOLDER / "stdlib.toml").write_text("\n".join(lines) + "\n", "utf-8")


if __name__ == "__main__":
    main()
