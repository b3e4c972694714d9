"""Picks the environment that fits the real machine, and repeats the checks that fetch made of the target."""

from __future__ import annotations

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Sequence

from bundler.errors import MisfitError, UsageError
from bundler.format.manifest import Environment, Package
from bundler.install.job import Job
from bundler.system import text
from bundler.target import fit, probe
from bundler.target.model import Target

MAX_PATH = 259
_VC_RUNTIME = ("vcruntime140.dll", "vcruntime140_1.dll", "msvcp140.dll")


def this_machine() -> Target:
    return Target(probe.platform_name(), glibc=probe.glibc(), macos=probe.macos())


def _blocking(environment: Environment, machine: Target) -> list[fit.Misfit]:
    found = fit.system_misfits(environment.target, machine)
    if machine.os == "linux" and environment.needs.glibc and not machine.glibc:
        found.append(fit.Misfit("glibc", "it needs glibc, and this system has another C library"))
    return found or [misfit for misfit in fit.misfits(environment.needs, machine) if not misfit.about_gpu]


def _hint(environments: Sequence[Environment], misfits: Sequence[fit.Misfit], machine: Target) -> str:
    described = probe.describe()
    if any(misfit.subject == "python" for misfit in misfits):
        wanted = {environment.target.python_series for environment in environments}
        for path, version in described["pythons"].items():
            if Target("", version).python_series in wanted and version != machine.python:
                return f"this machine has Python {version}: add `--interpreter {text.quoted(path)}` and a new --venv"
    return f"fetch again with `{probe.flags({**described, 'python': machine.python or described['python']})}`"


def choose(job: Job, machine: Target) -> Environment:
    """The environment to install. A GPU that does not suit is only a warning: this may be a login node."""
    environments = list(job.bundle.manifest.environments)
    if job.options.backend:
        wanted = _spelling(job.options.backend)
        environments = [each for each in environments if wanted in (_spelling(each.backend), _spelling(each.name))]
        if not environments:
            offered = text.listing(dict.fromkeys(each.backend for each in job.bundle.manifest.environments), "or")
            raise UsageError(f"this bundle has no backend {job.options.backend}", hint=f"give --backend {offered}")
    if any(environment.needs.glibcxx for environment in environments):
        machine = replace(machine, glibcxx=probe.glibcxx())
    blocked = {environment.name: _blocking(environment, machine) for environment in environments}
    fitting = [environment for environment in environments if not blocked[environment.name]]
    if not fitting:
        reasons = [f"{name}: {misfit.reason}" for name, found in blocked.items() for misfit in found]
        misfits = [misfit for found in blocked.values() for misfit in found]
        hint = None if job.options.force else _hint(environments, misfits, machine)
        job.refuse_unless_forced(MisfitError("the bundle does not fit this machine", *reasons, hint=hint))
        fitting = [min(environments, key=lambda environment: len(blocked[environment.name]))]
    if any(environment.needs.gpu_vendor for environment in fitting):
        gpus, driver = probe.gpus()
        machine = replace(machine, gpus=tuple(gpus), driver=driver)
    chosen = max(fitting, key=lambda environment: _merit(environment, machine))
    if len({environment.backend for environment in fitting}) > 1:
        job.tell("backend", f"chose {chosen.backend} for {machine.describe()}; --backend picks another")
    for misfit in fit.misfits(chosen.needs, machine):
        if misfit.about_gpu:
            job.gpu_in_doubt |= misfit.subject != "ptx"
            job.warn(misfit.subject, f"{chosen.backend} may not run on this machine's GPU: {misfit.reason}")
    return chosen


def _spelling(backend: str) -> str:
    plain = backend.lower().replace("cuda", "cu").replace(".", "").replace("-", "")
    return f"cu{plain}" if plain.isdigit() else plain


def _merit(environment: Environment, machine: Target) -> tuple[int, tuple[int, ...], tuple[int, ...]]:
    """A GPU build that suits the GPU, else the CPU build; then the newest."""
    troubles = [each for each in fit.misfits(environment.needs, machine) if each.about_gpu and each.subject != "ptx"]
    rank = 1 if not environment.needs.gpu_vendor else 2 if machine.gpus and not troubles else 0
    return rank, text.numbers(environment.backend), text.numbers(environment.target.glibc or "")


def long_paths_enabled() -> bool:
    if sys.platform == "win32":
        import winreg

        try:
            with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, r"SYSTEM\CurrentControlSet\Control\FileSystem") as key:
                return bool(winreg.QueryValueEx(key, "LongPathsEnabled")[0])
        except OSError:
            return False
    return True


def require_short_paths(job: Job, packages: Sequence[Package], destination: Path, inside: int) -> None:
    """*inside* is how many characters come between the destination and a member's own name."""
    if not packages or long_paths_enabled():
        return
    longest = max(packages, key=lambda package: job.file(package).longest_path or 0)
    room = MAX_PATH - inside - (job.file(longest).longest_path or 0)
    if len(str(destination)) > room:
        job.refuse_unless_forced(
            MisfitError(
                "the destination's path is too long for Windows",
                f"{longest.name} has a file whose path would pass {MAX_PATH} characters",
                f"the destination can have at most {room} characters; {destination} has {len(str(destination))}",
                hint="choose a shorter folder, such as C:\\torch, or have LongPathsEnabled switched on",
            )
        )


def require_vc_runtime(job: Job, environment: Environment, *beside: Path) -> None:
    """Windows looks for the runtime in its own folder, and *beside* the interpreter."""
    folders = [Path(os.environ.get("SYSTEMROOT", "C:\\Windows"), "System32"), *beside]
    missing = [name for name in _VC_RUNTIME if not any((folder / name).exists() for folder in folders)]
    if environment.needs.vc_runtime and missing:
        carried = [file.path for file in job.bundle.manifest.added if "redist" in file.name.lower()]
        job.refuse_unless_forced(
            MisfitError(
                "the Microsoft Visual C++ runtime is not installed",
                f"torch needs {text.listing(missing)}",
                hint=f"run {carried[0]} from this bundle" if carried else "have vc_redist.x64.exe installed",
            )
        )
