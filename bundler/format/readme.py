"""The read-me beside a pack, and what a bundle's own read-me shares with it."""

from __future__ import annotations

import re
import shlex
from typing import Mapping, Sequence

from bundler.format.integrity.signature import NAMESPACE
from bundler.format.manifest import INSTALLER
from bundler.format.pack.naming import LIST_SUFFIX, stem_of
from bundler.format.programs import SHELL_LAUNCHER, STARTER_SUFFIX, WINDOWS_LAUNCHER

_COMMANDS = ("verify", "show", "install")


def stock_checks(listing: str) -> list[str]:
    """How to check a signed checksum list with ssh-keygen and sha256sum alone."""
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


def for_pack(name: str, volumes: Sequence[str], runnable: Mapping[str, str], *, signed: bool, encrypted: bool) -> bytes:
    """*runnable* has the name that install.pyz, install.sh and install.cmd each have beside the pack, if any."""
    lines = [f"{name} is a bundle that installs with no network and no root."]
    if len(volumes) > 1:
        lines += [f"It is in {len(volumes)} volumes, which need no joining. Name any other folders with --also DIR."]
    if encrypted:
        lines += ["It is encrypted (AES-256). You will be asked for the passphrase, which travels separately."]

    if SHELL_LAUNCHER in runnable or WINDOWS_LAUNCHER in runnable:
        lines += _with_launchers(name, volumes[0], runnable)
    else:
        program = f"python3 {shlex.quote(runnable[INSTALLER])}" if INSTALLER in runnable else "bundle"
        lines += [*commands("In this folder", program, shlex.quote(volumes[0])), ""]
        lines += ["`install --help` says how to choose where it goes. With no Python, extract it with 7-Zip and read"]
        lines += ["the README.txt inside.", ""]

    listing = name + LIST_SUFFIX
    lines += stock_checks(listing) if signed else ["To check the copy:", "", f"    sha256sum -c {shlex.quote(listing)}"]
    return as_bytes(lines)


def _with_launchers(name: str, first_volume: str, runnable: Mapping[str, str]) -> list[str]:
    lines = [f"It brings its own Python. Keep any folder {stem_of(name)}{STARTER_SUFFIX} beside this file."]
    if SHELL_LAUNCHER in runnable:
        lines += commands("In this folder", f"sh {shlex.quote(runnable[SHELL_LAUNCHER])}", shlex.quote(first_volume))
    if WINDOWS_LAUNCHER in runnable:
        script = _quoted_for_cmd(f".\\{runnable[WINDOWS_LAUNCHER]}")
        lines += commands("On Windows, in this folder", script, _quoted_for_cmd(first_volume))
    return [*lines, "", "`install --help` says how to choose where it goes.", ""]


def commands(where: str, program: str, volume: str) -> list[str]:
    return ["", f"{where}, type:", "", *(f"    {program} {command} {volume}" for command in _COMMANDS)]


def _quoted_for_cmd(word: str) -> str:
    return word if re.fullmatch(r"[\w.\\+-]+", word) else f'"{word}"'
