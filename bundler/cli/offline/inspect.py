"""`bundle show` and `bundle verify`"""

from __future__ import annotations

import difflib
from typing import Any, Iterator, Sequence

import click

from bundler.cli import options, summary
from bundler.cli.console import Console, command
from bundler.cli.terminal.screen import notes_by_weight
from bundler.errors import IntegrityError, UsageError
from bundler.events import Note
from bundler.format import compare
from bundler.format.integrity.verify import verify
from bundler.format.manifest import Manifest, Package, packages_of
from bundler.report.papers import check_papers
from bundler.system import text


def _chain_line(chain: Sequence[Package]) -> str:
    links = [f"{package.name} {package.version}" for package in chain]
    if chain[0].requested:
        links.insert(0, "requested")
    return " -> ".join(links)


def _not_in_bundle(name: str, manifest: Manifest) -> UsageError:
    names = {package.name for package in packages_of(manifest.environments)}
    near = difflib.get_close_matches(name, names, 1)
    hint = f"did you mean {near[0]}?" if near else "`show` lists what is"
    return UsageError(f"{name} is not in this bundle", hint=hint)


def _show_why(console: Console, manifest: Manifest, name: str) -> None:
    lines = []
    names_by_environment: dict[str, list[list[str]]] = {}
    for environment in manifest.environments:
        chains = compare.chains(environment, name)
        if chains and len(manifest.environments) > 1:
            lines.append(f"{environment.name}:")
        for chain in chains:
            lines.append(_chain_line(chain))
            names_by_environment.setdefault(environment.name, []).append([package.name for package in chain])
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


@command("verify")
@options.reading
def verify_command(console: Console, **reading: Any) -> int:
    """Check every file, and list all that are missing, short or altered."""
    bundle = options.opened(**reading)
    result = verify(bundle, console)
    papers = check_papers(bundle) if result.ok else None
    lines = [str(problem) for problem in result.problems]
    if result.ok:
        lines.append(f"ok: {text.plural(result.files, 'file')}, {text.size(result.size)}")
    if result.ok and result.signer:
        lines.append(f"signed by {result.signer}")
    if papers and papers.faults:
        # They do not stand between the bundle and its install, so they do not decide the exit code.
        console.note(Note("papers", f"do not rely on {papers.folder}: {'; '.join(papers.faults)}", warning=True))
    elif papers:
        signed = f"signed by {papers.signer}" if papers.signer else "not signed"
        lines.append(f"the papers in {papers.folder.name} describe it, and are {signed}")
    data = {"ok": result.ok, "id": bundle.manifest.id, **vars(result), "papers": papers}
    console.result(data, lines, always=not result.ok)
    return 0 if result.ok else console.error(IntegrityError(result.what, hint=result.hint))
