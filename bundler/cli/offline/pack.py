"""`bundle pack`, `bundle unpack` and `bundle sign`"""

from __future__ import annotations

from pathlib import Path
from typing import Any, Sequence

import click

from bundler.cli import options
from bundler.cli.console import Console, command
from bundler.cli.options import PATH
from bundler.cli.packing import Packing
from bundler.errors import UsageError
from bundler.format import writer
from bundler.format.bundle import open_bundle
from bundler.format.pack.naming import is_pack_name
from bundler.format.pack.writer import pack

_base = click.option(
    "--base",
    multiple=True,
    type=PATH,
    help="A bundle that this update builds on; repeat it for a chain. The result is one whole bundle.",
)


@command("pack")
@options.reading
@click.option("-o", "--output", required=True, type=PATH, help="NAME.zip; with --only, a folder.")
@_base
@options.packing
@click.option("--only", metavar="CODE", help="Write just these files, loose: a code from `verify`, or NAME,NAME.")
def pack_command(
    console: Console,
    output: Path,
    base: Sequence[Path],
    split: str | None,
    encrypt: bool,
    key: Path | None,
    only: str | None,
    **reading: Any,
) -> None:
    """Write a bundle as one zip, or as volumes of it."""
    if only and (base or split or encrypt or key or is_pack_name(output.name)):
        raise UsageError(
            "--only writes loose files, which the original manifest verifies",
            hint="give -o a folder, and no other options",
        )
    bundle = options.opened(**reading)
    if only:
        paths = writer.resend_files(bundle, only, output, console)
        advice = f"Copy what is in {output} over the bundle, or name that folder with --also."
        console.result({"path": output, "files": paths}, [*paths, advice])
        return
    password_file = reading["password_file"]
    bases = options.open_bases(base, reading["also"], password_file)
    reads_pack = any(source.is_encrypted for source in (bundle, *bases))
    packing = Packing(split, encrypt, key, password_file, reads_pack=reads_pack)
    files = pack(bundle, output, packing.options, console, bases=bases)
    heading = f"Packed {bundle.manifest.as_whole().label}, whole:" if bases else f"Packed {bundle.location}:"
    packing.report(console, files, {"id": bundle.manifest.id, "path": output}, [heading])


@command("unpack")
@options.reading
@click.option("-o", "--output", required=True, type=PATH, help="The folder to write.")
@_base
def unpack_command(console: Console, output: Path, base: Sequence[Path], **reading: Any) -> None:
    """Turn a pack back into a folder."""
    bundle = options.opened(**reading)
    bases = options.open_bases(base, reading["also"], reading["password_file"])
    writer.unpack(bundle, output, console, bases=bases)
    console.result({"id": bundle.manifest.id, "path": output}, [f"Unpacked and verified {output}"])


@command("sign")
@click.argument("path", metavar="[BUNDLE]", type=PATH, required=False)
@click.option("--key", required=True, type=PATH, help="An SSH private key, or the public key of one in ssh-agent.")
def sign_command(console: Console, path: Path | None, key: Path) -> None:
    """Sign a bundle's checksum list with an SSH key."""
    location = path or options.default_bundle()
    # Only a pack can need a passphrase, and it would be refused afterwards anyway.
    bundle = open_bundle(location, password=lambda: writer.refuse_to_sign_pack(location))
    signature = writer.sign(bundle, key, console)
    console.result({"signature": signature}, [f"Wrote {signature}"])
