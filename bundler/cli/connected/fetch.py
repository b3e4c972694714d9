"""`bundle fetch`"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from bundler.catalog import backends
from bundler.cli import options, summary
from bundler.cli.connected.flags import building, files, indexes, native, network, packages, target
from bundler.cli.console import Console, command
from bundler.cli.options import PATH
from bundler.cli.packing import Packing
from bundler.fetch.driver import Fetched, Planned, fetch, plan
from bundler.format.manifest import INSTALLER
from bundler.request.model import Request
from bundler.request.spec import read_spec
from bundler.system import text


def _request(words: Sequence[str], spec: Path | None, flags: dict[str, Any]) -> Request:
    """Flags override the spec; requirements add to it."""
    context = click.get_current_context()
    given = {
        name: value
        for name, value in flags.items()
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT
    }
    request = read_spec(spec) if spec else Request()
    # One known backend among the commas is enough: the others are then misspelt backends, and get that error.
    if words and any(map(backends.parse, words[0].split(","))) and not set(words[0]) & set("<>=~["):
        given["backend"], words = words[:1], words[1:]
    return replace(request, requirements=(*request.requirements, *words), **given)


def _plan_lines(planned: Planned) -> Iterator[str]:
    manifest = planned.manifest
    yield from summary.contents(manifest)
    yield from manifest.changes
    yield f"{summary.total(manifest)}:"
    for heading, listed in (([], manifest.carried), ([f"and for {INSTALLER}:"], manifest.installer)):
        yield from heading if listed else ()
        for file in listed:
            size = "size unknown" if file.size is None else f"{file.size} bytes"
            yield f"  {file.url or file.name}"
            yield f"    {size}, " + (f"sha256 {file.sha256}" if file.sha256 else "no published hash")
    yield f"hosts to allow: {', '.join(planned.hosts) or 'none'}"


def _done_lines(fetched: Fetched) -> Iterator[str]:
    manifest = fetched.manifest
    for environment in manifest.environments:
        yield from summary.heading(environment)
        asked = [f"{each.name} {each.version}" for each in environment.packages if each.requested]
        shown = asked[:8] + [f"{count} more" for count in [len(environment.packages) - len(asked[:8])] if count]
        yield f"  {text.listing(shown) or 'no packages'}"
    yield from manifest.changes or (["nothing changed since the base"] if fetched.base else [])
    yield f"Wrote {fetched.path}: {summary.total(manifest)}"
    if not fetched.files:
        how = "bundle install"
        if launcher := fetched.launcher:
            how = f"{launcher.program} {text.quoted(Path(fetched.path.absolute().name, launcher.script))}".strip()
        yield f"Carry the folder across, and run `{how}` there. README.txt says more."


@command("fetch")
@click.argument("words", metavar="[BACKEND] [REQUIREMENT]...", nargs=-1)
@click.option("-o", "--output", type=PATH, help="The folder to write, or NAME.zip for a pack.")
@click.option("--spec", type=PATH, help="The request as a TOML file.")
@target.kind
@packages.flags
@building.flags
@files.flags
@click.option("--base", type=PATH, help="Write an update to this bundle or manifest: only what is new.")
@click.option("--no-installer", is_flag=True, help=f"Leave {INSTALLER} out.")
@target.flags
@indexes.flags
@network.flags
@native.flags
@options.packing
@options.password_file
@click.option("--dry-run", is_flag=True, help="List the files, URLs and hosts, and write nothing.")
def fetch_command(
    console: Console,
    words: Sequence[str],
    output: Path | None,
    spec: Path | None,
    split: str | None,
    encrypt: bool,
    key: Path | None,
    password_file: Path | None,
    dry_run: bool,
    **flags: Any,
) -> None:
    """Download all that a target machine needs into a bundle.

    BACKEND is cpu, cu126, rocm6.4, xpu, auto or none, or several with commas. With no requirement named, the bundle
    holds torch, torchvision, torchaudio and numpy.
    """
    request, password = _request(words, spec, flags), options.password(password_file)
    if dry_run:
        planned = plan(request, console, password=password)
        return console.result(
            {**planned.manifest.to_json(), "hosts": planned.hosts}, list(_plan_lines(planned)), always=True
        )
    packing = Packing(split, encrypt, key, password_file, reads_pack=bool(request.base))
    fetched = fetch(request, output, console, pack=packing.options, password=password)
    data = {**fetched.manifest.to_json(), "path": fetched.path}
    return packing.report(console, fetched.files, data, list(_done_lines(fetched)))
