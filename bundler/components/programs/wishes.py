"""All that one environment asks of conda-forge: what `--with` names, and what the target and a base imply."""

from __future__ import annotations

from collections.abc import Sequence

from bundler.components.planned import Part
from bundler.format.programs import PROGRAM, PYTHON, R
from bundler.request.model import Request
from bundler.request.programs import ProgramWish, program_wishes
from bundler.system import text
from bundler.target.model import Target

# For a target that needs Python only to run the installer: the releases that the installer is tested on.
_INSTALLERS_PYTHON = ">=3.8,<3.14"


def wishes_for(target: Target, request: Request, earlier: Sequence[Part]) -> list[ProgramWish]:
    """Python is always among them, since the installer runs on it."""
    named = [wish for wish in program_wishes(request) if not (wish.name == PYTHON and wish.constraint.endswith("t"))]
    inherited = [part.package for part in earlier if part.package.role == PROGRAM and part.package.requested]
    wishes = [*named, *(ProgramWish(package.name) for package in inherited)]

    if target.python:
        wishes.append(python_wish(target.python, exactly=target.python in request.python))
    elif not any(wish.name == PYTHON and wish.constraint for wish in named):
        wishes.append(ProgramWish(PYTHON, _INSTALLERS_PYTHON))
    if any(wish.name == R for wish in wishes) and request.r_version and target.r_version:
        wishes.append(ProgramWish(R, f"={target.r_version}"))

    constrained = {wish.name for wish in wishes if wish.constraint}
    return [wish for wish in dict.fromkeys(wishes) if wish.constraint or wish.name not in constrained]


def python_wish(version: str, *, exactly: bool) -> ProgramWish:
    """A patch level that only a probe gave is a floor: the wheels were chosen for it, and a later one has fixes."""
    number = version.removesuffix("t")
    series = text.minor(number)
    build = f" *_cp{series.replace('.', '')}t" if version.endswith("t") else ""
    if exactly or number == series:
        return ProgramWish(PYTHON, f" {number}.*{build}" if build else f"={number}")
    return ProgramWish(PYTHON, f" >={number},{series}.*{build}")
