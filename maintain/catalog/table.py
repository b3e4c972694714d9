"""Reads and writes torch.toml, in a layout that makes for short differences."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator, Mapping, Sequence

import tomli

from bundler.catalog.torch import Releases, Series
from bundler.system import records

_SERIES = "[[series]]"
_KEYS = (
    "releases",
    "pythons",
    "more_pythons",
    "pypi",
    "pypi_lacks",
    "glibc",
    "newer_glibc",
    "glibc_below",
    "macos",
    "complete",
    "backends",
    "odd_builds",
)


def read_table(content: str) -> tuple[Series, ...]:
    return records.load(Releases, tomli.loads(content), strict=True).series


def rewritten(content: str, catalog: Sequence[Series]) -> str:
    """*content* with these series. The comment above the first one stays."""
    comment = content.partition(f"\n{_SERIES}\n")[0]
    return "\n".join([comment, *("".join(f"{line}\n" for line in _lines(series)) for series in catalog)])


def _lines(series: Series) -> Iterator[str]:
    values = dataclasses.asdict(series)
    defaults = {field.name: field.default for field in dataclasses.fields(series)}
    yield _SERIES
    for key in _KEYS:
        value = values[key]
        if value == defaults[key]:
            continue
        if isinstance(value, dict):
            yield from (f"{key}.{platform} = {json.dumps(entry)}" for platform, entry in value.items())
        elif key in ("releases", "odd_builds"):
            yield f"{key} = ["
            yield from (f"    {_inline(row)}," for row in value)
            yield "]"
        else:
            yield f"{key} = {json.dumps(value)}"


def _inline(row: Mapping[str, object]) -> str:
    pairs = ", ".join(f"{key} = {json.dumps(value)}" for key, value in row.items())
    return f"{{ {pairs} }}"
