"""Does an environment fit a machine? Asked of the target before the trip, and of the real machine after it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Iterator, Sequence

from packaging.specifiers import SpecifierSet

from bundler.system import text
from bundler.system.text import numbers
from bundler.target.model import Needs, Target

_JETSON = {53, 62, 72, 87, 101}
_VENDORS = {"nvidia": "an NVIDIA", "amd": "an AMD", "intel": "an Intel"}


@dataclass(frozen=True)
class Misfit:
    subject: str  # platform, python, glibc, glibcxx, macos, r, gpu, driver or ptx
    reason: str

    @property
    def about_gpu(self) -> bool:
        return self.subject in ("gpu", "driver", "ptx")


def gpu_vendor(gpu: str) -> str | None:
    if re.fullmatch(r"sm_[0-9]+", gpu):
        return "nvidia"
    return "amd" if gpu.startswith("gfx") else "intel" if gpu == "xpu" else None


def has_kernels(architectures: Sequence[str], gpu: str) -> bool:
    """Code for sm_XY also runs on sm_XZ with Z above Y, unless either is a Jetson part."""
    if gpu in architectures or gpu_vendor(gpu) != "nvidia":
        return gpu in architectures
    wanted = int(gpu[3:])
    compiled = [int(name[3:]) for name in architectures if gpu_vendor(name) == "nvidia"]
    return any(sm // 10 == wanted // 10 and sm < wanted and not {sm, wanted} & _JETSON for sm in compiled)


def system_misfits(built_for: Target, machine: Target) -> list[Misfit]:
    """Differences of OS, CPU and Python, which no file of the environment survives."""
    found = []
    if built_for.platform != machine.platform:
        found.append(Misfit("platform", f"it is for {built_for.platform}; this machine is {machine.platform}"))
    if built_for.python and built_for.python_series != machine.python_series:
        found.append(Misfit("python", f"it is for Python {built_for.python_series}; this one is {machine.python}"))
    return found


def misfits(needs: Needs, machine: Target) -> list[Misfit]:
    """Each need that the machine is known not to meet."""
    found = []
    for subject, name, floor, actual in (
        ("glibc", "glibc ", needs.glibc, machine.glibc),
        ("glibcxx", "a libstdc++ with GLIBCXX_", needs.glibcxx, machine.glibcxx),
        ("macos", "macOS ", needs.macos, machine.macos),
        ("r", "R ", needs.r_version, machine.r_version),
    ):
        if floor and actual and numbers(actual) < numbers(floor):
            found.append(Misfit(subject, f"it needs {name}{floor} or later; the target has {actual}"))
    if needs.glibc_below and machine.glibc and numbers(machine.glibc) >= numbers(needs.glibc_below):
        reason = f"it asks for an executable stack, which glibc refuses from {needs.glibc_below} on"
        found.append(Misfit("glibc", f"{reason}; the target has {machine.glibc}"))
    if needs.r_series and machine.r_version and text.minor(machine.r_version) != needs.r_series:
        found.append(Misfit("r", f"it was built for R {needs.r_series}; the target has R {machine.r_version}"))
    if needs.requires_python and machine.python and machine.python_full not in SpecifierSet(needs.requires_python):
        found.append(Misfit("python", f"it needs Python {needs.requires_python}; the target has {machine.python}"))
    return found + list(_gpu_misfits(needs, machine))


def _gpu_misfits(needs: Needs, machine: Target) -> Iterator[Misfit]:
    if not needs.gpu_vendor:
        return
    known = [gpu for gpu in machine.gpus or () if gpu_vendor(gpu)]
    ours = [gpu for gpu in known if gpu_vendor(gpu) == needs.gpu_vendor]
    if known and not ours:
        yield Misfit("gpu", f"it is for {_VENDORS[needs.gpu_vendor]} GPU; the target has {text.listing(known)}")
        return
    for gpu in ours:
        if needs.gpu_architectures and not has_kernels(needs.gpu_architectures, gpu):
            yield Misfit("gpu", f"it is compiled for {', '.join(needs.gpu_architectures)}; the target has {gpu}")
    if not machine.driver:
        return
    if needs.driver and numbers(machine.driver) < numbers(needs.driver):
        yield Misfit("driver", f"it needs NVIDIA driver {needs.driver} or later; the target has {machine.driver}")
    elif needs.driver_for_ptx and numbers(machine.driver) < numbers(needs.driver_for_ptx):
        yield Misfit(
            "ptx",
            f"driver {machine.driver} runs its compiled kernels, but code compiled at run time (torch.compile, "
            f"triton) can fail below {needs.driver_for_ptx}",
        )
