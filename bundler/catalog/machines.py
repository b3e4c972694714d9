"""Names for machines and GPUs."""

from __future__ import annotations

import re
from dataclasses import dataclass

from bundler.catalog.data import load
from bundler.errors import UsageError


@dataclass(frozen=True)
class _Machines:
    presets: dict[str, dict[str, str]]
    gpus: dict[str, tuple[str, ...]]


def presets() -> dict[str, dict[str, str]]:
    return load(_Machines, "targets.toml").presets


def gpu_architecture(name: str) -> str:
    """``sm_80`` of ``A100``, ``NVIDIA A100-SXM4-80GB``, ``8.0`` or ``sm80``."""
    words = "-".join(re.findall(r"[a-z0-9]+", name.lower()))
    if match := re.fullmatch(r"(?:sm|compute)?-?([0-9]{1,2})-?([0-9])[af]?", words):
        return f"sm_{match[1]}{match[2]}"
    if re.fullmatch(r"gfx[0-9a-f]{3,4}", words):
        return words
    for architecture, patterns in load(_Machines, "targets.toml").gpus.items():
        if re.search(rf"(^|-)({'|'.join(patterns)})(ti)?(-|$)", words):
            return architecture
    raise UsageError(
        f"the GPU {name!r} is not known",
        hint="give its architecture, like sm_80 or gfx90a: `nvidia-smi --query-gpu=compute_cap --format=csv` or "
        "`rocminfo` prints it",
    )
