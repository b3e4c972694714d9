"""What the check of imports knows of particular modules, from manifests/imports.toml."""

from __future__ import annotations

from dataclasses import dataclass
from fnmatch import fnmatchcase

from bundler.catalog.data import load


@dataclass(frozen=True)
class _Module:
    files: tuple[str, ...]
    names: tuple[str, ...]


@dataclass(frozen=True)
class _Imports:
    often_forgotten: tuple[str, ...]
    module: dict[str, _Module]


def is_often_forgotten(module: str) -> bool:
    return module in load(_Imports, "imports.toml").often_forgotten


def is_described(module: str) -> bool:
    return module in load(_Imports, "imports.toml").module


def files_declaring(module: str, name: str) -> tuple[str, ...]:
    """Members of the module's wheel, one of which is sure to mention the name if the module has it. Mostly none."""
    described = load(_Imports, "imports.toml").module.get(module)
    is_judged = described and any(fnmatchcase(name, pattern) for pattern in described.names)
    return described.files if described and is_judged else ()
