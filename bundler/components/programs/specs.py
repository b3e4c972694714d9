"""A request and a target in conda's terms: match specs, subdirs and virtual packages."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from bundler.components.planned import PackagePart
from bundler.format.programs import PROGRAM, PYTHON, TOOLCHAINS, R
from bundler.request.model import Request
from bundler.request.programs import ProgramSpec, program_specs
from bundler.system import text
from bundler.target.model import Target

SUBDIRS = {
    "linux-x86_64": "linux-64",
    "linux-aarch64": "linux-aarch64",
    "windows-x86_64": "win-64",
    "macos-arm64": "osx-arm64",
    "macos-x86_64": "osx-64",
}
GLIBC, MACOS = "__glibc", "__osx"
# A target does not state these, so they are the oldest that torch runs on: RHEL 7's kernel, and Windows 10.
_KERNEL, _WINDOWS = "3.10", "10"
# For a target that needs Python only to run the installer: the releases that the installer is tested on.
_INSTALLERS_PYTHON = ">=3.8,<3.14"


def specs_for(target: Target, request: Request, earlier: Sequence[PackagePart]) -> list[ProgramSpec]:
    """What `--with` names, now or in an earlier bundle. Python goes with any of it, for the installer to run on."""
    named = [spec for spec in program_specs(request) if not (spec.name == PYTHON and spec.constraint.endswith("t"))]
    named = [spec for spec in named if spec.name not in TOOLCHAINS]
    inherited = [part.package for part in earlier if part.package.role == PROGRAM and part.package.requested]
    specs = [*named, *(ProgramSpec(package.name) for package in inherited)]
    if not (specs or request.with_):
        return []

    if target.python:
        specs.append(python_spec(target.python, exactly=target.python in request.python))
    elif not any(spec.name == PYTHON and spec.constraint for spec in named):
        specs.append(ProgramSpec(PYTHON, _INSTALLERS_PYTHON))
    if any(spec.name == R for spec in specs) and request.r_version and target.r_version:
        specs.append(ProgramSpec(R, f"={target.r_version}"))

    constrained = {spec.name for spec in specs if spec.constraint}
    return [spec for spec in dict.fromkeys(specs) if spec.constraint or spec.name not in constrained]


def python_spec(version: str, *, exactly: bool) -> ProgramSpec:
    """A patch level that only a probe gave is a floor: the wheels were chosen for it, and a later one has fixes."""
    number = version.removesuffix("t")
    series = text.minor(number)
    build = f" *_cp{series.replace('.', '')}t" if version.endswith("t") else ""
    if exactly or number == series:
        return ProgramSpec(PYTHON, f" {number}.*{build}" if build else f"={number}")
    return ProgramSpec(PYTHON, f" >={number},{series}.*{build}")


def virtual_packages(target: Target) -> dict[str, tuple[str, str]]:
    """The version and build of each fact that packages may ask of a machine.

    There is no __cuda, so that no second CUDA is chosen to travel beside the wheels' own.
    """
    versions_by_system: dict[str, dict[str, str | None]] = {
        "linux": {"__unix": "0", "__linux": _KERNEL, GLIBC: target.glibc},
        "macos": {"__unix": "0", MACOS: target.macos},
        "windows": {"__win": _WINDOWS},
    }
    versions = versions_by_system[target.os]
    facts = {name: (version, "0") for name, version in versions.items() if version}
    return {**facts, "__archspec": ("1", target.cpu)}


def floor_of(virtual_package: str, requirements: Iterable[str]) -> str | None:
    """The oldest glibc or macOS that meets all these requirements, if any of them asks for one."""
    matches = (re.match(rf"{virtual_package} +>=([0-9]+(?:\.[0-9]+)*)", line) for line in requirements)
    return text.newest(match[1] for match in matches if match)
