"""Which builds suit a target, and the nearest thing that would work when none does."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from bundler.catalog import torch
from bundler.catalog.torch import Build
from bundler.errors import MisfitError
from bundler.request.services import Notes
from bundler.system import text
from bundler.target import fit
from bundler.target.model import PLATFORMS, Needs, Target

_HEADLINES = {
    "gpu": "cannot run on this GPU",
    "driver": "needs a newer driver",
    "glibc": "cannot run on this glibc",
    "glibcxx": "needs a newer libstdc++",
    "macos": "needs a newer macOS",
    "python": "has no wheel for this Python",
    "r": "does not suit this R",
}


def vendor_of(target: Target) -> str | None:
    return next(
        filter(None, map(fit.gpu_vendor, target.gpus or ())), "nvidia" if target.driver and target.gpus != () else None
    )


def best_builds(builds: Sequence[Build], target: Target, vendor: str | None) -> list[Build]:
    """The newest fitting build of each of the vendor's backends, best first."""
    fitting = [build for build in builds if build.needs.gpu_vendor == vendor and not build.misfits(target)]
    if target.gpus:
        fitting = [build for build in fitting if build.needs.gpu_architectures] or fitting

    def merit(build: Build) -> tuple[tuple[int, ...], bool, bool, tuple[int, ...]]:
        no_warning = not fit.misfits(build.needs, target)
        return text.numbers(build.version), no_warning, build.on_pypi, text.numbers(build.backend)

    best: dict[str, Build] = {}
    for build in sorted(fitting, key=merit, reverse=True):
        best.setdefault(build.backend, build)
    return list(best.values())


def _alternatives(builds: Sequence[Build], backend: str, target: Target, command: str) -> str | None:
    vendor = vendor_of(target) or torch.backend_needs(backend, target.platform).gpu_vendor
    best = best_builds(builds, target, vendor) or best_builds(builds, target, None)
    if not best:
        return None
    names = text.listing(sorted((build.backend for build in best), key=torch.backend_order), "or")
    return f"{names} would fit: try `{command.format(best[0].backend)}` (torch {best[0].version})"


def refusal(
    backend: str, candidates: Sequence[Build], target: Target, builds: Sequence[Build], command: str
) -> MisfitError:
    """None of *candidates* fits. *builds* are those to suggest from, and *command* has a {} for the backend."""
    nearest = min(candidates, key=lambda build: len(build.misfits(target)))
    misfits = nearest.misfits(target)
    hints = []
    if [misfit.subject for misfit in misfits] == ["python"]:
        pythons = {
            python
            for build in candidates
            for python in build.pythons
            if not build.misfits(replace(target, python=python))
        }
        usable = sorted(
            (python for python in pythons if text.numbers(python) >= (3, 8)),
            key=lambda python: (text.numbers(python), python),
        )
        plain = [python for python in usable if not python.endswith("t")]
        hints.append(
            f"it works with Python {text.listing(usable, 'or')}: if the target has one, add `--python {plain[-1]}`"
        )
    hints += filter(None, [_alternatives(builds, backend, target, command)])
    return MisfitError(
        f"{backend} {_HEADLINES[misfits[0].subject]}",
        *(f"torch {nearest.version}+{backend}: {misfit.reason}" for misfit in misfits),
        hint="; or ".join(hints) or "no build of torch fits this target; `bundle list` shows what exists",
    )


def never_built(
    backend: str, target: Target, builds_for: Callable[[str], Sequence[Build]], command: str
) -> MisfitError:
    elsewhere = {
        platform: [build for build in builds_for(platform) if build.backend == backend] for platform in PLATFORMS
    }
    platforms = [platform for platform, builds in elsewhere.items() if builds]
    hints = []
    if platforms:
        pythons = [python for python in elsewhere[platforms[0]][0].pythons if not python.endswith("t")]
        python = f" --python {pythons[-1]}" if target.python and target.python_series not in pythons else ""
        hints.append(f"name the target, like `--platform {platforms[0]}{python}`")
    hints += filter(None, [_alternatives(builds_for(target.platform), backend, target, command)])
    return MisfitError(
        f"{backend} was never built for {target.platform}",
        *([f"it exists for {text.listing(platforms)}"] if platforms else []),
        hint="; or ".join(hints) or "`bundle list` shows what exists",
    )


def require_fit(notes: Notes, what: str, needs: Needs, target: Target, hint: str) -> None:
    """Refuse if *what* cannot run on the target, and say what could not be checked."""
    misfits = fit.misfits(needs, target)
    if blocking := [misfit for misfit in misfits if misfit.subject != "ptx"]:
        raise MisfitError(f"{what} {_HEADLINES[blocking[0].subject]}", *(each.reason for each in blocking), hint=hint)
    for misfit in misfits:
        notes.warn("driver", f"{what}: {misfit.reason}")
    if needs.gpu_vendor and target.gpus == ():
        notes.warn("gpu", f"the target has no GPU, so {what} will run on its CPU; the cpu backend is much smaller")
    elif needs.gpu_vendor and not target.gpus:
        demands = [f"a GPU that runs {', '.join(needs.gpu_architectures)}"] if needs.gpu_architectures else []
        demands += [f"driver {needs.driver} or later"] if needs.driver and not target.driver else []
        if demands:
            notes.tell("gpu", f"{what} needs {text.listing(demands)}; give --gpu and --driver to have that checked")
    elif needs.gpu_vendor and not needs.gpu_architectures:
        notes.tell("gpu", f"the catalog does not know which GPUs {what} has kernels for, so that was not checked")
    if needs.driver and target.gpus and not target.driver:
        notes.tell("driver", f"{what} needs driver {needs.driver} or later; give --driver to have that checked")
    if needs.vc_runtime:
        notes.tell(
            "windows",
            "the target needs the Microsoft Visual C++ 2015-2022 runtime, which no wheel supplies; "
            "--add can carry vc_redist.x64.exe",
        )
