"""The command `bundle cache`."""

from __future__ import annotations

from pathlib import Path

import click

from bundler.cli.connected.flags import flag
from bundler.cli.console import Console, command
from bundler.net.cache import Cache, Usage
from bundler.request.model import Request
from bundler.request.option import options_of
from bundler.system import text


@command("cache")
@click.argument("action", type=click.Choice(["info", "clean"]))
@flag(options_of(Request)["cache_dir"])
def cache_command(console: Console, action: str, cache_dir: Path | None) -> None:
    """Show the download cache, or empty it. Bundles hold their own copies, and are not harmed."""
    cache = Cache(cache_dir)
    if action == "info":
        usage = cache.usage()
        console.result(usage, [f"{usage.folder}: {_amount(usage)}"], always=True)
    else:
        freed = cache.clean(lambda: console.step("Waiting for another `bundle cache clean`"))
        console.result(freed, [f"Freed {_amount(freed)}"])


def _amount(usage: Usage) -> str:
    return f"{text.plural(usage.files, 'file')}, {text.size(usage.size)}"
