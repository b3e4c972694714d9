"""`bundle cache`"""

from __future__ import annotations

from pathlib import Path

import click

from bundler.cli.console import Console, command
from bundler.cli.options import PATH
from bundler.net.cache import Cache, Usage
from bundler.system import text


@command("cache")
@click.argument("action", type=click.Choice(["info", "clean"]))
@click.option("--cache-dir", type=PATH, help="Where downloads are kept. Or set BUNDLE_CACHE_DIR.")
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
