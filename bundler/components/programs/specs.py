"""All that one environment asks of conda-forge: what `--with` names, and what the target and a base imply."""

from __future__ import annotations

from collections.abc import Sequence

from bundler.components.planned import PackagePart
from bundler.format.programs import PROGRAM, PYTHON, R
from bundler.request.model import Request
from bundler.request.programs import ProgramSpec, program_specs
from bundler.system import text
from bundler.target.model import Target

# For a target that needs Python only to run the installer: the releases that the installer is tested on.
_INSTALLERS_PYTHON = ">=3.8,<3.14"


def specs_for(target: Target, request: Request, earlier: Sequence[PackagePart]) -> list[ProgramSpec]:
    """Python is always among them, since the installer runs on it."""
    named = [spec for spec in program_specs(request) if not (spec.name == PYTHON and spec.constraint.endswith("t"))]
    inherited = [part.package for part in earlier if part.package.role == PROGRAM and part.package.requested]
    specs = [*named, *(ProgramSpec(package.name) for package in inherited)]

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
