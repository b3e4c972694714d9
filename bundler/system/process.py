"""Runs another program to its end, and returns what it printed."""

from __future__ import annotations

import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Mapping, Sequence

from bundler.system import text


@dataclass(frozen=True)
class Completed:
    exit_code: int
    stdout: bytes
    stderr: bytes

    @property
    def ok(self) -> bool:
        return self.exit_code == 0

    @property
    def output(self) -> str:
        """All that it printed, for a message: stderr, then stdout."""
        return text.decode(self.stderr + self.stdout).strip()

    def last_errors(self, count: int) -> list[str]:
        """The last lines of its stderr, which usually say why it failed."""
        return [line.strip() for line in text.decode(self.stderr).strip().splitlines()[-count:]]


def run(
    command: Sequence[str | Path],
    *,
    stdin: bytes = b"",
    folder: Path | str | None = None,
    environment: Mapping[str, str] | None = None,
) -> Completed:
    """The program never reads the user's terminal. Raises OSError if it cannot be started."""
    arguments = [str(argument) for argument in command]
    result = subprocess.run(arguments, input=stdin, capture_output=True, cwd=folder, env=environment)
    return Completed(result.returncode, result.stdout, result.stderr)
