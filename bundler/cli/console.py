"""What every command shares: its flags, its output, and the one place where a failure becomes a message."""

from __future__ import annotations

import dataclasses
import functools
import json
import re
import signal
import sys
import threading
from contextlib import contextmanager, suppress
from typing import Any, Callable, Iterator, Sequence

import click

from bundler.errors import BundleError, causes_of, from_os_error
from bundler.events import Advance, Listener, Note, ignore_progress
from bundler.system import text
from bundler.system.signals import Terminated, unwinding_on_signals

_ENDED_BY_SIGNAL = 128  # plus the signal's number, as shells report it
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _plain(value: object) -> object:
    return dataclasses.asdict(value) if dataclasses.is_dataclass(value) and not isinstance(value, type) else str(value)


def _echo(line: str, *, err: bool = False) -> None:
    """Text from a bundle or a server must not steer the terminal."""
    click.echo(_CONTROL.sub("?", line), err=err)


class Console(Listener):
    """Results go to stdout; progress and notes go to stderr."""

    def __init__(self, as_json: bool, quiet: bool, verbose: bool) -> None:
        self.as_json, self._quiet, self._verbose = as_json, quiet, verbose
        self.notes: list[Note] = []
        self._bar: Any = None
        self._lock = threading.RLock()

    def _aside(self, line: str) -> None:
        with self._lock:
            if self._bar:
                self._bar.clear()
            _echo(line, err=True)

    def step(self, text: str) -> None:
        if not self._quiet:
            self._aside(text)

    def detail(self, text: str) -> None:
        if self._verbose:
            self._aside(f"  {text}")

    def note(self, note: Note) -> None:
        if note not in self.notes:
            self.notes.append(note)
            if note.warning or not self._quiet:
                self._aside(f"{'warning' if note.warning else 'note'}: {note.text}")

    @contextmanager
    def progress(self, label: str, total: int) -> Iterator[Advance]:
        if self._quiet or not sys.stderr.isatty():
            self.step(f"{label} ({text.size(total)})")
            yield ignore_progress
            return
        from tqdm import tqdm

        with tqdm(desc=label, total=total, unit="B", unit_scale=True, dynamic_ncols=True, smoothing=0.1) as bar:

            def advance(count: int) -> None:
                with self._lock:
                    bar.update(count)

            self._bar = bar
            try:
                yield advance
            finally:
                self._bar = None

    def result(self, data: object, lines: Sequence[str], *, always: bool = False) -> None:
        """*always* is for a command whose output is its whole point, which -q then leaves alone."""
        if self.as_json:
            click.echo(json.dumps(data, indent=1, sort_keys=True, default=_plain))
        elif always or not self._quiet:
            for line in lines:
                _echo(line)

    def error(self, error: BundleError) -> None:
        self._aside(f"error: {error}")
        if self._verbose:
            for cause in causes_of(error):
                self._aside(f"  caused by {type(cause).__name__}: {cause}")
        if error.hint:
            self._aside(f"hint: {error.hint}")

    def error_as_json(self, error: BundleError) -> None:
        self.result(
            {"error": {"what": error.what, "why": error.why, "hint": error.hint, "exit_code": error.exit_code}}, []
        )


def table(rows: Sequence[Sequence[object]], right: Sequence[int] = ()) -> list[str]:
    """Columns lined up; those numbered in *right* on their right edge."""
    widths = [max(len(str(row[column])) for row in rows) for column in range(len(rows[0]))] if rows else []
    return [
        "  ".join(
            f"{cell!s:{'>' if column in right else '<'}{widths[column]}}" for column, cell in enumerate(row)
        ).rstrip()
        for row in rows
    ]


def _run(function: Callable[..., int | None], console: Console, options: dict[str, Any]) -> int:
    """Run a command, and turn each failure that is no surprise into a message and an exit code."""
    try:
        return function(console, **options) or 0
    except BrokenPipeError:
        raise
    except (BundleError, OSError) as caught:
        error = caught if isinstance(caught, BundleError) else from_os_error(caught)
        console.error(error)
        console.error_as_json(error)
        return error.exit_code
    except (KeyboardInterrupt, click.Abort) as interrupt:
        with suppress(OSError):  # after a hang-up there is no terminal to write to
            _echo("\ninterrupted; run the same command again to go on", err=True)
        signal_number = interrupt.signal_number if isinstance(interrupt, Terminated) else signal.SIGINT
        return _ENDED_BY_SIGNAL + signal_number


def command(name: str) -> Callable[[Callable[..., int | None]], click.Command]:
    """Make a command of a function that takes a Console first, and may return an exit code."""

    def decorate(function: Callable[..., int | None]) -> click.Command:
        @functools.wraps(function)
        def run(as_json: bool, quiet: bool, verbose: bool, **options: Any) -> None:
            console = Console(as_json, quiet, verbose)
            with unwinding_on_signals():
                exit_code = _run(function, console, options)
            click.get_current_context().exit(exit_code)

        subcommand = click.command(name)(run)
        subcommand.params += [
            click.Option(["--json", "as_json"], is_flag=True, help="Print the result as JSON."),
            click.Option(["-q", "--quiet"], is_flag=True, help="Print only warnings and errors."),
            click.Option(
                ["-v", "--verbose"], is_flag=True, help="Print each request and retry too, and what caused an error."
            ),
        ]
        return subcommand

    return decorate
