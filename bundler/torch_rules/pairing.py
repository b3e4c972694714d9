"""Limits that metadata does not state: caps on the packages beside each torch, and a package's oldest torch."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain

from packaging.requirements import InvalidRequirement
from packaging.requirements import Requirement as Pep508Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from bundler.archive.wheel import Metadata
from bundler.catalog import torch
from bundler.catalog.packages import packages
from bundler.request.requirement import Requirement
from bundler.request.services import Notes
from bundler.solver.notes import overruled_caps
from bundler.solver.rules import Cap
from bundler.target.model import Target

_LOWER_BOUNDS = (">=", ">", "~=", "==")


def caps_by_package(backend: str, target: Target) -> dict[str, list[Cap]]:
    """The catalog's limits, each with the releases of torch or NumPy beside which it holds."""
    caps = [*_companion_caps(backend, target), *_catalog_caps(target)]
    by_package: dict[str, list[Cap]] = {}
    for cap in caps:
        if backend != "none" or all(requirement.name != "torch" for requirement in cap.beside):
            by_package.setdefault(cap.requirement.name, []).append(cap)
    return by_package


def _companion_caps(backend: str, target: Target) -> list[Cap]:
    caps = []
    for build in torch.builds_of(backend, target.platform):
        beside = [Requirement("torch", SpecifierSet(f"=={build.version}"))]
        for name, companion in build.companions.items():
            reason = f"{companion} is the {name} that was published for torch {build.version}"
            caps.append(Cap(Requirement(name, SpecifierSet(f"<={companion}")), reason, beside))
    return caps


def _catalog_caps(target: Target) -> list[Cap]:
    caps = []
    for row in packages().cap:
        if row.os in ("", target.os):
            beside = [Requirement("numpy", SpecifierSet(row.numpy))] if row.numpy else []
            if row.torch or not row.numpy:
                beside.append(Requirement("torch", SpecifierSet(row.torch)))
            caps.append(Cap(Requirement.of(Pep508Requirement(row.requirement)), row.reason, beside, row.binding))
    return caps


def torch_floor(metadata: Metadata, target: Target) -> Requirement | None:
    """Packages such as transformers state their torch floor only in an extra, and switch torch off below it."""
    if "torch" not in metadata.extras:
        return None
    try:
        requirements = [Requirement.of(line) for line in metadata.requirements(target, ["torch"])]
    except InvalidRequirement:
        return None
    specifiers = chain.from_iterable(need.specifier for need in requirements if need.name == "torch")
    floors = [Version(each.version.removesuffix(".*")) for each in specifiers if each.operator in _LOWER_BOUNDS]
    if not floors:
        return None
    return Requirement("torch", SpecifierSet(f">={max(floors).base_version}"), origin="its torch extra")


def warn_of_overrides(notes: Notes, versions: Mapping[str, Version], backend: str, target: Target) -> None:
    for caps in caps_by_package(backend, target).values():
        for note in overruled_caps(caps, versions):
            notes.add(note)
