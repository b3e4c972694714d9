"""What every command shares: its flags, its output, and the one place where a failure becomes a message."""

from __future__ import annotations

import dataclasses
import functools
import json
import signal
import threading
from contextlib import contextmanager, suppress
from typing import Any, Callable, Iterator, Sequence

import click

from bundler.cli.terminal.help import GroupedCommand
from bundler.cli.terminal.phases import Phases
from bundler.cli.terminal.screen import Screen, notes_by_weight, single_note
from bundler.errors import BundleError, causes_of, from_os_error
from bundler.events import SUGGESTION, Advance, Listener, Note, ignore_progress
from bundler.system.signals import Terminated, unwinding_on_signals

_ENDED_BY_SIGNAL = 128  # plus the signal's number, as shells report it


def _as_json_value(value: object) -> object:
    """For what json has no form for: a record, or a path."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    return str(value)


class Console(Listener):
    """Results go to stdout; progress and notes go to stderr."""

    def __init__(self, *, as_json: bool = False, quiet: bool = False, verbose: bool = False) -> None:
        self.as_json = as_json
        self.verbose = verbose
        self.notes: list[Note] = []
        self.out = Screen(err=False)
        self._err = Screen(err=True)
        self._phases = Phases(self._err)
        self._quiet = quiet
        self._notes_lock = threading.Lock()
        self._is_gathering = False
        self._gathered: list[Note] = []

    def step(self, text: str) -> None:
        if not self._quiet:
            self._phases.begin(text)

    def aside(self, text: str) -> None:
        """Words for the user that are neither a result nor a phase of the work."""
        if not self._quiet:
            self._phases.interject([text])

    def detail(self, text: str) -> None:
        if self.verbose:
            self._phases.interject([f"  {text}"])

    def note(self, note: Note) -> None:
        with self._notes_lock:
            if note in self.notes:
                return
            self.notes.append(note)
            if note.topic == SUGGESTION or (self._quiet and not note.warning):
                return
            if self._is_gathering:
                self._gathered.append(note)
                return
        self._phases.interject(single_note(note, self._err))

    @contextmanager
    def gathering_notes(self) -> Iterator[None]:
        """On a terminal, save the notes up and lay them out together. A log gets each as a line, when it is taken."""
        self._is_gathering = self._err.is_terminal
        failed = True
        try:
            yield
            failed = False
        finally:
            self._is_gathering = False
            self._show_gathered_notes(failed=failed)

    def end_with_suggestions(self) -> None:
        for note in self.notes:
            if note.topic == SUGGESTION and not self._quiet:
                self._phases.interject(single_note(note, self._err))

    def _show_gathered_notes(self, *, failed: bool = False) -> None:
        with self._notes_lock:
            gathered, self._gathered = self._gathered, []
        if gathered:
            with suppress(OSError):  # after a hang-up there is no terminal to write to
                self._phases.end(failed=failed)
                self._phases.interject(["", *notes_by_weight(gathered, self._err), ""])

    @contextmanager
    def progress(self, label: str, total: int) -> Iterator[Advance]:
        # A long wait begins, and a note may be the reason not to sit through it.
        self._show_gathered_notes()
        if self._quiet:
            yield ignore_progress
            return
        with self._phases.bar(label, total) as advance:
            yield advance

    @contextmanager
    def working_on(self, name: str) -> Iterator[None]:
        with self._phases.working_on(name):
            yield

    def wrapped(self, text: str, indent: str = "") -> list[str]:
        """A sentence or a long list as lines of a result, which fit the terminal if there is one."""
        return self.out.paragraph(text, indent=indent)

    def result(self, data: object, lines: Sequence[str], *, always: bool = False) -> None:
        """*always* is for a command whose output is its whole point, which -q then leaves alone."""
        self._phases.end()
        if self.as_json:
            click.echo(json.dumps(data, indent=1, sort_keys=True, default=_as_json_value))
        elif always or not self._quiet:
            for line in lines:
                self.out.write(line)

    def error(self, error: BundleError) -> int:
        """Print it, and return its exit code."""
        lines = self._err.paragraph(f"error: {error.what}", lead="error:", fg="red", bold=True)
        for reason in error.why:
            lines += self._err.paragraph(reason, indent="  ")
        if self.verbose:
            lines += [f"  caused by {type(cause).__name__}: {cause}" for cause in causes_of(error)]
        if error.hint:
            lines += self._err.paragraph(f"hint: {error.hint}", lead="hint:", fg="green", bold=True)
        self._phases.end(failed=True)
        self._phases.interject(lines)
        return error.exit_code

    def error_as_json(self, error: BundleError) -> None:
        facts = {"what": error.what, "why": error.why, "hint": error.hint, "exit_code": error.exit_code}
        self.result({"error": facts}, [])

    def interrupted(self) -> None:
        with suppress(OSError):  # after a hang-up there is no terminal to write to
            self._phases.end(failed=True)
            self._phases.interject(["", "interrupted; run the same command again to go on"])


def table(rows: Sequence[Sequence[object]], right: Sequence[int] = (), indent: str = "") -> list[str]:
    """Columns lined up; those numbered in *right* on their right edge."""
    cells = [list(map(str, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    lines = []
    for row in cells:
        padded = [cell.rjust(widths[i]) if i in right else cell.ljust(widths[i]) for i, cell in enumerate(row)]
        lines.append(indent + "  ".join(padded).rstrip())
    return lines


def _run(function: Callable[..., int | None], console: Console, options: dict[str, Any]) -> int:
    """Run a command, and turn each failure that is no surprise into a message and an exit code."""
    try:
        return function(console, **options) or 0
    except BrokenPipeError:
        raise
    except (BundleError, OSError) as caught:
        error = caught if isinstance(caught, BundleError) else from_os_error(caught)
        exit_code = console.error(error)
        console.error_as_json(error)
        return exit_code
    except (KeyboardInterrupt, click.Abort) as interrupt:
        console.interrupted()
        signal_number = interrupt.signal_number if isinstance(interrupt, Terminated) else signal.SIGINT
        return _ENDED_BY_SIGNAL + signal_number


def command(name: str) -> Callable[[Callable[..., int | None]], click.Command]:
    """Make a command of a function that takes a Console first, and may return an exit code."""

    def decorate(function: Callable[..., int | None]) -> click.Command:
        @functools.wraps(function)
        def run(as_json: bool, quiet: bool, verbose: bool, **options: Any) -> None:
            console = Console(as_json=as_json, quiet=quiet, verbose=verbose)
            with unwinding_on_signals():
                exit_code = _run(function, console, options)
            click.get_current_context().exit(exit_code)

        subcommand = click.command(name, cls=GroupedCommand)(run)
        subcommand.params += [
            click.Option(["--json", "as_json"], is_flag=True, help="Print the result as JSON."),
            click.Option(["-q", "--quiet"], is_flag=True, help="Print only warnings and errors."),
            click.Option(
                ["-v", "--verbose"], is_flag=True, help="Print more: each request and retry, and an error's causes."
            ),
        ]
        return subcommand

    return decorate
