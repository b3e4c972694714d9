"""How the library tells its caller what is going on."""

from __future__ import annotations

from contextlib import contextmanager
from dataclasses import dataclass
from typing import Callable, Iterator

Advance = Callable[[int], object]


@dataclass(frozen=True)
class Note:
    """A choice that the user did not make, with its reason. A warning is one that may hurt."""

    subject: str
    text: str
    warning: bool = False


def ignore_progress(count: int) -> None:
    """The :data:`Advance` of work that nobody watches."""


class Listener:
    """Takes events, from any thread. This one ignores them all; override what you want to hear."""

    def step(self, text: str) -> None:
        """A stage of the work begins."""

    def detail(self, text: str) -> None:
        """Something that only matters when looking for a fault."""

    def note(self, note: Note) -> None:
        """Something that the user should know."""

    @contextmanager
    def progress(self, label: str, total: int) -> Iterator[Advance]:
        """Yield a function that is called with each further count of bytes, out of *total*."""
        yield ignore_progress


SILENT = Listener()
