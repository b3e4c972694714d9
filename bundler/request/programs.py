"""Parses the values of `--with`, each a conda-forge package's name and perhaps its version."""

from __future__ import annotations

import re
from dataclasses import dataclass

from bundler.errors import UsageError
from bundler.format.programs import TOOLCHAINS
from bundler.request.model import ExtraOptions
from bundler.target.model import PYTHON

_SPEC = re.compile(r"(?:conda-forge::)?([a-z0-9_][a-z0-9_.-]*) *((?:[=<>!~ ] *[=0-9*][a-z0-9_.,*=<>!~|+ ]*)?)")
# A comma also joins the bounds of a range, as in ffmpeg>=6,<7.
_BETWEEN_SPECS = re.compile(r"\s*,\s*(?=[a-z0-9_]|$)")
_EXAMPLES = "write it like ffmpeg, ffmpeg=7.1 or 'ffmpeg>=6,<7', and repeat --with for each package"


@dataclass(frozen=True)
class ProgramSpec:
    name: str
    constraint: str = ""  # as conda spells it: =7.1, >=6,<7, or nothing

    def __str__(self) -> str:
        return f"{self.name}{self.constraint}"


def program_specs(request: ExtraOptions) -> list[ProgramSpec]:
    """What `--with` names, in its order."""
    specs = []
    for value in request.with_:
        words = [word for word in _BETWEEN_SPECS.split(value.strip().lower()) if word]
        specs += [_read_spec(word) for word in words or [value]]
    return list(dict.fromkeys(specs))


def _read_spec(word: str) -> ProgramSpec:
    match = _SPEC.fullmatch(word)
    if not match:
        raise UsageError(f"--with cannot take {word!r}", "it is not a package of conda-forge's", hint=_EXAMPLES)
    name, constraint = match[1], match[2].strip()
    if name in TOOLCHAINS and constraint:
        why = "its version is chosen to suit the backend"
        raise UsageError(f"--with {name} takes no version", why, hint="for another GCC, add `--with gxx=12`")
    if constraint[:1].isdigit() or constraint[:1] == "*":
        constraint = f"={constraint}"
    return ProgramSpec(name, constraint)


def pinned_python(request: ExtraOptions) -> str | None:
    """The version in `--with python=3.12`, which is then the target's Python."""
    for spec in program_specs(request):
        version = spec.constraint.lstrip("= ").removesuffix(".*")
        if spec.name == "python" and PYTHON.fullmatch(version):
            return version
    return None
