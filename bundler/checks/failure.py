"""A failed check, with what mending needs to know to answer it."""

from __future__ import annotations

from dataclasses import dataclass

from bundler.components.wheels.adjustments import AnyAdjustment
from bundler.errors import NoSolutionError
from bundler.format.manifest import Environment


@dataclass(frozen=True)
class Failure:
    environment: Environment
    what: str  # such as "import fastai fails"
    error: str  # one line
    hint: str
    marks: frozenset[str] = frozenset()  # two failures are the same fault if they share one
    progress: tuple[int, ...] = ()  # how far the checks came before it; greater is further
    suspects: tuple[str, ...] = ()  # the packages of which an older release may help, the likeliest first
    is_from_run: bool = False  # whether code had to run to show it, as it does not in every fetch
    too_old: str | None = None  # a suspect that needs an older Python, as its older releases will too
    missing_module: str | None = None  # what the first suspect imported, and nothing in the bundle provides
    fixes: tuple[AnyAdjustment, ...] = ()  # adjustments that are known to cure it, and so are made with no search
    fallback: AnyAdjustment | None = None  # for a lesser fault: if nothing cures it, this lets the check go on
    details: tuple[str, ...] = ()  # lines to show before the error, such as the end of a traceback

    def is_same_fault(self, other: Failure) -> bool:
        return not self.marks.isdisjoint(other.marks)


class FailedCheckError(NoSolutionError):
    """Other releases may pass the check."""

    def __init__(self, failure: Failure, *tried: str, is_cut_short: bool = False) -> None:
        super().__init__(failure.what, *failure.details, failure.error, *tried, hint=failure.hint)
        self.failure = failure
        self.is_cut_short = is_cut_short  # whether remedies were left untried
