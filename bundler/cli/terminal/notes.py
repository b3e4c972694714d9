"""Notes under headings, so that their weight shows before their words are read."""

from __future__ import annotations

from typing import Iterable

from bundler.cli.terminal.screen import Screen
from bundler.events import Note, by_heading

_LONGEST_LEAD = 60


def single_note(note: Note, screen: Screen) -> list[str]:
    label = "warning:" if note.warning else "note:"
    return screen.paragraph(f"{label} {note.text}", lead=label, bold=True, fg=_colour(note))


def notes_by_weight(notes: Iterable[Note], screen: Screen) -> list[str]:
    """The warnings come last, where the eye is when the output stops."""
    lines = []
    for heading, group in by_heading(notes).items():
        lines += screen.paragraph(heading, lead=heading, bold=True, fg=_colour(group[0]))
        for note in group:
            lines += screen.paragraph(note.text, indent="  ", lead=_what_was_done(note), bold=True)
    return lines


def _colour(note: Note) -> str:
    return "yellow" if note.warning else "cyan"


def _what_was_done(note: Note) -> str:
    """Most notes are worded as WHAT: WHY."""
    what, colon, _ = note.text.partition(": ")
    return what if colon and len(what) <= _LONGEST_LEAD else ""
