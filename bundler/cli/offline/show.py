"""`bundle show`"""

from __future__ import annotations

import difflib
from typing import Any, Iterator, Sequence

import click

from bundler.cli import options, summary
from bundler.cli.console import Console, command
from bundler.cli.terminal.notes import notes_by_weight
from bundler.errors import UsageError
from bundler.format import compare
from bundler.format.manifest import Manifest, Package


def _chain_line(chain: Sequence[Package]) -> str:
    links = [f"{package.name} {package.version}" for package in chain]
    if chain[0].requested:
        links.insert(0, "requested")
    return " -> ".join(links)


def _not_in_bundle(name: str, manifest: Manifest) -> UsageError:
    names = {package.name for environment in manifest.environments for package in environment.packages}
    near = difflib.get_close_matches(name, names, 1)
    hint = f"did you mean {near[0]}?" if near else "`show` lists what is"
    return UsageError(f"{name} is not in this bundle", hint=hint)


def _show_why(console: Console, manifest: Manifest, name: str) -> None:
    lines = []
    names_by_environment = {}
    for environment in manifest.environments:
        chains = compare.chains(environment, name)
        if not chains:
            continue
        if len(manifest.environments) > 1:
            lines.append(f"{environment.name}:")
        lines += map(_chain_line, chains)
        names_by_environment[environment.name] = [[package.name for package in chain] for chain in chains]
    if not lines:
        raise _not_in_bundle(name, manifest)
    console.result({"name": name, "chains": names_by_environment}, lines, always=True)


def _lines(manifest: Manifest, console: Console) -> Iterator[str]:
    yield from console.wrapped(f"{manifest.label}: {summary.total(manifest)}, fetched {manifest.created}")
    if manifest.base:
        yield from console.wrapped(f"an update to {manifest.base_label}")
        yield from (f"  {change}" for change in manifest.changes)
    yield from summary.contents(manifest, console)
    if manifest.notes:
        yield ""
        yield from notes_by_weight(manifest.notes, console.out)


@command("show")
@options.reading
@click.option("--why", metavar="NAME", help="Print the chain that pulled this package in.")
def show_command(console: Console, why: str | None, **reading: Any) -> None:
    """Print a bundle's target, packages, sizes and notes."""
    bundle = options.opened(**reading)
    bundle.require_intact_manifest()
    if why:
        _show_why(console, bundle.manifest, why)
    else:
        console.result(bundle.manifest.to_json(), list(_lines(bundle.manifest, console)), always=True)
