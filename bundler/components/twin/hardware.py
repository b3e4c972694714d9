"""What a twin shares with the host: the processor, and any GPU with its driver."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from bundler.catalog.libraries import libraries
from bundler.system import text
from bundler.target import probe
from bundler.target.model import Target

DRIVER = "/opt/twin/driver"
_GPU_DEVICES = ("nvidia*", "kfd", "dxg")  # NVIDIA's, AMD's, and any under WSL
_OF_THE_PROCESSOR = ("/sys/devices/system", "/sys/kernel/mm", "/sys/fs/cgroup")
# Wheels may be compiled to need these. They choose later sets as they run.
_ASSUMED_FEATURES = ("sse4_2", "avx", "avx2", "fma")


def gpu_devices() -> list[Path]:
    dev = Path("/dev")
    devices = sorted(chain.from_iterable(dev.glob(pattern) for pattern in _GPU_DEVICES))
    return devices + list(dev.glob("dri")) if devices else []


def mounts(*, has_gpu: bool) -> dict[str, Path]:
    """By their paths inside. The rest of /sys names the host's disks and network cards, and only a GPU needs it."""
    shared = ("/sys", "/usr/lib/wsl") if has_gpu else _OF_THE_PROCESSOR
    found = {path: Path(path) for path in shared if Path(path).is_dir()}
    return found | _driver() if has_gpu else found


def _driver() -> dict[str, Path]:
    files = {}
    for name, path in probe.library_paths().items():
        if (libraries().comes_with_a_driver(name) or name in ("libcuda.so", "libdxcore.so")) and Path(path).exists():
            files[f"{DRIVER}/lib/{name}"] = Path(path)
    if program := shutil.which("nvidia-smi"):
        files[f"{DRIVER}/bin/nvidia-smi"] = Path(program)
    return files


def cpu_variables(target: Target) -> dict[str, str]:
    """Hold torch to the kernels that it will choose on the target."""
    lacking = _only_on_the_host(target)
    if "avx2" in lacking:
        return {"ATEN_CPU_CAPABILITY": "default", "ONEDNN_MAX_CPU_ISA": "SSE41"}
    if "avx512f" in lacking:
        return {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"}
    return {}


def differences(target: Target) -> Iterator[str]:
    """Each completes "not proved: "."""
    if lacking := [name for name in _ASSUMED_FEATURES if name in _only_on_the_host(target)]:
        yield f"that compiled code does without {text.listing(lacking)}, which only this host's processor has"


def _only_on_the_host(target: Target) -> set[str]:
    if target.system.cpu_features is None or target.platform != probe.platform_name():
        return set()
    return set(probe.cpu_features() or ()).difference(target.system.cpu_features)
