"""The changes of an install or a rollback, in words."""

from __future__ import annotations

import textwrap
from collections import Counter
from typing import Iterator, Sequence

from bundler.install.options import Change
from bundler.system import text

_DONE = {"install": "installed", "replace": "replaced", "repair": "repaired", "remove": "removed", "keep": "unchanged"}
_WIDTH = 100


def change_lines(changes: Sequence[Change], dry_run: bool) -> Iterator[str]:
    """What is new runs on in one paragraph, so that a hundred packages fit a screen. Any other change gets a line."""
    new = [f"{change.name}=={change.version}" for change in changes if change.action == "install"]
    if new:
        paragraph = " ".join(["would install" if dry_run else "installed", *new])
        yield from textwrap.wrap(
            paragraph, _WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
        )
    for change in changes:
        if change.action not in ("install", "keep"):
            verb = f"would {change.action}" if dry_run else _DONE[change.action]
            versions = dict.fromkeys(version for version in (change.previous, change.version) if version)
            yield f"{verb} {change.name} {' -> '.join(versions)}"


def tally(changes: Sequence[Change]) -> str:
    """``2 installed and 30 unchanged``"""
    counts = Counter(change.action for change in changes)
    return text.listing(f"{counts[action]} {done}" for action, done in _DONE.items() if counts[action]) or "no packages"
