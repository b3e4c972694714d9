"""Reads manifests/programs.toml: what carries each program that jobs run, and what the compilers are made of."""

from __future__ import annotations

import re
from dataclasses import dataclass

from bundler.catalog.data import load


@dataclass(frozen=True)
class Compiler:
    commands: tuple[str, ...]
    oldest_gcc: int
    newest_gcc: int
    packages: tuple[str, ...]
    c_needed_by: tuple[str, ...]
    cpp_needed_by: tuple[str, ...]


@dataclass(frozen=True)
class Nvcc:
    oldest_cuda: str
    packages: tuple[str, ...]
    newest_gcc: dict[str, int]
    headers: dict[str, str]


@dataclass(frozen=True)
class Programs:
    signs: dict[str, tuple[str, ...]]
    carried_by: dict[str, str]  # the conda-forge package of each program
    compiler: Compiler
    nvcc: Nvcc


def programs() -> Programs:
    return load(Programs, "programs.toml")


def name_with_sign_in(message: str, signs: dict[str, tuple[str, ...]]) -> str | None:
    """The first name in a table of signs that has a pattern which *message* matches."""
    for name, patterns in signs.items():
        if any(re.search(pattern, message) for pattern in patterns):
            return name
    return None
