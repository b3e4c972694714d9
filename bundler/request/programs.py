"""The words of `--with`: a conda-forge package's name, and perhaps its version."""

from __future__ import annotations

import re
from dataclasses import dataclass

from bundler.errors import UsageError
from bundler.request.model import Request
from bundler.target.model import PYTHON

_WISH = re.compile(r"(?:conda-forge::)?([a-z0-9_][a-z0-9_.-]*) *((?:[=<>!~ ] *[=0-9*][a-z0-9_.,*=<>!~|+ ]*)?)")
# A comma also joins the bounds of a range, as in ffmpeg>=6,<7.
_BETWEEN_WISHES = re.compile(r"\s*,\s*(?=[a-z0-9_]|$)")
_EXAMPLES = "write it like ffmpeg, ffmpeg=7.1 or 'ffmpeg>=6,<7', and repeat --with for each package"


@dataclass(frozen=True)
class ProgramWish:
    name: str
    constraint: str = ""  # as conda spells it: =7.1, >=6,<7, or nothing

    def __str__(self) -> str:
        return f"{self.name}{self.constraint}"


def program_wishes(request: Request) -> list[ProgramWish]:
    """What `--with` names, in its order."""
    wishes = []
    for value in request.with_:
        words = [word for word in _BETWEEN_WISHES.split(value.strip().lower()) if word]
        wishes += [_read_wish(word) for word in words or [value]]
    return list(dict.fromkeys(wishes))


def _read_wish(word: str) -> ProgramWish:
    match = _WISH.fullmatch(word)
    if not match:
        raise UsageError(f"--with cannot take {word!r}", "it is not a package of conda-forge's", hint=_EXAMPLES)
    name, constraint = match[1], match[2].strip()
    if constraint[:1].isdigit() or constraint[:1] == "*":
        constraint = f"={constraint}"
    return ProgramWish(name, constraint)


def pinned_python(request: Request) -> str | None:
    """The version in `--with python=3.12`, which is then the target's Python."""
    for wish in program_wishes(request):
        version = wish.constraint.lstrip("= ").removesuffix(".*")
        if wish.name == "python" and PYTHON.fullmatch(version):
            return version
    return None
