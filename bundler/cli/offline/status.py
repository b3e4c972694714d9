"""`bundle status` and `bundle rollback`"""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from typing import Any, Iterator, Sequence

import click

from bundler.cli import options
from bundler.cli.console import Console, command, table
from bundler.cli.options import PATH
from bundler.cli.summary import change_lines, tally
from bundler.errors import IntegrityError
from bundler.install import lower_layer
from bundler.install.differences import Difference
from bundler.install.rollback import Rollback, rollback
from bundler.install.status import Status, status
from bundler.system import text

_MOST_FILES_LISTED = 20  # for one package

_destination = options.together(
    click.option("--venv", type=PATH, help="The environment. By default the active one, else ./bundle-env."),
    click.option("--interpreter", metavar="EXE", help="The Python that was installed into. For R: Rscript."),
    click.option("--prefix", type=PATH, help="Where libtorch, lantern or source trees were installed."),
    click.option("--r-library", type=PATH, help="The R library that was installed into."),
)


def _history(report: Status) -> Iterator[str]:
    yield f"History of {text.listing(map(str, report.destinations))}, the oldest first:"
    rows = []
    for event in report.history:
        install = event.install
        what = f"installed {install.label}" if install else f"rolled back from state {event.previous_state}"
        signed = f"signed by {install.signer}" if install and install.signer else ""
        rows.append((f"state {event.state}", event.date or "date not recorded", what, signed))
    yield from table(rows, indent="  ")
    if report.kept:
        states = (
            f"{kept.state} ({text.size(kept.size) if kept.state else 'before any install'})" for kept in report.kept
        )
        yield f"`rollback --to` can go to state {text.listing(states, 'or')}."
    if report.rollback_size:
        yield f"What is kept for that takes {text.size(report.rollback_size)}, which `rollback --discard` frees."


def _inventory(report: Status) -> Iterator[str]:
    yield from _history(report)
    labels = {install.id: install.label for install in report.installs}
    by_bundle = defaultdict(list)
    for package in report.packages:
        by_bundle[labels.get(package.bundle or "", "a bundle that was not recorded")].append(package)
    for label, packages in by_bundle.items():
        yield f"From {label}:"
        yield from table([(package.name, package.version, package.role) for package in packages], indent="  ")
    if report.others:
        yield "From other tools:"
        others = [
            (other.name, other.version, other.installer or "unknown", "added since" if other.added else "")
            for other in report.others
        ]
        yield from table(others, indent="  ")
    if report.lower and report.lower.packages:
        yield f"From the lower layer, {report.lower.root}:"
        own = {(package.name, package.role) for package in report.packages}
        rows = [
            (each.name, each.version, each.role, "hidden by this venv's" if (each.name, each.role) in own else "")
            for each in report.lower.packages
        ]
        yield from table(rows, indent="  ")


def _difference_lines(differences: Sequence[Difference]) -> Iterator[str]:
    by_package = defaultdict(list)
    for difference in differences:
        by_package[difference.package].append(difference)
    for package, package_differences in by_package.items():
        owner = f" (of {package})" if package else ""
        for difference in package_differences[:_MOST_FILES_LISTED]:
            yield f"{difference.kind} {difference.path}{owner}"
        if unlisted := package_differences[_MOST_FILES_LISTED:]:
            yield f"and {len(unlisted)} more{owner}, which --json lists"


def _not_as_installed(report: Status) -> IntegrityError:
    reasons = [other.describe() for other in report.others if other.added]
    reasons += _difference_lines(report.differences)
    if report.lower and not report.lower.reachable:
        reasons.append(f"the lower layer, {report.lower.root}, is gone, cannot be read, or has another Python now")
        hint = "mount it, or install again with --layer-on the environment that has taken its place"
    elif report.lower and report.lower.changes:
        reasons += [f"in the lower layer, {lower_layer.describe(change)}" for change in report.lower.changes]
        hint = "`check` says whether the two layers still go together; the next install accepts the change"
    elif report.cut_short:
        hint = "wait for the run that is changing it, or run the install again"
    else:
        hint = (
            "`install --reinstall` puts the last bundle's files back (give an update its --base), "
            "and `install --exact` removes other packages"
        )
    return IntegrityError("it is not as it was installed", *reasons, hint=hint)


@command("status")
@_destination
def status_command(console: Console, venv: Path | None, interpreter: str | None, **given: Any) -> int:
    """List what was installed from which bundle, and what has changed since.

    Every installed file is read. The exit code is 0 if all is as it was installed, and 5 if not.
    """
    report = status(venv, interpreter, console, **given)
    lines = list(_inventory(report)) if report.installs else []
    if report.ok:
        lines.append(f"ok: {text.plural(report.files, 'file')}, all as installed")
    console.result({"ok": report.ok, **vars(report), "notes": console.notes}, lines)
    return 0 if report.ok else console.error(_not_as_installed(report))


def _rollback_lines(result: Rollback, given: dict[str, Any]) -> Iterator[str]:
    places, dry_run = text.listing(map(str, result.destinations)), given["dry_run"]
    if given["discard"]:
        yield f"{places}: {'would free' if dry_run else 'freed'} {text.size(result.kept_size)}"
        return
    yield from change_lines(result.changes, dry_run)
    if not result.undone:
        yield f"{places}: nothing to do"
    elif given["to"] is None:
        yield f"{places}: {'would undo' if dry_run else 'undid'} the install of {result.undone.label}"
    else:
        yield f"{places}: {'would leave' if dry_run else 'left'} the state of {result.undone.label}"
    if result.changes and not dry_run:
        yield f"  {tally(result.changes)}"
    if result.current:
        yield f"{'It would be' if dry_run else 'It is'} in state {result.state}, from {result.current.label}."
    if result.current and given["force"]:
        yield "`status` lists what differs from that."


@command("rollback")
@_destination
@click.option("--to", metavar="ID", help="Go to this state, back or forward: its number in `status`, or a bundle's id.")
@click.option("--discard", is_flag=True, help="Undo nothing, but delete the old files that were kept for a rollback.")
@click.option("--force", is_flag=True, help="Go on although the environment has changed since.")
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
def rollback_command(console: Console, venv: Path | None, interpreter: str | None, **given: Any) -> None:
    """Undo the last install, or go to another state that is kept. No bundle is needed."""
    result = rollback(venv, interpreter, console, **given)
    console.result({**vars(result), "notes": console.notes}, list(_rollback_lines(result, given)))
