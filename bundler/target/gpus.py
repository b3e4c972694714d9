"""What an architecture's name, such as sm_80, gfx90a or xpu, says about a GPU."""

from __future__ import annotations

import re
from typing import Iterable, Sequence

from bundler.target.probe import INTEGRATED_GPUS

# In order of preference, for a machine that has cards of several.
VENDORS = {"nvidia": "an NVIDIA", "amd": "an AMD", "intel": "an Intel"}
JETSONS = {
    "sm_53": "Jetson Nano or TX1",
    "sm_62": "Jetson TX2",
    "sm_72": "Jetson Xavier",
    "sm_87": "Jetson Orin",
    "sm_101": "Jetson Thor",  # as CUDA 12 numbers it
    "sm_110": "Jetson Thor",
}
# No release of torch since 1.12 runs on an older card, so one that sits beside a newer card only drives a screen.
_OLDEST_USABLE_SM = 37


def vendor(gpu: str) -> str | None:
    if re.fullmatch(r"sm_[0-9]+", gpu):
        return "nvidia"
    if gpu.startswith("gfx"):
        return "amd"
    return "intel" if gpu == "xpu" else None


def _sm(gpu: str) -> int:
    return int(gpu[len("sm_") :])


def _is_for_the_screen(gpu: str) -> bool:
    return gpu in INTEGRATED_GPUS or (vendor(gpu) == "nvidia" and _sm(gpu) < _OLDEST_USABLE_SM)


def deciding(gpus: Iterable[str]) -> list[str]:
    """The GPUs that a build must suit. A processor's own graphics count only where there is no real card."""
    known = [gpu for gpu in gpus if vendor(gpu)]
    return [gpu for gpu in known if not _is_for_the_screen(gpu)] or known


def has_kernels(architectures: Sequence[str], gpu: str) -> bool:
    """Code for sm_XY also runs on sm_XZ with Z above Y, unless either is a Jetson."""
    if gpu in architectures:
        return True
    if vendor(gpu) != "nvidia" or gpu in JETSONS:
        return False
    compiled = [_sm(name) for name in architectures if vendor(name) == "nvidia" and name not in JETSONS]
    return any(sm // 10 == _sm(gpu) // 10 and sm < _sm(gpu) for sm in compiled)
