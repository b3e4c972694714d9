"""`bundle show`"""

from __future__ import annotations

import difflib
from typing import Any

import click

from bundler.cli import options, summary
from bundler.cli.console import Console, command
from bundler.errors import UsageError
from bundler.format import compare
from bundler.format.manifest import Manifest


def _why(console: Console, manifest: Manifest, name: str) -> None:
    found = {each.name: chains for each in manifest.environments if (chains := compare.chains(each, name))}
    if not found:
        near = difflib.get_close_matches(
            name, {package.name for each in manifest.environments for package in each.packages}, 1
        )
        raise UsageError(
            f"{name} is not in this bundle", hint=f"did you mean {near[0]}?" if near else "`show` lists what is"
        )
    lines = []
    for environment, chains in found.items():
        lines += [f"{environment}:"] if len(manifest.environments) > 1 else []
        for chain in chains:
            lines.append(
                " -> ".join(["requested"] * chain[0].requested + [f"{each.name} {each.version}" for each in chain])
            )
    data = {environment: [[each.name for each in chain] for chain in chains] for environment, chains in found.items()}
    console.result({"name": name, "chains": data}, lines, always=True)


@command("show")
@options.reading
@click.option("--why", metavar="NAME", help="Print the chain that pulled this package in.")
def show_command(console: Console, why: str | None, **reading: Any) -> None:
    """Print a bundle's target, packages, sizes and notes."""
    bundle = options.opened(**reading)
    bundle.require_intact_manifest()
    manifest = bundle.manifest
    if why:
        return _why(console, manifest, why)
    lines = [f"bundle {(manifest.id or '')[:12]}: {summary.total(manifest)}, fetched {manifest.created}"]
    lines += [f"an update to bundle {manifest.base[:12]}"] if manifest.base else []
    lines += summary.contents(manifest)
    lines += [f"{'warning' if note.warning else 'note'}: {note.text}" for note in manifest.notes]
    return console.result(manifest.to_json(), lines, always=True)
