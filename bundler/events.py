"""The listener that the library reports its steps, progress and notes to."""

from __future__ import annotations

from contextlib import contextmanager
from dataclasses import dataclass
from typing import Callable, Iterable, Iterator

Advance = Callable[[int], object]

# The topics of a note. The terminal and the review page gather the notes of one topic under one heading.
HELD_BACK = "held-back"  # an older version was taken, or something was left out, and why
TARGET = "target"  # what was assumed about the target, or what it must have
SUGGESTION = "suggestion"  # what to do next; a command ends with it

_HEADINGS = {HELD_BACK: "Held back or left out", TARGET: "What the target needs", SUGGESTION: "Suggested"}
_OTHER_HEADING = "Notes"
WARNINGS_HEADING = "Warnings"


@dataclass(frozen=True)
class Note:
    """A choice that the user did not make, with its reason. A warning is one that may hurt."""

    subject: str
    text: str
    warning: bool = False
    topic: str = ""  # one of the above, or none


def by_heading(notes: Iterable[Note]) -> dict[str, list[Note]]:
    """The notes under their headings, from the lightest to the weightiest. No heading is empty."""
    groups: dict[str, list[Note]] = {heading: [] for heading in (_OTHER_HEADING, *_HEADINGS.values(), WARNINGS_HEADING)}
    for note in notes:
        heading = WARNINGS_HEADING if note.warning else _HEADINGS.get(note.topic, _OTHER_HEADING)
        groups[heading].append(note)
    return {heading: group for heading, group in groups.items() if group}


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
