"""What the name of a torch wheel says."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from bundler.system import text
from bundler.target import tags

_PLATFORM_TAGS = {
    "linux-x86_64": r"(many)?linux.*_x86_64",
    "linux-aarch64": r"(many)?linux.*_aarch64",
    "windows-x86_64": r"win_amd64",
    "macos-arm64": r"macosx_.*_arm64",
    "macos-x86_64": r"macosx_.*_x86_64",
}
PLATFORMS = tuple(_PLATFORM_TAGS)  # in the order in which torch.toml lists them


@dataclass(frozen=True)
class Wheel:
    filename: str
    release: str
    label: str | None
    platform: str
    python: str
    floor: str | None  # of glibc or macOS


def version_in(filename: str) -> Version | None:
    """``None`` unless it is a wheel of a final release."""
    try:
        version = parse_wheel_filename(filename)[1]
    except InvalidWheelFilename:
        return None
    return None if version.is_prerelease else version


def read_wheel(filename: str) -> Wheel | None:
    """``None`` unless it is a final release, for one CPython, on a platform that a target can have."""
    version = version_in(filename)
    if not version:
        return None
    interpreter, abi, platform_tag = tags.wheel_tags(filename)[0].split("-")
    platform = next((name for name, pattern in _PLATFORM_TAGS.items() if re.fullmatch(pattern, platform_tag)), None)
    if not (platform and interpreter.startswith("cp3")):
        return None
    python = f"3.{interpreter.removeprefix('cp3')}{'t' if abi.endswith('t') else ''}"
    return Wheel(filename, version.public, version.local, platform, python, tags.system_floor([filename]))


def in_order(pythons: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(pythons), key=lambda python: (text.numbers(python), python)))
