"""`bundle list`"""

from __future__ import annotations

from typing import Any

import click

from bundler.cli.connected.flags import target
from bundler.cli.console import Console, command, table
from bundler.events import Note
from bundler.fetch.listing import AvailableBackend, offers
from bundler.request.model import Request


def _span(items: tuple[str, ...]) -> str:
    return f"{items[0]} to {items[-1]}" if len(items) > 1 else "".join(items)


def _row(offer: AvailableBackend) -> tuple[str, ...]:
    pythons = tuple(python for python in offer.pythons if not python.endswith("t"))
    remark = "on PyPI" if offer.on_pypi else ""
    if offer.misfit:
        remark = f"does not fit: {offer.misfit}"
    # The prefix is given once: sm_50 60 70.
    gpus = " ".join(offer.gpu_architectures).replace(" sm_", " ").replace(" gfx", " ")
    return (
        f"  {offer.backend}",
        _span((offer.fitting or offer.releases)[::-1]),
        _span(pythons),
        offer.driver or "",
        gpus,
        remark,
    )


@command("list")
@click.argument("backend", nargs=-1)
@target.kind
@target.flags
def list_command(console: Console, **flags: Any) -> None:
    """Show which builds exist, and which of them fit a target. It needs no network."""
    offered = offers(Request(**flags), lambda words: console.note(Note("target", words)))
    lines = []
    for machine, rows in offered.by_target.items():
        heading = ("  backend", offered.release_label, "Python" if machine.python else "", "driver", "GPUs", "")
        lines.append(machine.describe())
        lines += table([heading, *map(_row, rows)]) if rows else ["  upstream builds nothing for this"]
    targets = [{"target": machine, "backends": rows} for machine, rows in offered.by_target.items()]
    console.result({"targets": targets}, lines, always=True)
