"""The file of `bundle probe --venv`: the machine, and under the key "installed", what one environment holds.

Somebody must read and approve it on its way out. So it holds no URL, path, user or host name, leaves out every field
that has its default value, and gives each package one line.
"""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass, field
from typing import Any, Dict, Mapping, Tuple

from bundler.format.manifest import Environment, File
from bundler.format.recorded_request import RecordedRequest

KEY = "installed"
FORMAT = 1
# The `hash_origin` of a package that another tool installed. Its wheel is unknown, so the hash is that of its RECORD.
BY_ANOTHER_TOOL = "installed"
NO_CONTENT = "0" * 64  # stands for the hash of a damaged package's file, so that no file of a plan is taken for it
_PARTS_ON_LINES = ("environment", "packages", "files", "request", "lines", "system")


@dataclass(frozen=True)
class Installed:
    """An environment, in the terms of a manifest."""

    format: int
    environment: Environment
    files: Tuple[File, ...] = ()  # those that its packages came from
    request: RecordedRequest = field(default_factory=RecordedRequest)
    # Packages go by their keys.
    damaged: Tuple[str, ...] = ()  # a bundle installed them, and some or all of their files have changed or gone
    from_urls: Tuple[str, ...] = ()  # another tool installed them from a URL or a folder
    torch_build: Dict[str, str] = field(default_factory=dict)  # from torch/version.py, if another tool installed torch
    has_own_index: bool = False  # whether its request named an index or a page of links


def to_json(machine: Mapping[str, Any], installed: Installed) -> dict[str, Any]:
    return {**machine, KEY: _without_defaults(installed)}


def _without_defaults(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_without_defaults(item) for item in value]
    if not dataclasses.is_dataclass(value):
        return value
    table = {}
    for each in dataclasses.fields(value):
        default = each.default if each.default_factory is dataclasses.MISSING else each.default_factory()
        if getattr(value, each.name) != default:
            table[each.name] = _without_defaults(getattr(value, each.name))
    return table


def to_text(document: Any, indent: str = "") -> str:
    """JSON in which each package, file and requirement has one line."""
    inner = f"{indent}  "
    if isinstance(document, list):
        return "[\n" + ",\n".join(inner + json.dumps(item) for item in document) + f"\n{indent}]"
    lines = []
    for name, value in document.items():
        is_spread = value and name in (KEY, *_PARTS_ON_LINES)
        lines.append(f"{inner}{json.dumps(name)}: {to_text(value, inner) if is_spread else json.dumps(value)}")
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
