"""How the library tells its caller what is going on."""

from __future__ import annotations

from contextlib import contextmanager
from dataclasses import dataclass
from typing import Callable, Iterator

Advance = Callable[[int], object]

# The topics of a note. The terminal and the review page gather the notes of one topic under one heading.
HELD_BACK = "held-back"  # an older version was taken, or something was left out, and why
TARGET = "target"  # what was assumed about the target, or what it must have


@dataclass(frozen=True)
class Note:
    """A choice that the user did not make, with its reason. A warning is one that may hurt."""

    subject: str
    text: str
    warning: bool = False
    topic: str = ""  # one of the above, or none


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

    @contextmanager
    def working_on(self, name: str) -> Iterator[None]:
        """Within :meth:`progress`, the file or package *name* is being read or written. Several may be at once."""
        yield


SILENT = Listener()
