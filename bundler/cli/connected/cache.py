"""`bundle cache`"""

from __future__ import annotations

from pathlib import Path

import click

from bundler.cli.console import Console, command
from bundler.cli.options import PATH
from bundler.net.cache import Cache
from bundler.system import text


@command("cache")
@click.argument("action", type=click.Choice(["info", "clean"]))
@click.option("--cache-dir", type=PATH, help="Where downloads are kept. Or set BUNDLE_CACHE_DIR.")
def cache_command(console: Console, action: str, cache_dir: Path | None) -> None:
    """Show the download cache, or empty it. Bundles hold their own copies, and are not harmed."""
    cache = Cache(cache_dir)
    usage = cache.usage() if action == "info" else cache.clean()
    amount = f"{text.plural(usage.files, 'file')}, {text.size(usage.size)}"
    console.result(
        usage, [f"{usage.folder}: {amount}" if action == "info" else f"Freed {amount}"], always=action == "info"
    )
