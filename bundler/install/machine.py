"""Picks the environment that fits the real machine, and repeats the checks that fetch made of the target."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Mapping, Sequence

from bundler.errors import MisfitError, UsageError
from bundler.format.manifest import Environment, File
from bundler.install.options import Notices
from bundler.system import text
from bundler.system.transaction import SCRATCH_DEPTH
from bundler.target import fit, gpus, probe
from bundler.target.model import Target

MAX_PATH = 259
_VC_RUNTIME = ("vcruntime140.dll", "vcruntime140_1.dll", "msvcp140.dll")
_BUILD_FOR_NO_CARD_HERE, _CPU_BUILD, _BUILD_FOR_SOME_CARDS, _BUILD_FOR_EVERY_CARD = range(4)


@dataclass(frozen=True)
class ChosenEnvironment:
    environment: Environment
    gpu_in_doubt: bool


def cpu() -> str:
    return Target(probe.platform_name()).cpu


def this_machine(environments: Sequence[Environment]) -> Target:
    """As much of it as these environments care about, since some facts take a while to find."""
    machine = Target(probe.platform_name(), glibc=probe.glibc(), macos=probe.macos())
    if any(environment.needs.glibcxx for environment in environments):
        machine = replace(machine, glibcxx=probe.glibcxx())
    if any(environment.needs.gpu_vendor for environment in environments):
        cards, driver = probe.gpus()
        machine = replace(machine, gpus=tuple(cards), driver=driver)
    return machine


def with_backend(environments: Sequence[Environment], backend: str | None) -> list[Environment]:
    """The environments that --backend names, by their backend or by their own name."""
    if not backend:
        return list(environments)
    spellings = [_spelling(backend)]
    if spellings[0].startswith("rocm"):
        # People type the release that they have, 6.4.4, and most builds are named for its series.
        spellings.append(f"rocm{text.minor(backend)}".replace(".", ""))
    for spelling in spellings:
        named = [
            environment
            for environment in environments
            if spelling in (_spelling(environment.backend), _spelling(environment.name))
        ]
        if named:
            return named
    offered = text.listing(dict.fromkeys(environment.backend for environment in environments), "or")
    raise UsageError(f"this bundle has no backend {backend}", hint=f"give --backend {offered}")


def _spelling(backend: str) -> str:
    letters_and_digits = "".join(filter(str.isalnum, backend.lower().replace("cuda", "cu")))
    return f"cu{letters_and_digits}" if letters_and_digits.isdigit() else letters_and_digits


def choose(environments: Sequence[Environment], machines: Mapping[str, Target], notices: Notices) -> ChosenEnvironment:
    """*machines* has this machine for each environment's name, since one may bring its own Python or R.

    A GPU that does not suit is only a warning: this may be a login node.
    """
    blocked = {environment.name: _blocking(environment, machines[environment.name]) for environment in environments}
    fitting = [environment for environment in environments if not blocked[environment.name]]
    if not fitting:
        nearest = min(environments, key=lambda environment: len(blocked[environment.name]))
        reasons = [f"{name}: {misfit.reason}" for name, misfits in blocked.items() for misfit in misfits]
        hint = None if notices.force else _hint(environments, blocked[nearest.name], machines[nearest.name])
        notices.refuse_unless_forced(MisfitError("the bundle does not fit this machine", *reasons, hint=hint))
        fitting = [nearest]

    chosen = max(fitting, key=lambda environment: _merit(environment, machines[environment.name]))
    machine = machines[chosen.name]
    if len({environment.backend for environment in fitting}) > 1:
        notices.tell("backend", f"chose {chosen.backend} for {machine.describe()}; --backend picks another")
    for misfit in fit.misfits(chosen.needs, machine):
        if misfit.about_gpu:
            notices.warn(misfit.subject, f"{chosen.backend} may not run on this machine's GPU: {misfit.reason}")
    return ChosenEnvironment(chosen, gpu_in_doubt=_gpu_is_unsuited(chosen, machine))


def _blocking(environment: Environment, machine: Target) -> list[fit.Misfit]:
    misfits = fit.system_misfits(environment.target, machine)
    if machine.os == "linux" and environment.needs.glibc and not machine.glibc:
        misfits.append(fit.Misfit("glibc", "it needs glibc, and this system has another C library"))
    return misfits or [misfit for misfit in fit.misfits(environment.needs, machine) if not misfit.about_gpu]


def _hint(environments: Sequence[Environment], misfits: Sequence[fit.Misfit], machine: Target) -> str:
    description = probe.describe()
    if any(misfit.subject == "python" for misfit in misfits):
        wanted = {environment.target.python_series for environment in environments}
        for path, version in description["pythons"].items():
            if Target("", python=version).python_series in wanted and version != machine.python:
                return f"this machine has Python {version}: add `--interpreter {text.quoted(path)}` and a new --venv"
    if machine.python:
        description["python"] = machine.python
    return f"fetch again with `{probe.flags(description)}`"


def _gpu_is_unsuited(environment: Environment, machine: Target) -> bool:
    return any(misfit.about_gpu for misfit in fit.blocking_misfits(environment.needs, machine))


def _merit(environment: Environment, machine: Target) -> tuple[int, tuple[int, ...], tuple[int, ...]]:
    """A GPU build that runs on a card here, else the CPU build; then the newest."""
    cards = gpus.deciding(machine.gpus or ()) or machine.gpus or ()  # an old driver gives only their names
    suited = [card for card in cards if not _gpu_is_unsuited(environment, replace(machine, gpus=(card,)))]
    if not environment.needs.gpu_vendor:
        rank = _CPU_BUILD
    elif not suited:
        rank = _BUILD_FOR_NO_CARD_HERE
    else:
        rank = _BUILD_FOR_EVERY_CARD if len(suited) == len(cards) else _BUILD_FOR_SOME_CARDS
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


def require_short_paths(longest_paths: Mapping[str, int], destination: Path, notices: Notices) -> None:
    """*longest_paths* has, for each package, the length of the longest path inside it."""
    if not longest_paths or long_paths_enabled():
        return
    name = max(longest_paths, key=longest_paths.__getitem__)
    # A file lies deeper while it is staged than in Lib/site-packages.
    room = MAX_PATH - SCRATCH_DEPTH - longest_paths[name]
    if len(str(destination)) > room:
        notices.refuse_unless_forced(
            MisfitError(
                "the destination's path is too long for Windows",
                f"{name} has a file whose path would pass {MAX_PATH} characters",
                f"the destination can have at most {room} characters; {destination} has {len(str(destination))}",
                hint="choose a shorter folder, such as C:\\torch, or have LongPathsEnabled switched on",
            )
        )


def require_vc_runtime(environment: Environment, added: Sequence[File], notices: Notices, *beside: Path) -> None:
    """Windows looks for the runtime in its own folder, and *beside* the interpreter. *added* may hold its setup."""
    folders = [Path(os.environ.get("SYSTEMROOT", "C:\\Windows"), "System32"), *beside]
    missing = [name for name in _VC_RUNTIME if not any((folder / name).exists() for folder in folders)]
    if environment.needs.vc_runtime and missing:
        setups = [file.path for file in added if "redist" in file.name.lower()]
        notices.refuse_unless_forced(
            MisfitError(
                "the Microsoft Visual C++ runtime is not installed",
                f"torch needs {text.listing(missing)}",
                hint=f"run {setups[0]} from this bundle" if setups else "have vc_redist.x64.exe installed",
            )
        )
