"""Target presets such as rhel8, and the architecture of a GPU given its name."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from bundler.catalog.data import load
from bundler.errors import UsageError


@dataclass(frozen=True)
class _Displays:
    unusable: tuple[str, ...]
    small: tuple[str, ...]


@dataclass(frozen=True)
class _Machines:
    presets: dict[str, dict[str, str]]
    gpus: dict[str, tuple[str, ...]]
    displays: _Displays


def _machines() -> _Machines:
    return load(_Machines, "targets.toml")


def presets() -> dict[str, dict[str, str]]:
    return _machines().presets


def _hyphenated(name: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", name.lower()))


def _is_one_of(name: str, patterns: Sequence[str]) -> bool:
    return bool(re.search(rf"(^|-)({'|'.join(patterns)})(ti)?(-|$)", _hyphenated(name)))


def for_computing(names: Sequence[str]) -> list[str]:
    """These GPUs, without those that only drive a screen. A small card counts if there is no other."""
    displays = _machines().displays
    usable = [name for name in names if not _is_one_of(name, displays.unusable)]
    return [name for name in usable if not _is_one_of(name, displays.small)] or usable


def gpu_architecture(name: str) -> str:
    """``sm_80`` of ``A100``, ``NVIDIA A100-SXM4-80GB``, ``8.0`` or ``sm80``."""
    words = _hyphenated(name)
    if match := re.fullmatch(r"(?:sm|compute)?-?([0-9]{1,2})-?([0-9])[af]?", words):
        return f"sm_{match[1]}{match[2]}"
    if match := re.fullmatch(r"(gfx[0-9a-f]{3,4})(-sramecc|-xnack)*", words):
        return match[1]
    for architecture, patterns in _machines().gpus.items():
        if _is_one_of(name, patterns):
            return architecture
    hint = (
        "give its architecture, like sm_80 or gfx90a: `nvidia-smi --query-gpu=compute_cap --format=csv` or "
        "`rocminfo` prints it"
    )
    if "jetson" in words:
        hint = "name its model: Thor, Orin, Xavier, TX2 or Jetson-Nano"
    raise UsageError(f"the GPU {name!r} is not known", hint=hint)
