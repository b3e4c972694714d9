"""`bundle pack`, `bundle unpack` and `bundle sign`"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from bundler.cli import options
from bundler.cli.console import Console, command
from bundler.cli.options import PATH
from bundler.cli.packing import Packing
from bundler.errors import UsageError
from bundler.format import writer
from bundler.format.bundle import open_bundle
from bundler.format.pack.writer import pack


@command("pack")
@options.reading
@click.option("-o", "--output", required=True, type=PATH, help="NAME.zip; with --only, a folder.")
@options.packing
@click.option("--only", metavar="CODE", help="Write just these files, loose: a code from `verify`, or NAME,NAME.")
def pack_command(
    console: Console, output: Path, split: str | None, encrypt: bool, key: Path | None, only: str | None, **reading: Any
) -> None:
    """Write a bundle as one zip, or as volumes of it."""
    if only and (split or encrypt or key or output.suffix.lower() == ".zip"):
        raise UsageError(
            "--only writes loose files, which the original manifest verifies",
            hint="give -o a folder, and no other options",
        )
    bundle = options.opened(**reading)
    if only:
        sent = writer.resend_files(bundle, only, output, console)
        advice = f"Copy what is in {output} over the bundle, or name that folder with --also."
        return console.result({"path": output, "files": sent}, [*sent, advice])
    packing = Packing(
        split, encrypt, key, reading["password_file"], reads_pack=bool(bundle.pack and bundle.pack.encrypted)
    )
    files = pack(bundle, output, packing.options, console)
    return packing.report(console, files, {"id": bundle.manifest.id, "path": output}, [f"Packed {bundle.location}:"])


@command("unpack")
@options.reading
@click.option("-o", "--output", required=True, type=PATH, help="The folder to write.")
def unpack_command(console: Console, output: Path, **reading: Any) -> None:
    """Turn a pack back into a folder."""
    bundle = options.opened(**reading)
    writer.unpack(bundle, output, console)
    console.result({"id": bundle.manifest.id, "path": output}, [f"Unpacked and verified {output}"])


@command("sign")
@click.argument("path", metavar="[BUNDLE]", type=PATH, required=False)
@click.option("--key", required=True, type=PATH, help="An SSH private key, or the public key of one in ssh-agent.")
def sign_command(console: Console, path: Path | None, key: Path) -> None:
    """Sign a bundle's checksum list with an SSH key."""
    where = path or options.default_bundle()
    signature = writer.sign(open_bundle(where, password=lambda: writer.refuse_to_sign_pack(where)), key, console)
    console.result({"signature": signature}, [f"Wrote {signature}"])
