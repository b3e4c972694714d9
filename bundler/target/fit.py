"""Compares an environment's needs with a machine: with the target at fetch, and with the real one at install."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterator

from packaging.specifiers import SpecifierSet

from bundler.system import text
from bundler.system.text import numbers
from bundler.target import gpus
from bundler.target.model import Needs, Target


@dataclass(frozen=True)
class Misfit:
    subject: str  # platform, python, glibc, glibcxx, macos, r, gpu, driver or ptx
    reason: str

    @property
    def about_gpu(self) -> bool:
        return self.subject in ("gpu", "driver", "ptx")

    @property
    def is_blocking(self) -> bool:
        """A driver that is too old only for PTX still runs the compiled kernels."""
        return self.subject != "ptx"


def system_misfits(built_for: Target, machine: Target) -> list[Misfit]:
    """Differences of OS, CPU and Python, which no file of the environment survives."""
    differences = []
    if built_for.platform != machine.platform:
        differences.append(Misfit("platform", f"it is for {built_for.platform}; this machine is {machine.platform}"))
    if built_for.python and built_for.python_series != machine.python_series:
        reason = f"it is for Python {built_for.python_series}; this one is {machine.python}"
        differences.append(Misfit("python", reason))
    return differences


def misfits(needs: Needs, machine: Target) -> list[Misfit]:
    """Each need that the machine is known not to meet."""
    return [*_version_misfits(needs, machine), *_gpu_misfits(needs, machine)]


def blocking_misfits(needs: Needs, machine: Target) -> list[Misfit]:
    return [misfit for misfit in misfits(needs, machine) if misfit.is_blocking]


def _version_misfits(needs: Needs, machine: Target) -> Iterator[Misfit]:
    for subject, name, floor, actual in (
        ("glibc", "glibc ", needs.glibc, machine.glibc),
        ("glibcxx", "a libstdc++ with GLIBCXX_", needs.glibcxx, machine.glibcxx),
        ("macos", "macOS ", needs.macos, machine.macos),
        ("r", "R ", needs.r_version, machine.r_version),
    ):
        if floor and actual and numbers(actual) < numbers(floor):
            yield Misfit(subject, f"it needs {name}{floor} or later; the target has {actual}")
    if needs.glibc_below and machine.glibc and numbers(machine.glibc) >= numbers(needs.glibc_below):
        reason = f"it asks for an executable stack, which glibc refuses from {needs.glibc_below} on"
        yield Misfit("glibc", f"{reason}; the target has {machine.glibc}")
    if needs.r_series and machine.r_version and text.minor(machine.r_version) != needs.r_series:
        yield Misfit("r", f"it was built for R {needs.r_series}; the target has R {machine.r_version}")
    if needs.requires_python and machine.python and machine.python_full not in SpecifierSet(needs.requires_python):
        yield Misfit("python", f"it needs Python {needs.requires_python}; the target has {machine.python}")


def _gpu_misfits(needs: Needs, machine: Target) -> Iterator[Misfit]:
    if not needs.gpu_vendor:
        return
    cards = gpus.deciding(machine.gpus or ())
    vendors_cards = gpus.deciding(gpu for gpu in machine.gpus or () if gpus.vendor(gpu) == needs.gpu_vendor)
    if cards and not vendors_cards:
        yield Misfit("gpu", f"it is for {gpus.VENDORS[needs.gpu_vendor]} GPU; the target has {text.listing(cards)}")
        return
    for gpu in vendors_cards:
        if needs.gpu_architectures and not gpus.has_kernels(needs.gpu_architectures, gpu):
            card = f"a {gpus.JETSONS[gpu]} ({gpu})" if gpu in gpus.JETSONS else gpu
            yield Misfit("gpu", f"it is compiled for {', '.join(needs.gpu_architectures)}; the target has {card}")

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
