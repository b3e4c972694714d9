"""The record of one damaged, missing or misplaced file, and the error that lists them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterable

from bundler.errors import IntegrityError

_HARMLESS = ("renamed", "litter", "left-over")


@dataclass(frozen=True)
class FileProblem:
    path: str
    kind: str  # missing, short, altered, unreadable, swapped, stale; or, doing no harm, renamed, litter, left-over
    detail: str = ""

    @property
    def harmful(self) -> bool:
        return self.kind not in _HARMLESS

    def __str__(self) -> str:
        return f"{self.kind}: {self.path}" + (f" ({self.detail})" if self.detail else "")


class DamageError(IntegrityError):
    """Some files are not as they were written."""

    def __init__(self, what: str, problems: Iterable[FileProblem], hint: str) -> None:
        self.problems = tuple(problems)
        super().__init__(what, *map(str, self.problems), hint=hint)


def size_problem(path: str, actual: int, expected: int | None) -> FileProblem | None:
    if expected is None or actual == expected:
        return None
    return FileProblem(path, "short" if actual < expected else "altered", f"{actual} of {expected} bytes")
