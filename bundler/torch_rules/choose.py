"""Chooses the backend for each target: as named, as the requirements imply, or, for `auto`, the best that fits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bundler.catalog import backends, torch
from bundler.catalog.packages import packages
from bundler.catalog.torch import Build
from bundler.errors import MisfitError, UsageError
from bundler.events import HELD_BACK, Note
from bundler.format.manifest import Environment
from bundler.request import settings, targets
from bundler.request.option import split_at_commas
from bundler.request.requirement import Requirement
from bundler.request.services import Notes
from bundler.system import text
from bundler.target.model import Target
from bundler.torch_rules import fitting

BuildsFor = Callable[[Target], Sequence[Build]]


@dataclass(frozen=True)
class Pairing:
    backend: str
    target: Target


@dataclass(frozen=True)
class BackendOptions:
    """What there is to choose from."""

    builds_for: BuildsFor
    command: str  # for hints, with {} for the backend
    default: str | None
    planning_may_change_it: bool = False  # an automatic choice; planning then gives the note on it


@dataclass(frozen=True)
class Clues:
    """What the request says about the backend."""

    named: Sequence[str]
    from_addresses: Sequence[tuple[str, str]]  # each with the place that implies it
    requirements: Sequence[Requirement]
    base: Sequence[Environment]
    describes_another_machine: bool


def named_backends(words: Sequence[str]) -> list[str]:
    named = []
    for word in split_at_commas(words):
        backend = backends.parse(word)
        if not backend:
            raise UsageError(f"{word!r} is not a backend", hint="write it like cpu, cu126, rocm6.4, xpu, auto or none")
        named.append(backend)
    return list(dict.fromkeys(named))


def _implied(clues: Clues, target: Target) -> list[tuple[str, str]]:
    """The backends that lines copied from pytorch.org stand for, each with its place."""
    if target.os == "macos" and not clues.named:
        return []  # pytorch.org's CUDA index serves the Mac wheels too, so a shared file names it harmlessly
    implied = list(clues.from_addresses)
    for line in clues.requirements:
        label = backends.of_label((line.pin or "").partition("+")[2].lower())
        is_per_backend = packages().in_family(line.name) and not packages().suits_any_backend(line.name, label)
        if label and is_per_backend and line.applies(target):
            implied.append((label, f"{line.origin} ({line.name}=={line.pin})"))
    return implied


def is_automatic(target: Target, clues: Clues) -> bool:
    """Whether the request leaves the target's one backend to us, by `auto` or by describing only its GPU."""
    if _implied(clues, target):
        return False
    if clues.named:
        return list(clues.named) == ["auto"]
    return not clues.base and _tells_backend(target)


def _tells_backend(target: Target) -> bool:
    return target.gpus is not None or bool(target.driver) or target.os == "macos"


def _no_backend(builds: Sequence[Build], target: Target) -> UsageError:
    rows = []
    for vendor in (None, "nvidia", "amd", "intel"):
        rows += [f"{build.backend:<10} torch {build.version}" for build in fitting.best_builds(builds, target, vendor)]
    return UsageError(
        "name a backend: which build of torch does the target need?",
        *(rows or ["the catalog lacks this torch, so name the build that it was used with, like cpu, cu102 or cu111"]),
        f"{'auto':<10} the best for --gpu and --driver, or for this machine",
        f"{'none':<10} no torch, just the packages named",
        hint="for example `bundle fetch cu126`; `bundle probe --script` makes a script that describes the target",
    )


def note_on_best(backend: str, target: Target) -> Note:
    why = "it is the best that fits" if fitting.vendor_of(target) else "there is no GPU to build for on"
    return Note("backend", f"chose {backend}: {why} {target.describe()}")


