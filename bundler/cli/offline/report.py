"""`bundle report` and `bundle serve`"""

from __future__ import annotations

import socket
from pathlib import Path
from typing import Any

import click

from bundler.cli import options
from bundler.cli.console import Console, command
from bundler.cli.options import PATH
from bundler.events import Note
from bundler.report.papers import report
from bundler.serve import index
from bundler.serve.server import IndexServer


@command("report")
@options.reading
@click.option("-o", "--output", required=True, type=PATH, help="The folder to write the papers in.")
def report_command(console: Console, output: Path, **reading: Any) -> None:
    """Write a CycloneDX SBOM, and a review page for whoever approves the transfer."""
    papers = report(options.opened(**reading), output, console)
    console.result({"files": papers}, [f"Wrote {path}" for path in papers])


@command("serve")
@options.reading
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="The address to listen on; 0.0.0.0 is all of them."
)
@click.option("--port", default=8080, show_default=True, type=click.IntRange(0, 65535), help="0 takes any free one.")
@click.option("--export", type=PATH, help="Write the index to this folder as static files, and do not serve it.")
def serve_command(console: Console, host: str, port: int, export: Path | None, **reading: Any) -> None:
    """Offer a bundle's wheels as a package index that pip and uv install from."""
    bundle = options.opened(**reading)

    def announce(address: str, flags: str = "") -> None:
        urls = [f"{address}/{root}/" for root in index.index_roots(bundle.manifest)]
        console.result(
            {"index_urls": urls}, [f"pip install --index-url {url}{flags} PACKAGE" for url in urls], always=True
        )

    if bundle.manifest.base and not (export and (export / "wheels").is_dir()):
        console.note(
            Note("base", "this is an update, so only its new wheels are offered; export it over its base", True)
        )
    if export:
        index.export(bundle, export, console)
        return announce(export.resolve().as_uri())
    with IndexServer(bundle, host, port, console) as server:
        name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        announce(
            f"http://{name}:{server.server_address[1]}",
            "" if name in ("127.0.0.1", "localhost") else f" --trusted-host {name}",
        )
        console.aside("Serving until Ctrl-C")
        return server.serve_forever()
