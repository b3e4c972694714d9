"""Which project provides a well-known module."""

from __future__ import annotations

from dataclasses import dataclass

from bundler.catalog.data import load


@dataclass(frozen=True)
class _Modules:
    provided_by: dict[str, str]


def requirement_providing(module: str) -> str | None:
    return load(_Modules, "modules.toml").provided_by.get(module)
