"""A target in conda's terms."""

from __future__ import annotations

import re
from collections.abc import Iterable

from bundler.system import text
from bundler.target.model import Target

SUBDIRS = {
    "linux-x86_64": "linux-64",
    "linux-aarch64": "linux-aarch64",
    "windows-x86_64": "win-64",
    "macos-arm64": "osx-arm64",
    "macos-x86_64": "osx-64",
}
GLIBC, MACOS = "__glibc", "__osx"
# A target does not state these, so they are the oldest that torch runs on: RHEL 7's kernel, and Windows 10.
_KERNEL, _WINDOWS = "3.10", "10"


def virtual_packages(target: Target) -> dict[str, tuple[str, str]]:
    """The version and build of each fact that packages may ask of a machine.

    There is no __cuda, so that no second CUDA is chosen to travel beside the wheels' own.
    """
    versions_by_system: dict[str, dict[str, str | None]] = {
        "linux": {"__unix": "0", "__linux": _KERNEL, GLIBC: target.glibc},
        "macos": {"__unix": "0", MACOS: target.macos},
        "windows": {"__win": _WINDOWS},
    }
    versions = versions_by_system[target.os]
    facts = {name: (version, "0") for name, version in versions.items() if version}
    return {**facts, "__archspec": ("1", target.cpu)}


def floor_of(virtual_package: str, requirements: Iterable[str]) -> str | None:
    """The oldest glibc or macOS that meets all these requirements, if any of them asks for one."""
    matches = (re.match(rf"{virtual_package} +>=([0-9]+(?:\.[0-9]+)*)", line) for line in requirements)
    return max((match[1] for match in matches if match), key=text.numbers, default=None)
