"""The command `bundle list`: prints the backends that exist for a target, as a table."""

from __future__ import annotations

from typing import Any

import click

from bundler.cli.connected.flags import flag, given
from bundler.cli.console import Console, command, table
from bundler.cli.options import together
from bundler.events import Note
from bundler.fetch.listing import AvailableBackend, available_backends
from bundler.request.model import Request, TargetOptions
from bundler.request.option import options_of


def _span(items: tuple[str, ...]) -> str:
    return f"{items[0]} to {items[-1]}" if len(items) > 1 else "".join(items)


def _row(build: AvailableBackend) -> tuple[str, ...]:
    pythons = tuple(python for python in build.pythons if not python.endswith("t"))
    remark = "on PyPI" if build.on_pypi else ""
    if build.misfit:
        remark = f"does not fit: {build.misfit}"
    # The prefix is given once: sm_50 60 70.
    gpus = " ".join(build.gpu_architectures).replace(" sm_", " ").replace(" gfx", " ")
    return (
        f"  {build.backend}",
        _span((build.fitting or build.releases)[::-1]),
        _span(pythons),
        build.driver or "",
        gpus,
        remark,
    )


@command("list")
@click.argument("backend", nargs=-1)
@flag(options_of(Request)["kind"])
@together(*(flag(option) for option in options_of(TargetOptions).values() if option.name != "force"))
def list_command(console: Console, **flags: Any) -> None:
    """Show which builds exist, and which of them fit a target. It needs no network."""
    available = available_backends(Request(**given(flags)), lambda words: console.note(Note("target", words)))
    lines = []
    for machine, rows in available.by_target.items():
        heading = ("  backend", available.release_label, "Python" if machine.python else "", "driver", "GPUs", "")
        lines.append(machine.describe())
        lines += table([heading, *map(_row, rows)]) if rows else ["  upstream builds nothing for this"]
    targets = [{"target": machine, "backends": rows} for machine, rows in available.by_target.items()]
    console.result({"targets": targets}, lines, always=True)
