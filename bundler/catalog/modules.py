"""Which project provides a well-known module, from manifests/modules.toml."""

from __future__ import annotations

from dataclasses import dataclass

from packaging.utils import canonicalize_name

from bundler.catalog.data import load

# How a project's name commonly differs from that of its module.
SPELLINGS = ("{}", "py{}", "python-{}", "{}-python")


@dataclass(frozen=True)
class _MostUsed:
    namesakes: tuple[str, ...]  # modules whose project has the same name
    provided_by: dict[str, str]


@dataclass(frozen=True)
class _Modules:
    provided_by: dict[str, str]
    most_used: _MostUsed


def requirement_providing(module: str) -> str | None:
    modules = load(_Modules, "modules.toml")
    if module in modules.provided_by:
        return modules.provided_by[module]
    if module in modules.most_used.namesakes:
        return canonicalize_name(module)
    return modules.most_used.provided_by.get(module)
