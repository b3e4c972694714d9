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
    """For a module at any depth. Where several projects share a top-level name, the second name tells them apart."""
    modules = load(_Modules, "modules.toml")
    names = module.split(".")
    top = names[0]
    if by_hand := modules.provided_by.get(".".join(names[:2])) or modules.provided_by.get(top):
        return by_hand
    if top in modules.most_used.namesakes:
        return canonicalize_name(top)
    return modules.most_used.provided_by.get(top)
