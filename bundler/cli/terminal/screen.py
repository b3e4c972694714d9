"""Writes lines, paragraphs and notes to stdout or stderr, wrapped and coloured if it is a terminal."""

from __future__ import annotations

import os
import re
import shutil
import sys
import textwrap
from typing import Any, Iterable, TextIO

import click

from bundler.events import Note, by_heading

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_COMMAND = re.compile(r"`[^`]*`")
_UNBREAKABLE_SPACE = "\0"
_WIDEST = 120  # longer lines are hard to read, however wide the window
_NARROWEST = 30
_LONGEST_LEAD = 60


class Styled(str):
    """A line that :class:`Screen` has laid out. It alone may hold escape sequences."""


def printable(text: str) -> str:
    """Replace control characters, so that text from a bundle or a server cannot steer the terminal."""
    return _CONTROL.sub("?", text)


class Screen:
    def __init__(self, *, err: bool) -> None:
        self._err = err

    @property
    def _stream(self) -> TextIO:
        return sys.stderr if self._err else sys.stdout

    @property
    def is_terminal(self) -> bool:
        return self._stream.isatty()

    @property
    def can_redraw(self) -> bool:
        return self.is_terminal and os.environ.get("TERM") != "dumb"

    @property
    def width(self) -> int:
        try:
            size_of_this_stream = os.get_terminal_size(self._stream.fileno())
        except (OSError, ValueError):
            size_of_this_stream = os.terminal_size((80, 24))
        # shutil honours COLUMNS, but asks only stdout, which may be a pipe while stderr is not.
        columns = shutil.get_terminal_size(size_of_this_stream).columns or 80
        return max(_NARROWEST, min(_WIDEST, columns - 1))

    def style(self, text: str, **style: Any) -> str:
        """*style* is as for ``click.style``. The convention of NO_COLOR is that any value but an empty one counts."""
        has_colour = self.can_redraw and not os.environ.get("NO_COLOR")
        return click.style(text, **style) if has_colour and text and style else text

    def paragraph(self, text: str, *, indent: str = "", hang: str = "  ", lead: str = "", **style: Any) -> list[str]:
        """*text* as lines that fit, with *lead*, the words that it begins with, in *style*.

        *hang* is added to *indent* on each line but the first. Only a terminal's lines are wrapped, so that a log can
        be searched for a whole message.
        """
        lines = self._wrap(printable(text), indent, indent + hang)
        words_to_style = len(lead.split())
        styled: list[str] = []
        for line in lines:
            words = list(re.finditer(r"\S+", line))[:words_to_style]
            words_to_style -= len(words)
            start, end = (words[0].start(), words[-1].end()) if words else (0, 0)
            styled.append(Styled(line[:start] + self.style(line[start:end], **style) + line[end:]))
        return styled

    def _wrap(self, text: str, first_indent: str, later_indent: str) -> list[str]:
        lines = []
        for number, source_line in enumerate(text.split("\n")):
            indent = later_indent if number else first_indent
            if not self.is_terminal:
                lines.append(indent + source_line)
                continue
            # A command, a path or an address that is broken over two lines can no longer be copied.
            joined = _COMMAND.sub(lambda command: command[0].replace(" ", _UNBREAKABLE_SPACE), source_line)
            wrapped = textwrap.wrap(
                joined,
                self.width,
                initial_indent=indent,
                subsequent_indent=later_indent,
                break_long_words=False,
                break_on_hyphens=False,
            )
            lines += [line.replace(_UNBREAKABLE_SPACE, " ") for line in wrapped] or [""]
        return lines

    def write(self, line: str, *, end_line: bool = True) -> None:
        click.echo(line if isinstance(line, Styled) else printable(line), err=self._err, nl=end_line)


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
