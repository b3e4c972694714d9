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
from bundler.format.manifest import Manifest
from bundler.report.papers import report
from bundler.serve import index
from bundler.serve.server import IndexServer


@command("report")
@options.reading
@click.option("-o", "--output", type=PATH, help="The folder to write. By default NAME.papers, beside the bundle.")
@click.option("--requester", default="", metavar="TEXT", help="Who asks for the transfer.")
@click.option("--purpose", default="", metavar="TEXT", help="What it is for.")
@click.option("--approval", default="", metavar="TEXT", help="Who approved it, and under which reference.")
@click.option("--key", type=PATH, help="Sign the papers with this SSH private key.")
def report_command(
    console: Console, output: Path | None, requester: str, purpose: str, approval: str, key: Path | None, **reading: Any
) -> None:
    """Write the papers for whoever approves the transfer.

    They are a review page, a CycloneDX SBOM, the licence texts, and lists for a vulnerability scanner. A field that is
    not given is printed as a line to write on.
    """
    bundle = options.opened(**reading)
    papers = report(bundle, output, console, requester=requester, purpose=purpose, approval=approval, key=key)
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
    manifest = bundle.manifest
    goes_over_its_base = export and (export / "wheels").is_dir()
    if manifest.base and not goes_over_its_base:
        advice = f"this is an update, so only its new wheels are offered; export it over {manifest.base_label}"
        console.note(Note("base", advice, warning=True))
    if export:
        index.export(bundle, export, console)
        _announce(console, manifest, export.resolve().as_uri())
        return
    with IndexServer(bundle, host, port, console) as server:
        name = _name_for_clients(host)
        # pip takes plain HTTP only from this machine, unless it is told to trust the host.
        pip_flags = "" if name in ("127.0.0.1", "localhost") else f" --trusted-host {name}"
        _announce(console, manifest, f"http://{name}:{server.server_address[1]}", pip_flags)
        console.aside("Serving until Ctrl-C")
        server.serve_forever()


def _name_for_clients(host: str) -> str:
    if host in ("0.0.0.0", "::"):
        return socket.gethostname()
    return f"[{host}]" if ":" in host else host


def _announce(console: Console, manifest: Manifest, address: str, pip_flags: str = "") -> None:
    urls = [f"{address}/{root}/" for root in index.index_roots(manifest)]
    commands = [f"pip install --index-url {url}{pip_flags} PACKAGE" for url in urls]
    console.result({"index_urls": urls}, commands, always=True)
