"""A request as a TOML file that a team can commit. Its keys are the flags of `bundle fetch`."""

from __future__ import annotations

import dataclasses
import difflib
import re
from datetime import date
from pathlib import Path
from typing import Any

from bundler.catalog import machines
from bundler.errors import UsageError
from bundler.net import urls
from bundler.request.model import Request
from bundler.request.readers.table import load_toml

_FIELD_TYPES = {field.name: str(field.type) for field in dataclasses.fields(Request)}
# Each of these holds a URL or a path, and is declared as text.
_LOCATIONS = ("add", "checkpoint", "find_links", "target", "git", "index_url", "extra_index_url", "torch_index_url")
_ALIASES = {
    "requirement": "requirement_files",
    "constraint": "constraint_files",
    "override": "override_files",
    "with": "with_",
}
_KEYS = "the keys are the long flags of `bundle fetch`; but -o, --dry-run and those of a pack go on the command line"


def read_toml(path: Path) -> dict[str, Any]:
    return load_toml(path).data


def read_spec(path: Path) -> Request:
    """Paths in the file are taken from its own folder."""
    values: dict[str, Any] = {}
    for key, value in read_toml(path).items():
        name = _field_named(key, path)
        try:
            if _FIELD_TYPES[name].startswith("Sequence"):
                items = value if isinstance(value, list) else [value]
                values[name] = (*values.get(name, ()), *(_converted(name, item, path.parent) for item in items))
            else:
                values[name] = _converted(name, value, path.parent)
        except ValueError as error:
            raise UsageError(f"{path}: {key} {error}", hint="see the example in docs/fetch.md") from error
    return Request(**values)


def _field_named(key: str, path: Path) -> str:
    spelled = key.strip().lower().replace("-", "_")
    for name in (spelled, spelled.removesuffix("s")):
        field = _ALIASES.get(name, name)
        if field in _FIELD_TYPES:
            return field
    if spelled in ("project", "tool", "build_system", "lock_version"):
        raise UsageError(f"{path} is not a spec", hint="give a project or a lock to -r")
    nearest = difflib.get_close_matches(spelled, [*_ALIASES, *_FIELD_TYPES], 1)
    hint = f"did you mean {nearest[0].strip('_').replace('_', '-')}?" if nearest else _KEYS
    raise UsageError(f"{path} has the unknown key {key}", hint=hint)


def _converted(name: str, value: object, folder: Path) -> object:
    field_type = _FIELD_TYPES[name]
    if field_type == "bool":
        if not isinstance(value, bool):
            raise ValueError("should be true or false")
        return value
    if not isinstance(value, str | int | date) or isinstance(value, bool):
        is_list = field_type.startswith("Sequence")
        raise ValueError("should be text, or a list of texts" if is_list else "should be one value")

    words = str(value).strip()
    if field_type in ("int", "float"):
        if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", words):
            raise ValueError("should be a number")
        return float(words) if field_type == "float" else int(float(words))
    if "Path" in field_type:
        return urls.local_path(words, folder)
    return str(urls.local_path(words, folder).absolute()) if _is_path(name, words) else words


def _is_path(name: str, words: str) -> bool:
    if name == "requirements":
        return bool(re.fullmatch(r"\..*|[^@:]+\.whl", words))
    is_url = re.match(r"\w+://|\w+@", words)
    return name in _LOCATIONS and not is_url and words.lower() not in machines.presets()
