"""The command `bundle fetch`: turns its arguments into a request, and prints the plan or the result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from bundler.catalog import backends, torch
from bundler.cli import options, summary
from bundler.cli.connected.flags import given, request_flags
from bundler.cli.console import Console, command
from bundler.cli.options import PATH
from bundler.cli.packing import Packing
from bundler.cli.terminal.help import in_brief, under
from bundler.fetch.driver import Planned, fetch, plan
from bundler.fetch.output import Fetched
from bundler.format.manifest import INSTALLER, PlannedFile
from bundler.request.model import Request
from bundler.request.spec import read_spec
from bundler.system import text


def _request(words: Sequence[str], spec: Path | None, flags: dict[str, Any]) -> Request:
    """Flags override the spec; requirements add to it."""
    values = given(flags)
    request = read_spec(spec) if spec else Request()
    if words and _names_backends(words[0]):
        values["backend"] = words[:1]
        words = words[1:]
    return replace(request, requirements=(*request.requirements, *words), **values)


def _names_backends(word: str) -> bool:
    """One known backend among the commas is enough: the others are then misspelt backends, and get that error."""
    is_requirement = any(sign in word for sign in "<>=~[")
    return not is_requirement and any(backends.parse(part) for part in word.split(","))


def _plan_in_full(planned: Planned, console: Console) -> Iterator[str]:
    manifest = planned.manifest
    yield from summary.contents(manifest, console)
    yield f"{summary.total(manifest)}:"
    yield from _addresses(manifest.carried)
    if manifest.installer:
        yield f"and for {INSTALLER}:"
        yield from _addresses(manifest.installer)
    # The end of a log is what gets read, and the addresses have pushed the plan far above it.
    yield from summary.brief(manifest, console)
    yield _hosts(planned)


def _addresses(planned_files: Sequence[PlannedFile]) -> Iterator[str]:
    for file in planned_files:
        size = "size unknown" if file.size is None else f"{file.size} bytes"
        published_hash = f"sha256 {file.sha256}" if file.sha256 else "no published hash"
        made_from = f", made from {file.built_from}" if file.built_from else ""
        yield f"  {file.url or file.name + made_from}"
        yield f"    {size}, {published_hash}"


def _plan_in_brief(planned: Planned, console: Console) -> Iterator[str]:
    manifest = planned.manifest
    yield from summary.brief(manifest, console)
    yield from console.wrapped(f"Would write {summary.total(manifest)}. {summary.largest(manifest)}")
    yield from console.wrapped(_hosts(planned))
    yield "-v lists every package, and each file's URL and hash."


def _hosts(planned: Planned) -> str:
    return f"hosts to allow: {', '.join(planned.hosts) or 'none'}"


def _done_lines(fetched: Fetched, console: Console) -> Iterator[str]:
    manifest = fetched.manifest
    yield from summary.brief(manifest, console)
    yield from console.out.paragraph(
        f"Wrote {fetched.path}: {summary.total(manifest)}", lead="Wrote", fg="green", bold=True
    )
    if fetched.files:
        return
    how = "bundle install"
    if launcher := fetched.launcher:
        script = Path(fetched.path.absolute().name, launcher.script)
        how = f"{launcher.program} {text.quoted(script)}".strip()
    yield from console.wrapped(f"Carry the folder across, and run `{how}` there. README.txt says more.")


def _complete_backend(context: click.Context, parameter: click.Parameter, begun: str) -> list[str]:
    """Only the first word can be a backend."""
    if context.params.get("words"):
        return []
    return [name for name in ("auto", "none", *torch.backends()) if name.startswith(begun)]


_DESCRIPTION = """\
  Download all that a target machine needs into a bundle.

    bundle fetch cu126
    bundle fetch auto . --target probe.json --rehearse-command 'pytest'

  BACKEND is cpu, cu126, rocm6.4, xpu, auto or none. A REQUIREMENT is as for
  pip, and . is your project. With none, you get torch and its family."""
_MAIN_OPTIONS = {
    "--target PRESET|FILE": "Like rhel8, or a file from `bundle probe`.",
    "-r FILE": "A requirements file, project file or lock.",
    "--rehearse-command COMMAND": "Run your job here, and carry what it needs.",
    "--model ORG/NAME": "Carry a model from the Hugging Face hub.",
    "--with NAME": "Carry python, or a program such as ffmpeg.",
    "--add FILE|DIR|URL": "Carry this too.",
    "--base FILE": "Make an update: carry only what is new.",
    "-o PATH": "The folder to write, or NAME.zip for a pack.",
    "--dry-run": "Show the plan, and write nothing.",
}


@command("fetch")
@in_brief(_DESCRIPTION, _MAIN_OPTIONS)
@click.argument("words", metavar="[BACKEND] [REQUIREMENT]...", nargs=-1, shell_complete=_complete_backend)
@request_flags()
@under(
    "What to write",
    click.option("-o", "--output", type=PATH, help="The folder to write, or NAME.zip for a pack."),
    click.option("--dry-run", is_flag=True, help="Show the plan and the hosts that it needs, and write nothing."),
    options.packing,
    options.password_file,
)
@under("What to carry", click.option("--spec", type=PATH, help="The whole request as a TOML file."))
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

    \b
    Examples:
      bundle fetch cu126                          torch for CUDA 12.6
      bundle fetch auto --target probe.json       what suits a probed machine
      bundle fetch cpu -r requirements.txt        a project's packages
      bundle fetch cpu --target rhel8 --dry-run   only look at the plan
      bundle fetch cu126 -o t.zip --split fat32   volumes for a stick
      bundle fetch scipy --base OLD               an update to a bundle

    BACKEND is cpu, cu126, rocm6.4, xpu, auto or none, or several with commas. With no requirement named, the bundle
    holds torch, torchvision, torchaudio and numpy.
    """
    request = _request(words, spec, flags)
    password = options.password(password_file)
    if dry_run:
        with console.gathering_notes():
            planned = plan(request, console, password=password)
        _show_plan(planned, console)
        return
    packing = Packing(split, encrypt, key, password_file, reads_pack=bool(request.base))
    with console.gathering_notes():
        fetched = fetch(request, output, console, pack=packing.options, password=password)
    data = {**fetched.manifest.to_json(), "path": fetched.path}
    packing.report(console, fetched.files, data, list(_done_lines(fetched, console)))
    console.end_with_suggestions()


def _show_plan(planned: Planned, console: Console) -> None:
    """A screen has no room for every URL. A file or a pipe has, and is how they get to whoever downloads by hand."""
    is_brief = console.out.is_terminal and not console.verbose
    lines = _plan_in_brief(planned, console) if is_brief else _plan_in_full(planned, console)
    console.result({**planned.manifest.to_json(), "hosts": planned.hosts}, list(lines), always=True)
