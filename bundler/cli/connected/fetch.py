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
from bundler.cli.connected import target
from bundler.cli.console import Console, command
from bundler.cli.options import PATH
from bundler.cli.packing import Packing
from bundler.fetch.driver import Fetched, Planned, fetch, plan
from bundler.format import compare, readme
from bundler.format.manifest import INSTALLER
from bundler.request.model import CHOICES, Request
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


def _changes(result: Planned | Fetched) -> list[str]:
    return list(compare.changes(result.base, result.manifest)) if result.base else []


def _plan_lines(planned: Planned) -> Iterator[str]:
    manifest = planned.manifest
    yield from summary.contents(manifest)
    yield from _changes(planned)
    yield f"{summary.total(manifest)}:"
    for heading, files in (([], manifest.carried), ([f"and for {INSTALLER}:"], manifest.installer)):
        yield from heading if files else ()
        for file in files:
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
    yield from _changes(fetched) or (["nothing changed since the base"] if fetched.base else [])
    yield f"Wrote {fetched.path}: {summary.total(manifest)}"
    if not fetched.files:
        how = (
            f"{readme.python_command(manifest)} {text.quoted(Path(fetched.path.absolute().name, INSTALLER))}"
            if INSTALLER in manifest.generated
            else "bundle install"
        )
        yield f"Carry the folder across, and run `{how}` there. README.txt says more."


@command("fetch")
@click.argument("words", metavar="[BACKEND] [REQUIREMENT]...", nargs=-1)
@click.option("-o", "--output", type=PATH, help="The folder to write, or NAME.zip for a pack.")
@click.option(
    "-r", "--requirement", "requirement_files", multiple=True, type=PATH, help="A requirements file or pyproject.toml."
)
@click.option("-c", "--constraint", "constraint_files", multiple=True, type=PATH, help="A constraints file.")
@click.option("--spec", type=PATH, help="The request as a TOML file.")
@click.option("--locked", type=PATH, help="Fetch exactly what this pylock.toml or manifest.json names.")
@target.kind
@click.option("--add", multiple=True, metavar="FILE|URL", help="Carry this file too.")
@click.option("--channel", type=click.Choice(CHOICES["channel"]), help="By default, release.")
@click.option("--exclude-newer", metavar="DATE", help="Ignore files published after this day.")
@click.option("--pre", is_flag=True, help="Take pre-releases too.")
@click.option("--build-sdists", is_flag=True, help="Build what has no wheel. This runs the package's code.")
@click.option("--base", type=PATH, help="Write an update to this bundle or manifest: only what is new.")
@click.option("--no-installer", is_flag=True, help=f"Leave {INSTALLER} out.")
@target.flags
@click.option("--source", type=click.Choice(CHOICES["source"]), help="Where torch comes from. By default, auto.")
@click.option("-i", "--index-url", metavar="URL", help="The general package index. By default pip's, else PyPI.")
@click.option("--extra-index-url", multiple=True, metavar="URL", help="Another index, asked before that one.")
@click.option("--no-index", is_flag=True, help="Use only --find-links.")
@click.option("--torch-index-url", metavar="URL", help="A copy of the PyTorch index, or of one backend of it.")
@click.option(
    "-f", "--find-links", multiple=True, metavar="DIR|URL", help="Files downloaded by hand, or a page of links."
)
@click.option("--mirror", multiple=True, metavar="FROM=TO", help="Rewrite URLs that begin with FROM.")
@click.option("--cert", type=PATH, help="A CA certificate to trust, besides the system's.")
@click.option("--no-strict-x509", is_flag=True, help="Verify certificates as Python did before 3.13.")
@click.option("--cache-dir", type=PATH, help="Where downloads are kept. Or set BUNDLE_CACHE_DIR.")
@click.option(
    "--timeout",
    type=float,
    metavar="SECONDS",
    help="When a silent server counts as stalled. By default 30.",
)
@click.option(
    "--retries", type=click.IntRange(0), metavar="N", help="Tries in a row that may make no progress. By default 5."
)
@click.option("--libtorch", type=PATH, help="Your own libtorch: a folder, zip or library.")
@click.option("--lantern", type=PATH, help="Your own lantern: a folder, zip or library.")
@click.option(
    "--r-packages", type=click.Choice(CHOICES["r_packages"]), help="How the R side travels. By default, cran."
)
@click.option("--cran-url", metavar="URL", help="A CRAN mirror or Posit Package Manager snapshot.")
@click.option("--git", multiple=True, metavar="URL[@REF]", help="A repository for `--kind source`.")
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
    data = {**fetched.manifest.to_json(), "path": fetched.path, "changes": _changes(fetched)}
    return packing.report(console, fetched.files, data, list(_done_lines(fetched)))
