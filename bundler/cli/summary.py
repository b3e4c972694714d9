"""Formats a manifest for `show` and `fetch`, and the changes of an `install` or a `rollback`."""

from __future__ import annotations

import textwrap
from collections import Counter
from typing import TYPE_CHECKING, Iterator, Sequence

from bundler.cli.console import Console, table
from bundler.format.manifest import AnyManifest, Environment, Package, PlannedFile, RehearsalRecord, packages_of
from bundler.system import text

if TYPE_CHECKING:
    from bundler.install.options import Change

_DONE = {"install": "installed", "replace": "replaced", "repair": "repaired", "remove": "removed", "keep": "unchanged"}
_WIDTH = 100
_MOST_NAMED = 8
_LARGEST_NAMED = 3


def _size_of(files: Sequence[PlannedFile]) -> str:
    if any(file.size is None for file in files):
        return "?"
    return text.size(sum(file.size or 0 for file in files))


def _needs(environment: Environment) -> list[str]:
    needs = environment.needs
    phrases = [
        (needs.glibc, "glibc {}"),
        (needs.glibcxx, "GLIBCXX_{}"),
        (needs.macos, "macOS {}"),
        (needs.requires_python, "Python {}"),
        (needs.r_series, "R {}") if needs.r_series else (needs.r_version, "R {} or later"),
        (needs.driver, "driver {}"),
        (" ".join(needs.gpu_architectures), "a GPU that runs {}"),
        (needs.vc_runtime, "the Visual C++ runtime"),
        (needs.compiler, "a compiler"),
        (", ".join(needs.from_system.names()), "the target's own {}"),
    ]
    return [phrase.format(need) for need, phrase in phrases if need]


def _heading(environment: Environment, console: Console) -> Iterator[str]:
    what = f"{environment.backend} {environment.kind}"
    yield from console.out.paragraph(f"{what} for {environment.target.describe()}", lead=what, bold=True)
    if needs := _needs(environment):
        yield from console.wrapped(f"needs {', '.join(needs)}", "  ")
    for name, value in environment.variables.items():
        yield f"  sets {name}={value}"


def _row(package: Package, manifest: AnyManifest) -> tuple[str, str, str, str]:
    files = manifest.files_of(package)
    carried = [file for file in files if file.carried]
    remarks = [text.plural(len(files), "file")] if len(files) > 1 else []
    if not carried:
        remarks.append("in the base")
    elif len(carried) < len(files):
        remarks.append(f"{len(files) - len(carried)} of them in the base")
    return f"  {package.name}", text.short_version(package.version), _size_of(files), ", ".join(remarks)


def contents(manifest: AnyManifest, console: Console) -> Iterator[str]:
    """Every package, and all that each rehearsal found."""
    for environment in manifest.environments:
        yield from _heading(environment, console)
        yield from table([_row(package, manifest) for package in environment.packages], right=[2])
        for record in manifest.rehearsals_of(environment):
            yield from console.wrapped(record.describe(), "  ")
            for label, phrases in _rehearsal_details(record):
                yield from console.wrapped(f"{label}: {phrases}", "    ")
    if manifest.added:
        yield "added files"
        yield from table([(f"  {file.path}", _size_of([file])) for file in manifest.added], right=[1])


def _rehearsal_details(record: RehearsalRecord) -> Iterator[tuple[str, str]]:
    yield "passed", ", ".join(record.passed)
    if record.script:
        yield "the job", record.script
    for change in record.changes:
        yield "changed", change
    for gap in record.not_proved:
        yield "not proved", gap


def brief(manifest: AnyManifest, console: Console) -> Iterator[str]:
    """A few lines for each environment, and how an update differs from its base."""
    for environment in manifest.environments:
        yield from _heading(environment, console)
        yield from console.wrapped(_requested(environment), "  ")
        for record in manifest.rehearsals_of(environment):
            yield from console.wrapped(record.describe(), "  ")
    if manifest.base:
        yield from console.wrapped(f"an update to {manifest.base_label}")
        for change in manifest.changes or ["nothing changed since the base"]:
            yield f"  {change}"


def _requested(environment: Environment) -> str:
    packages = sorted(environment.packages, key=lambda package: not package.requested)
    names = [f"{package.name} {text.short_version(package.version)}".strip() for package in packages]
    requested_count = sum(package.requested for package in packages)
    return text.some(names, min(requested_count, _MOST_NAMED)) or "no packages"


def largest(manifest: AnyManifest) -> str:
    """A sentence on where most of the bytes go."""
    sizes = {file.name: file.size or 0 for file in manifest.added if file.carried}
    for package in packages_of(manifest.environments):
        sizes[package.name] = sum(file.size or 0 for file in manifest.files_of(package) if file.carried)
    names = sorted((name for name in sizes if sizes[name]), key=sizes.__getitem__, reverse=True)
    if len(names) <= _LARGEST_NAMED:
        return ""
    return f"The largest are {text.listing(f'{name} ({text.size(sizes[name])})' for name in names[:_LARGEST_NAMED])}."


def total(manifest: AnyManifest) -> str:
    unknown = " and more" if any(file.size is None for file in manifest.carried) else ""
    return f"{text.plural(len(manifest.carried), 'file')}, {text.size(manifest.carried_size)}{unknown}"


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