def _automatic(target: Target, clues: Clues, options: BackendOptions, notes: Notes) -> Pairing:
    if target.gpus is None and not target.driver and target.os != "macos":
        if clues.describes_another_machine or target.platform != targets.host().platform:
            raise UsageError("auto needs to know the target's GPU", hint="add --gpu and --driver, or `--gpu none`")
        target = targets.with_host_gpus(target)
    builds, vendor = options.builds_for(target), fitting.vendor_of(target)
    if best := fitting.best_builds(builds, target, vendor):
        if not (options.planning_may_change_it and is_automatic(target, clues)):
            notes.add(note_on_best(best[0].backend, target))
        return Pairing(best[0].backend, target)

    candidates = [build for build in builds if build.needs.gpu_vendor == vendor and build.misfits(target)]
    if not candidates:
        raise MisfitError(f"no build suits {target.describe()}", hint="`bundle list` shows what exists")
    candidates.sort(key=lambda build: torch.needs_sdists(build.backend))
    backend = fitting.nearest(candidates, target).backend
    if not notes.force:
        ours = [build for build in candidates if build.backend == backend]
        raise fitting.refusal(backend, ours, target, builds, options.command)
    notes.tell("backend", f"chose {backend}: nothing fits {target.describe()}, and it comes nearest")
    return Pairing(backend, target)


def _inferred(target: Target, implied: list[tuple[str, str]], base: Sequence[Environment], notes: Notes) -> list[str]:
    """The backends for a target when none is named."""
    if implied:
        notes.tell("backend", f"the backend is {implied[0][0]}, as the requirements imply")
        return [implied[0][0]]
    if base:
        return list(dict.fromkeys(earlier.backend for earlier in base if earlier.target.platform == target.platform))
    if _tells_backend(target):
        return ["auto"]
    if setting := settings.backend_from_variables():
        notes.tell("backend", f"the backend is {setting[0]}, from {setting[1]}")
        return [setting[0]]
    return []


def _require_agreement(backend: str, implied: Sequence[tuple[str, str]]) -> None:
    agreeing = [f"{origin} means {other}" for other, origin in implied if other == backend]
    clashing = [f"{origin} means {other}" for other, origin in implied if other != backend]
    if clashing:
        raise UsageError(
            f"the requirements contradict the backend {backend}",
            *agreeing,
            *clashing,
            hint="make them all name one backend, or take the +labels and PyTorch URLs out",
        )


def pairings(machines: Sequence[Target], clues: Clues, options: BackendOptions, notes: Notes) -> list[Pairing]:
    paired = []
    for target in machines:
        implied = _implied(clues, target)
        if clues.named:
            wanted = list(clues.named)
        elif options.default and not implied:
            wanted = [options.default]
        else:
            wanted = _inferred(target, implied, clues.base, notes)
        if not wanted:
            raise _no_backend(options.builds_for(target), target)

        for backend in wanted:
            if backend == "auto" and implied:
                backend = implied[0][0]
            _require_agreement(backend, implied)
            paired.append(_automatic(target, clues, options, notes) if backend == "auto" else Pairing(backend, target))
    return _without_impossible(list(dict.fromkeys(paired)), notes)


def _may_exist(pairing: Pairing) -> bool:
    return bool(torch.builds_of(pairing.backend, pairing.target.platform)) or pairing.backend not in torch.backends()


def _without_impossible(asked: list[Pairing], notes: Notes) -> list[Pairing]:
    """`cpu,cu124` for Linux and a Mac means three environments, as long as nothing that was asked for goes without."""
    possible = [pairing for pairing in asked if _may_exist(pairing)]
    impossible = [pairing for pairing in asked if pairing not in possible]
    served_backends = {pairing.backend for pairing in possible}
    served_targets = {pairing.target for pairing in possible}
    if any(pairing.backend not in served_backends or pairing.target not in served_targets for pairing in impossible):
        return asked
    if impossible:
        names = dict.fromkeys(f"{pairing.backend} on {pairing.target.platform}" for pairing in impossible)
        notes.add(Note("backend", f"left out {text.listing(names)}, which was never built", topic=HELD_BACK))
    return possible
