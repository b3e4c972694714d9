"""Progress notes for long waits, and running a subprocess with a timeout on its silence."""

from __future__ import annotations

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

NOTICEABLE = 2.0  # seconds; shorter waits are reported only under -v
REMINDER = 30.0
_POLL = 0.25


def duration(seconds: float) -> str:
    if seconds >= 7200:
        return f"{seconds / 3600:.0f} hours"
    return f"{seconds / 60:.0f} minutes" if seconds >= 120 else f"{seconds:.1f} s"


class Announcer:
    """Tells of waits. A dozen connections often wait for one host, so a subject is not repeated at once."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell = tell
        self._last_told: dict[str, float] = {}
        self._lock = threading.Lock()

    def announce(self, subject: str, words: str) -> None:
        now = time.monotonic()
        with self._lock:
            if subject in self._last_told and now - self._last_told[subject] < NOTICEABLE:
                return
            self._last_told[subject] = now
        self._tell(words)


@dataclass(frozen=True)
class WatchedProcess:
    exit_code: int | None  # None if the program was ended for its silence
    output: bytes
    errors: bytes


def run_watched(
    command: Sequence[str],
    *,
    folder: Path | str | None,
    environment: Mapping[str, str],
    longest_silence: float,
    remind: Callable[[str], None],
    merge_errors: bool = False,
) -> WatchedProcess:
    """Run a program, and end it if it prints nothing for too long. *remind* is told how long it has been running."""
    # Files, not pipes: a pipe stays open for as long as any grandchild lives.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output if merge_errors else errors,
        )
        try:
            exit_code = _watch(process, lambda: _size(output) + _size(errors), longest_silence, remind)
        finally:
            process.kill()
            process.wait()
        output.seek(0)
        errors.seek(0)
        return WatchedProcess(exit_code, output.read(), errors.read())


def _watch(
    process: subprocess.Popen[bytes], printed: Callable[[], int], longest_silence: float, remind: Callable[[str], None]
) -> int | None:
    began = last_heard = last_reminded = time.monotonic()
    printed_so_far = 0
    while True:
        try:
            return process.wait(_POLL)
        except subprocess.TimeoutExpired:
            now = time.monotonic()
        if printed() > printed_so_far:
            printed_so_far, last_heard = printed(), now
        if now - last_heard > longest_silence:
            return None
        if now - last_reminded > REMINDER:
            last_reminded = now
            remind(duration(now - began))


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size
