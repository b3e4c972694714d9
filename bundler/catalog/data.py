"""Finds and reads the files in manifests/."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import TypeVar, cast

import tomli
from packaging.specifiers import SpecifierSet

from bundler.system import records

T = TypeVar("T")

_PACKAGE = Path(__file__).resolve().parents[1]
# Inside the package once installed, and beside it in a checkout.
FOLDER = _PACKAGE / "manifests" if (_PACKAGE / "manifests").is_dir() else _PACKAGE.parent / "manifests"


@cache
def _load(record: type, name: str) -> object:
    return records.load(record, tomli.loads((FOLDER / name).read_text("utf-8")), strict=True)


def load(record: type[T], name: str) -> T:
    return cast(T, _load(cast(type, record), name))


@cache
def within(version: str, specifier: str) -> bool:
    return SpecifierSet(specifier).contains(version, prereleases=True)
