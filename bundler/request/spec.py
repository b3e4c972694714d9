"""Reads a spec: a request written as a TOML file, whose keys are the flags of `bundle fetch`."""

from __future__ import annotations

import difflib
import re
from datetime import date
from pathlib import Path
from typing import Any

from bundler.catalog import machines
from bundler.errors import UsageError
from bundler.net import urls
from bundler.request.model import Request
from bundler.request.option import Option, options_of
from bundler.request.readers.table import load_toml

_KEYS = "the keys are the long flags of `bundle fetch`; but -o, --dry-run and those of a pack go on the command line"


def read_spec(path: Path) -> Request:
    """Paths in the file are taken from its own folder."""
    values: dict[str, Any] = {}
    for key, value in load_toml(path).data.items():
        option = _option_named(key, path)
        try:
            if option.repeats:
                items = value if isinstance(value, list) else [value]
                values.setdefault(option.name, []).extend(_converted(option, item, path.parent) for item in items)
            else:
                values[option.name] = _converted(option, value, path.parent)
        except ValueError as error:
            raise UsageError(f"{path}: {key} {error}", hint="see the example in docs/fetch.md") from error
    try:
        return Request(**values)
    except UsageError as error:
        raise UsageError(error.what, f"it is from {path}", hint=error.hint) from error


def _option_named(key: str, path: Path) -> Option:
    """A key is an option's flag or its field's name, perhaps in the plural."""
    options = {}
    for option in options_of(Request).values():
        options[option.key] = options[option.name.replace("_", "-")] = option
    spelled = key.strip().lower().replace("_", "-")
    for name in (spelled, spelled.removesuffix("s")):
        if name in options:
            return options[name]
    if spelled in ("project", "tool", "build-system", "lock-version"):
        raise UsageError(f"{path} is not a spec", hint="give a project or a lock to -r")
    nearest = difflib.get_close_matches(spelled, options, 1)
    hint = f"did you mean {options[nearest[0]].key}?" if nearest else _KEYS
    raise UsageError(f"{path} has the unknown key {key}", hint=hint)


def _converted(option: Option, value: object, folder: Path) -> object:
    if option.type is bool:
        if not isinstance(value, bool):
            raise ValueError("should be true or false")
        return value
    if not isinstance(value, str | int | date) or isinstance(value, bool):
        raise ValueError("should be text, or a list of texts" if option.repeats else "should be one value")

    words = str(value).strip()
    if option.type is Path:
        return urls.local_path(words, folder)
    return str(urls.local_path(words, folder).absolute()) if _is_path(option, words) else words


def _is_path(option: Option, words: str) -> bool:
    if option.name == "requirements":
        return bool(re.fullmatch(r"\..*|[^@:]+\.whl", words))
    is_url = re.match(r"\w+://|\w+@", words)
    return option.is_location and not is_url and words.lower() not in machines.presets()
