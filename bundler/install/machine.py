"""Looks at the real machine: picks the environment that fits it, and checks for what that needs of the system."""

from __future__ import annotations

import os
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import Mapping, Sequence

from bundler.errors import MisfitError, UsageError
from bundler.format.manifest import Environment, File
from bundler.install.options import Notices
from bundler.system import process, text
from bundler.system.transaction import SCRATCH_DEPTH
from bundler.target import fit, gpus, probe
from bundler.target.model import Needs, SystemParts, Target

MAX_PATH = 259
CUDA_HOME = "/usr/local/cuda"
_CURE = "load its module or have it installed"
_VC_RUNTIME = ("vcruntime140.dll", "vcruntime140_1.dll", "msvcp140.dll")
_BUILD_FOR_NO_CARD_HERE, _CPU_BUILD, _BUILD_FOR_SOME_CARDS, _BUILD_FOR_EVERY_CARD = range(4)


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
        if named := [each for each in environments if spelling in map(_spelling, (each.backend, each.name))]:
            return named
    offered = text.listing(dict.fromkeys(environment.backend for environment in environments), "or")
    raise UsageError(f"this bundle has no backend {backend}", hint=f"give --backend {offered}")


def _spelling(backend: str) -> str:
    letters_and_digits = "".join(filter(str.isalnum, backend.lower().replace("cuda", "cu")))
    return f"cu{letters_and_digits}" if letters_and_digits.isdigit() else letters_and_digits


def choose(environments: Sequence[Environment], machines: Mapping[str, Target], notices: Notices) -> Environment:
    """*machines* has this machine for each environment's name, since one may bring its own Python or R.

    A GPU that does not suit is only a warning: this may be a login node.
    """
    blocked = {environment.name: _blocking(environment, machines[environment.name]) for environment in environments}
    fitting = [environment for environment in environments if not blocked[environment.name]]
    if not fitting:
        nearest = min(environments, key=lambda environment: len(blocked[environment.name]))
        reasons = []
        for name, misfits in blocked.items():
            reasons += [f"{name}: {misfit.reason}" for misfit in misfits]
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
    return chosen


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


def gpu_is_unsuited(environment: Environment, machine: Target) -> bool:
    return any(misfit.about_gpu for misfit in fit.blocking_misfits(environment.needs, machine))


def _merit(environment: Environment, machine: Target) -> tuple[int, tuple[int, ...], tuple[int, ...]]:
    """A GPU build that runs on a card here, else the CPU build; then the newest."""
    cards = gpus.deciding(machine.gpus or ()) or machine.gpus or ()  # an old driver gives only their names
    suited = [card for card in cards if not gpu_is_unsuited(environment, replace(machine, gpus=(card,)))]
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
    missing = _not_in(folders, _VC_RUNTIME)
    if environment.needs.vc_runtime and missing:
        setups = [file.path for file in added if "redist" in file.name.lower()]
        notices.refuse_unless_forced(
            MisfitError(
                "the Microsoft Visual C++ runtime is not installed",
                f"torch needs {text.listing(missing)}",
                hint=f"run {setups[0]} from this bundle" if setups else "have vc_redist.x64.exe installed",
            )
        )


def warn_of_missing_toolkits(needs: Needs, library_path: str, notices: Notices) -> None:
    """Look for the CUDA toolkit, and for shared libraries under the LD_LIBRARY_PATH *library_path*.

    Their absence is only a warning. The files install soundly, and on a cluster a module may yet be loaded.
    """
    if needs.cuda_toolkit:
        version = _cuda_toolkit(needs.cuda_toolkit)
        demand = f"this build needs the CUDA toolkit {needs.cuda_toolkit}"
        if not version:
            notices.warn("cuda", f"{demand}, and no nvcc is on PATH, in CUDA_HOME or in {CUDA_HOME}: {_CURE}")
        elif text.numbers(version)[0] != text.numbers(needs.cuda_toolkit)[0]:
            notices.warn("cuda", f"{demand}, and the one here is {version}: {_CURE}")
    if missing := _missing_libraries(needs.libraries, library_path):
        notices.warn("libraries", f"torch will not load without {text.listing(missing)}, which this machine lacks")


def _cuda_toolkit(wanted: str) -> str | None:
    """The version of the one that CMake would find."""
    homes = [os.environ.get(name) for name in ("CUDAToolkit_ROOT", "CUDA_HOME", "CUDA_PATH")]
    stated = [os.path.join(home, "bin") for home in homes if home]
    folders = [*stated, *os.get_exec_path(), f"{CUDA_HOME}/bin", f"{CUDA_HOME}-{wanted}/bin"]
    match = re.search(r"release ([1-9][0-9]*\.[0-9]+)", _output_of("nvcc", "--version", folders))
    return match[1] if match else None


def warn_of_missing_system_parts(parts: SystemParts, python: Path, notices: Notices) -> None:
    """Look again for what the probe saw and the bundle counts on. *python* is the one whose headers are needed."""
    programs = sorted(set(parts.programs).difference(probe.programs(parts.programs)))
    libraries = _missing_libraries(parts.libraries, os.environ.get("LD_LIBRARY_PATH", ""))
    lacks_headers = parts.python_headers and not probe.has_headers(str(python))
    if names := SystemParts(tuple(programs), tuple(libraries), lacks_headers).names():
        notices.warn(
            "system",
            f"this machine lacks {text.listing(names)}, which the probe saw and the bundle therefore does not carry: "
            "load the module that the probe ran with, or run the probe again and fetch an update",
        )


def _missing_libraries(names: Sequence[str], library_path: str) -> list[str]:
    found = probe.libraries(library_path) if names else []
    return [name for name in names if name not in found]


def _not_in(folders: Sequence[Path], names: Sequence[str]) -> list[str]:
    missing = list(names)
    for folder in folders:
        missing = [name for name in missing if not (folder / name).exists()]
    return missing


def _output_of(program: str, argument: str, folders: Sequence[str]) -> str:
    path = shutil.which(program, path=os.pathsep.join(folders))
    if not path:
        return ""
    try:
        return text.decode(process.run([path, argument]).stdout)
    except OSError:  # such as one for another CPU, on a disk that a cluster shares
        return ""
