"""TOML and JSON files, read so that a value of the wrong type is reported with its key."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import tomli
from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from bundler.errors import UsageError
from bundler.system import text

T = TypeVar("T")

_TOML_HINT = (
    "mend that line. The usual causes are curly quotes, a pasted code fence or no-break space, an unfinished merge, "
    "and a Windows path that is not in single quotes"
)
_JSON_CAUSES = "The usual causes are an unfinished merge, a comment, a trailing comma and a pasted code fence"


@dataclass(frozen=True, eq=False)
class Table:
    """A table with typed getters. An absent key reads as empty, and a single value as a list of one."""

    data: dict[str, Any]
    path: Path
    _prefix: str = ""

    def __contains__(self, key: str) -> bool:
        return key in self.data

    def __iter__(self) -> Iterator[str]:
        return iter(self.data)

    def __len__(self) -> int:
        return len(self.data)

    def origin(self, key: str) -> str:
        return f"{self.path} ({self._prefix}{key})"

    def error(self, key: str, fault: str) -> UsageError:
        return UsageError(f"{self.path}: {self._prefix}{key} {fault}", hint="mend it, or have its tool write it again")

    def text(self, key: str) -> str:
        return self._checked(key, self._value(key, ""), str, "text").strip()

    def required_text(self, key: str) -> str:
        if not self.text(key):
            raise self.error(key, "is missing")
        return self.text(key)

    def texts(self, key: str) -> list[str]:
        return [self._checked(key, item, str, "a list of texts").strip() for item in self.items(key)]

    def flag(self, key: str) -> bool:
        return self._checked(key, self._value(key, False), bool, "true or false")

    def table(self, *keys: str) -> Table:
        table = self
        for key in keys:
            table = table._inner(key, table._value(key, {}))
        return table

    def tables(self, key: str) -> list[Table]:
        return [self._inner(f"{key}[{number}]", item) for number, item in enumerate(self.items(key))]

    def keys_for(self, name: str) -> list[str]:
        """The keys that normalise to *name*, as the name of a package, an extra or a group does."""
        return [key for key in self if canonicalize_name(key) == name]

    def rows(self, key: str) -> list[list[Table]]:
        """A list of lists of tables."""
        names = {f"{key}[{number}]": row for number, row in enumerate(self.items(key))}
        return [Table(names, self.path, self._prefix).tables(name) for name in names]

    def items(self, key: str) -> list[Any]:
        value = self._value(key, [])
        return value if isinstance(value, list) else [value]

    def marker(self, key: str) -> Marker | None:
        return self.parsed_marker(key, self.text(key))

    def parsed_marker(self, key: str, words: str) -> Marker | None:
        try:
            return Marker(words) if words else None
        except (ValueError, RecursionError) as error:
            raise self.error(key, f"is not a valid marker: {words}") from error

    def specifier(self, key: str, prefix: str = "") -> SpecifierSet:
        try:
            return SpecifierSet(prefix + self.text(key))
        except ValueError as error:
            raise self.error(key, f"is not a valid version: {self.text(key)}") from error

    def _value(self, key: str, default: object) -> object:
        value = self.data.get(key)
        return default if value is None else value

    def _inner(self, key: str, value: object) -> Table:
        return Table(self._checked(key, value, dict, "a table"), self.path, f"{self._prefix}{key}.")

    def _checked(self, key: str, value: object, kind: type[T], description: str) -> T:
        if not isinstance(value, kind):
            raise self.error(key, f"should be {description}")
        return value


def parse_toml(content: str, path: Path) -> Table:
    try:
        # Numbers are kept as written, or python = 3.10 would come out as 3.1.
        return Table(tomli.loads(content, parse_float=str), path)
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML", str(error), hint=_TOML_HINT) from error


def plain_text(path: Path) -> str:
    """A file's text, with \\n line ends and without the colour codes that a tool's saved output has."""
    return re.sub(r"\x1b\[[0-9;]*m", "", re.sub(r"\r\n?", "\n", text.read_text(path)))


def load_toml(path: Path) -> Table:
    return parse_toml(plain_text(path), path)


def parse_json(content: str, path: Path) -> Table:
    hint = "have its tool write it again"
    try:
        data = json.loads(content, parse_float=str)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON", str(error), hint=f"{hint}. {_JSON_CAUSES}") from error
    if not isinstance(data, dict):
        raise UsageError(f"{path} should hold one JSON object", hint=hint)
    return Table(data, path)
