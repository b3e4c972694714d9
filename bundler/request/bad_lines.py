"""Requirement lines that cannot work as they are written, and the one error that lists them all."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from bundler.errors import BundleError, UsageError
from bundler.system import text

MOST_SHOWN = 20


@dataclass(frozen=True)
class BadLine:
    text: str  # its place, its words and its fault, with the fix unless a flag is that
    name: str = ""  # of its package, if that can be told
    is_source: bool = False  # then --build-sdists cures it
    cure: str | None = None  # another flag that does, in words


def bad_lines_error(lines: Sequence[BadLine], kind: type[BundleError] = UsageError) -> BundleError:
    needing_edits = [line for line in lines if not (line.is_source or line.cure)]
    if len(lines) > MOST_SHOWN:
        # The hint speaks for those that a flag cures, so they are the first to be cut.
        lines = sorted(lines, key=lambda line: line not in needing_edits)
    shown = text.some_lines([line.text for line in lines], MOST_SHOWN)

    steps = list(dict.fromkeys(line.cure for line in lines if line.cure))
    names = list(dict.fromkeys(line.name for line in lines if line.is_source))
    if names:
        what = text.some(names, 6) if all(names) else "the source"
        steps.append(f"add --build-sdists to build {what} here, which runs {'their' if names[1:] else 'its'} code")
    if needing_edits:
        steps.append(_how_to_edit(needing_edits, are_all=not steps))
    return kind(f"the requirements have {text.plural(len(lines), 'problem')}", *shown, hint="; and ".join(steps))


def _how_to_edit(lines: Sequence[BadLine], *, are_all: bool) -> str:
    step = "nothing was changed or unpinned; mend them" if are_all else "mend the rest"
    if all(line.name for line in lines):
        step += ", or replace them with --override FILE"
    return step
