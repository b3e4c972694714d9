"""The read-me beside a pack, and what a bundle's own read-me shares with it."""

from __future__ import annotations

import shlex
from typing import Sequence

from bundler.format.integrity.signature import NAMESPACE
from bundler.format.pack.files import LIST_SUFFIX


def stock_checks(listing: str) -> list[str]:
    listing, signature = shlex.quote(listing), shlex.quote(f"{listing}.sig")
    return [
        "A bundle cannot vouch for itself. If the sender signed this, check it with stock tools before you run it.",
        "allowed_signers is one line that you hold already: a name (SENDER), a space, and their SSH public key.",
        "",
        f"    ssh-keygen -Y verify -f allowed_signers -I SENDER -n {NAMESPACE} -s {signature} < {listing}",
        f"    sha256sum -c {listing}",
    ]


def as_bytes(lines: Sequence[str]) -> bytes:
    return "".join(f"{line}\r\n" for line in lines).encode()  # CRLF reads well everywhere, old Notepad included


def for_pack(name: str, volumes: Sequence[str], installer: str | None, signed: bool, encrypted: bool) -> bytes:
    run = f"python3 {shlex.quote(installer)}" if installer else "bundle"
    first, listing = shlex.quote(volumes[0]), name + LIST_SUFFIX
    lines = [f"{name} is a bundle that installs with no network and no root."]
    if len(volumes) > 1:
        lines += [f"It is in {len(volumes)} volumes, which need no joining. Name any other folders with --also DIR."]
    if encrypted:
        lines += ["It is encrypted (AES-256). You will be asked for the passphrase, which travels separately."]
    lines += ["", "In this folder, type:", ""]
    lines += [f"    {run} {command} {first}" for command in ("verify", "show", "install")]
    lines += ["", "`install --help` says how to choose where it goes. With no Python, extract it with 7-Zip and read"]
    lines += ["the README.txt inside.", ""]
    lines += stock_checks(listing) if signed else ["To check the copy:", "", f"    sha256sum -c {shlex.quote(listing)}"]
    return as_bytes(lines)
