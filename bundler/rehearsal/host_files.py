"""Finds the file of this host's that a job failed for want of. A twin hides it, as the target will not have it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bundler.checks.failure import Failure
from bundler.rehearsal.sandbox import Sandbox
from bundler.rehearsal.steps import StepReport
from bundler.system import text

# In quotes, as Python gives it, or bare.
_PATH = re.compile(r"""'(/[^']+)'|"(/[^"]+)"|(?<![\w./~-])(/[^\s'":,;()]*[^\s'":,;().])""")
_OF_THE_SYSTEM = ("bin", "dev", "lib", "lib64", "proc", "sbin", "sys", "usr")


def with_hint_on_host_file(failure: Failure, step: StepReport, sandbox: Sandbox) -> Failure:
    """No other release of a package would help, so none is tried."""
    for inside in _paths_in(step):
        in_home = inside.is_relative_to(sandbox.home)
        on_host = Path.home() / inside.relative_to(sandbox.home) if in_home else inside
        if _is_hidden(on_host, sandbox) and os.path.exists(on_host) and not failure.fixes:
            hint = (
                f"it reads {on_host}, which is on this host and would not travel: carry it with "
                f"`--add {text.quoted(on_host)}`, and have the job read it from its own folder"
            )
            error = failure.error.replace(str(sandbox.home), "~")
            return replace(failure, error=error, hint=hint, suspects=(), missing_module=None)
    return failure


def _paths_in(step: StepReport) -> Iterator[Path]:
    for error in step.errors:
        for match in _PATH.finditer(error.message):
            yield Path(match[match.lastindex or 0])


def _is_hidden(path: Path, sandbox: Sandbox) -> bool:
    if path == Path.home() or sandbox.folder.is_relative_to(path) or path.is_relative_to(sandbox.folder):
        return False
    return path.parts[1] not in _OF_THE_SYSTEM
