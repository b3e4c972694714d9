"""Compares builds of torch with a target's GPU, driver, glibc and Python, and words the refusal when none fits."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from bundler.catalog import torch
from bundler.catalog.torch import Build
from bundler.errors import MisfitError
from bundler.events import TARGET, Note
from bundler.request.services import Notes
from bundler.system import text
from bundler.target import fit, gpus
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
    vendors = {gpus.vendor(gpu) for gpu in gpus.deciding(target.gpus or ())}
    if target.gpus is None and target.driver:
        return "nvidia"
    return next((vendor for vendor in gpus.VENDORS if vendor in vendors), None)


def best_builds(builds: Sequence[Build], target: Target, vendor: str | None) -> list[Build]:
    """The newest fitting build of each of the vendor's backends, best first."""
    best: dict[str, Build] = {}
    for build in _ranked(builds, target, vendor):
        best.setdefault(build.backend, build)
    return list(best.values())


def best_of_each_release(builds: Sequence[Build], target: Target, vendor: str | None) -> list[Build]:
    """The best fitting build of each release of torch, among the vendor's backends, newest first."""
    ranked = _ranked(builds, target, vendor)
    best: dict[str, Build] = {}
    for build in ranked:
        # A backend that needs sdists is chosen only where no other fits.
        if torch.needs_sdists(build.backend) == torch.needs_sdists(ranked[0].backend):
            best.setdefault(build.version, build)
    return list(best.values())


def _ranked(builds: Sequence[Build], target: Target, vendor: str | None) -> list[Build]:
    """The vendor's builds that fit, best first."""
    candidates = [build for build in builds if build.needs.gpu_vendor == vendor]
    if target.gpus:
        # A build whose GPUs are not known is no way out, when those that are known all refuse the card.
        candidates = [build for build in candidates if build.needs.gpu_architectures] or candidates
    fitting = [build for build in candidates if not build.misfits(target)]

    def merit(build: Build) -> tuple[bool, tuple[int, ...], bool, bool, tuple[int, ...]]:
        has_only_wheels = not torch.needs_sdists(build.backend)
        has_no_warning = not fit.misfits(build.needs, target)
        return has_only_wheels, text.numbers(build.version), has_no_warning, build.on_pypi, text.numbers(build.backend)

    return sorted(fitting, key=merit, reverse=True)


def nearest(builds: Sequence[Build], target: Target) -> Build:
    """The first of the builds with the fewest misfits."""
    return min(builds, key=lambda build: len(build.misfits(target)))


def _other_backends(builds: Sequence[Build], backend: str, target: Target, command: str) -> str | None:
    vendor = vendor_of(target) or torch.backend_needs(backend, target.platform).gpu_vendor
    best = best_builds(builds, target, vendor) or best_builds(builds, target, None)
    if not best:
        return None
    names = text.listing(sorted((build.backend for build in best), key=torch.backend_order), "or")
    return f"{names} would fit: try `{command.format(best[0].backend)}` (torch {best[0].version})"


def _other_pythons(candidates: Sequence[Build], target: Target) -> str | None:
    pythons: set[str] = set()
    for build in candidates:
        supported = [python for python in build.pythons if text.numbers(python) >= (3, 8)]
        pythons.update(python for python in supported if not build.misfits(replace(target, python=python)))
    ordered = sorted(pythons, key=lambda python: (text.numbers(python), python))
    usual = [python for python in ordered if not python.endswith("t")]
    if not usual:
        return None
    flags = f"if the target has one, add `--python {usual[-1]}`, and if not, `--with python={usual[-1]}`"
    return f"it works with Python {text.listing(ordered, 'or')}: {flags}"


def _jetson_of(target: Target) -> str | None:
    return next((gpus.JETSONS[gpu] for gpu in target.gpus or () if gpu in gpus.JETSONS), None)


def _advice_for_jetson(target: Target) -> str | None:
    jetson = _jetson_of(target)
    if not jetson:
        return None
    if target.platform != "linux-aarch64":
        return f"a {jetson} needs `--platform linux-aarch64`"
    return f"name the file of the torch wheel that NVIDIA builds for this {jetson}'s JetPack, and add --force"


