"""A request as a TOML file that a team can commit. Its keys are the flags of `bundle fetch`."""

from __future__ import annotations

import dataclasses
import difflib
import re
from datetime import date
from pathlib import Path
from typing import Any

import tomli

from bundler.catalog import machines
from bundler.errors import UsageError
from bundler.net import urls
from bundler.request.model import Request
from bundler.system import text

_FIELDS = {field.name: str(field.type) for field in dataclasses.fields(Request)}
_LOCATIONS = ("add", "find_links", "target", "git", "index_url", "extra_index_url", "torch_index_url")
_KEYS = "the keys are the long flags of `bundle fetch`; but -o, --dry-run and those of a pack go on the command line"
_ALIASES = {"requirement": "requirement_files", "constraint": "constraint_files"}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        # Kept as written, or python = 3.10 would come out as 3.1.
        return tomli.loads(text.read_text(path), parse_float=str)
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise UsageError(
            f"{path} is not valid TOML",
            str(error),
            hint="mend that line. The usual causes are curly quotes, a pasted code fence or no-break space, and a "
            "Windows path that is not in single quotes",
        ) from None


def _value(name: str, value: object, folder: Path) -> object:
    kind = _FIELDS[name]
    if kind == "bool":
        if not isinstance(value, bool):
            raise ValueError("should be true or false")
        return value
    if not isinstance(value, str | int | date) or isinstance(value, bool):
        raise ValueError("should be text, or a list of texts" if kind.startswith("Sequence") else "should be one value")
    words = str(value).strip()
    if kind in ("int", "float"):
        if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", words):
            raise ValueError("should be a number")
        return float(words) if kind == "float" else int(float(words))
    if "Path" in kind:
        return urls.local_path(words, folder)
    is_path = name in _LOCATIONS and not re.match(r"\w+://|\w+@", words) and words.lower() not in machines.presets()
    is_path |= name == "requirements" and bool(re.fullmatch(r"\..*|[^@:]+\.whl", words))
    return str(urls.local_path(words, folder).absolute()) if is_path else words


def read_spec(path: Path) -> Request:
    """Paths in the file are taken from its own folder."""
    values: dict[str, Any] = {}
    for key, value in read_toml(path).items():
        name = key.strip().lower().replace("-", "_")
        name = _ALIASES.get(name, name)
        name = name[:-1] if name not in _FIELDS and name[:-1] in _FIELDS and name.endswith("s") else name
        if name not in _FIELDS:
            near = [word.replace("_", "-") for word in difflib.get_close_matches(name, _FIELDS, 1)]
            hint = f"did you mean {near[0]}?" if near else _KEYS
            raise UsageError(f"{path} has the unknown key {key}", hint=hint)
        try:
            if _FIELDS[name].startswith("Sequence"):
                items = value if isinstance(value, list) else [value]
                values[name] = tuple(_value(name, item, path.parent) for item in items)
            else:
                values[name] = _value(name, value, path.parent)
        except ValueError as error:
            raise UsageError(f"{path}: {key} {error}", hint="see the example in docs/fetch.md") from None
    return Request(**values)
