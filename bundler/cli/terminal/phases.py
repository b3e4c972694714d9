"""Shows progress on stderr: a line for each phase with the time that it took, and a bar while bytes move."""

from __future__ import annotations

import posixpath
import threading
import time
from contextlib import contextmanager
from typing import Any, Iterable, Iterator

from bundler.cli.terminal.screen import Screen, Styled, printable
from bundler.events import Advance, ignore_progress
from bundler.system import text

# The file's name is last, so that it is what a narrow window cuts off.
_BAR = "{desc} {percentage:3.0f}% {bar:10} {n_fmt}B/{total_fmt}B, {remaining} left{postfix}"


class Phases:
    """May be called from any thread. Where the screen cannot redraw, each phase is one plain line as it begins."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._lock = threading.RLock()
        self._phase: str | None = None  # its label
        self._started = 0.0
        self._line_is_open = False  # the cursor is still behind the phase's label
        self._bar: Any = None
        self._in_progress: list[str] = []

    def begin(self, label: str) -> None:
        """A phase lasts until the next begins, or until :meth:`end`."""
        with self._lock:
            if self._bar is not None or not self._screen.can_redraw:
                self.interject([label])
                return
            self.end()
            self._phase = label
            self._started = time.monotonic()
            self._open_line(label)

    def end(self, *, failed: bool = False) -> None:
        with self._lock:
            phase, self._phase = self._phase, None
            if failed or not phase:
                self._close_line()
                return
            if not self._line_is_open:
                self._open_line(phase)
            self._close_line(duration(time.monotonic() - self._started))

    def interject(self, lines: Iterable[str]) -> None:
        """Write whole lines in the middle of a phase."""
        with self._lock:
            self._close_line()
            if self._bar is not None:
                self._bar.clear()
            for line in lines:
                self._screen.write(line)
            if self._bar is not None:
                self._bar.refresh()

    def _open_line(self, label: str) -> None:
        self._screen.write(f"{label} ... ", end_line=False)
        self._line_is_open = True

    def _close_line(self, ending: str = "") -> None:
        if self._line_is_open:
            self._screen.write(Styled(self._screen.style(ending, dim=True)))
            self._line_is_open = False

    @contextmanager
    def bar(self, label: str, total: int) -> Iterator[Advance]:
        if self._bar is not None or not self._screen.can_redraw:
            self.interject([f"{label} ({text.size(total)})"])
            yield ignore_progress
            return
        from tqdm import tqdm  # it takes a while to load, and a script never needs it

        self.end()
        started = time.monotonic()
        bar = tqdm(
            desc=label,
            total=total or 1,
            unit_scale=True,
            bar_format=_BAR,
            dynamic_ncols=True,
            smoothing=0.1,
            miniters=0,
            leave=False,
        )

        def advance(count: int) -> None:
            with self._lock:
                bar.update(count)

        self._bar = bar
        try:
            yield advance
        finally:
            with self._lock:
                self._bar = None
                bar.close()
        with self._lock:
            self._open_line(f"{label} {text.size(total)}")
            self._close_line(_duration_and_rate(time.monotonic() - started, total))

    @contextmanager
    def working_on(self, path: str) -> Iterator[None]:
        """Show a file behind the bar. Of several, the one that has been going longest is the one being waited for."""
        name = printable(posixpath.basename(path))
        with self._lock:
            self._in_progress.append(name)
            self._show_name()
        try:
            yield
        finally:
            with self._lock:
                self._in_progress.remove(name)
                self._show_name()

    def _show_name(self) -> None:
        if self._bar is not None:
            self._bar.set_postfix_str(self._in_progress[0] if self._in_progress else "", refresh=False)


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, whole_seconds = divmod(round(seconds), 60)
    return f"{minutes} min {whole_seconds} s"


def _duration_and_rate(seconds: float, total: int) -> str:
    if seconds < 1:  # too short for a rate to mean anything
        return duration(seconds)
    return f"{duration(seconds)}, {text.size(int(total / seconds))}/s"