def refusal(
    backend: str, candidates: Sequence[Build], target: Target, builds: Sequence[Build], command: str
) -> MisfitError:
    """None of *candidates* fits. *builds* are those to suggest from, and *command* has a {} for the backend."""
    build = nearest(candidates, target)
    misfits = build.misfits(target)
    only_python = [misfit.subject for misfit in misfits] == ["python"]
    hints = [
        _other_pythons(candidates, target) if only_python else None,
        _other_backends(builds, backend, target, command),
        _advice_for_jetson(target),
    ]
    return MisfitError(
        f"{backend} {_HEADLINES[misfits[0].subject]}",
        *(f"torch {build.version}+{backend}: {misfit.reason}" for misfit in misfits),
        hint="; or ".join(filter(None, hints)) or "no build of torch fits this target; `bundle list` shows what exists",
    )


def never_built(
    backend: str, target: Target, builds_for: Callable[[str], Sequence[Build]], command: str
) -> MisfitError:
    elsewhere = [build for build in chain.from_iterable(map(builds_for, PLATFORMS)) if build.backend == backend]
    reasons, hints = [], []
    if elsewhere:
        reasons.append(f"it exists for {text.listing(dict.fromkeys(build.platform for build in elsewhere))}")
        flags = f"--platform {elsewhere[0].platform}"
        pythons = [python for python in elsewhere[0].pythons if not python.endswith("t")]
        if target.python and target.python_series not in pythons:
            flags += f" --python {pythons[-1]}"
        hints.append(f"name the target, like `{flags}`")
    if other_backends := _other_backends(builds_for(target.platform), backend, target, command):
        hints.append(other_backends)
    hint = "; or ".join(hints) or "`bundle list` shows what exists"
    return MisfitError(f"{backend} was never built for {target.platform}", *reasons, hint=hint)


def require_fit(notes: Notes, what: str, needs: Needs, target: Target, hint: str) -> None:
    """Refuse if *what* cannot run on the target, unless forced, and say what could not be checked."""
    if blocking := fit.blocking_misfits(needs, target):
        headline = f"{what} {_HEADLINES[blocking[0].subject]}"
        notes.refuse_unless_forced(MisfitError(headline, *(misfit.reason for misfit in blocking), hint=hint))
    for misfit in fit.misfits(needs, target):
        if not misfit.is_blocking:
            notes.warn("driver", f"{what}: {misfit.reason}")

    if needs.gpu_vendor and target.gpus == ():
        notes.warn("gpu", f"the target has no GPU, so {what} will run on its CPU; the cpu backend is much smaller")
    elif needs.gpu_vendor:
        for subject, words in _unchecked(what, needs, target):
            notes.add(Note(subject, words, topic=TARGET))
    jetson = _jetson_of(target)
    if jetson and needs.driver_for_ptx and not blocking:
        notes.warn(
            "jetson",
            f"on a {jetson}, {what} needs a JetPack whose own CUDA is at least as new; "
            "for an older JetPack, only NVIDIA's own torch wheels work",
        )
    if needs.vc_runtime:
        words = (
            "the target needs the Microsoft Visual C++ 2015-2022 runtime, which no wheel supplies; "
            "--add can carry vc_redist.x64.exe"
        )
        notes.add(Note("windows", words, topic=TARGET))


def _unchecked(what: str, needs: Needs, target: Target) -> Iterator[tuple[str, str]]:
    """The needs of a GPU build that were not compared with the target, each with its subject."""
    driver = f"driver {needs.driver} or later" if needs.driver and not target.driver else None
    if not target.gpus:
        card = f"a GPU that runs {', '.join(needs.gpu_architectures)}" if needs.gpu_architectures else None
        if demands := text.listing(filter(None, [card, driver])):
            yield "gpu", f"{what} needs {demands}; give --gpu and --driver to have that checked"
        return
    if not needs.gpu_architectures:
        yield "gpu", f"the catalog does not know which GPUs {what} has kernels for, so that was not checked"
    if driver:
        yield "driver", f"{what} needs {driver}; give --driver to have that checked"
