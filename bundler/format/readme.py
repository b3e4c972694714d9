"""The read-me files that travel with a bundle and with a pack, for someone who has nothing else to go by."""

from __future__ import annotations

import shlex
from typing import Sequence

from bundler.format.integrity.signature import NAMESPACE
from bundler.format.manifest import INSTALLER, SUMS, Environment, Manifest
from bundler.format.pack.files import LIST_SUFFIX

_DESTINATIONS = {
    "wheels": " --venv ~/torch-env",
    "libtorch": " --prefix ~/libtorch",
    "r": "",
    "source": " --prefix ~/src --venv ~/build-env",
}


def lock_names(environment: Environment, manifest: Manifest) -> tuple[str, str]:
    """The requirements file and the pylock of an environment."""
    if len(manifest.environments) == 1:
        return "requirements.txt", "pylock.toml"
    name = environment.name.replace(".", "")
    return f"requirements-{name}.txt", f"pylock.{name}.toml"


def _stock_checks(listing: str) -> list[str]:
    listing, signature = shlex.quote(listing), shlex.quote(f"{listing}.sig")
    return [
        "A bundle cannot vouch for itself. If the sender signed this, check it with stock tools before you run it.",
        "allowed_signers is one line that you hold already: a name (SENDER), a space, and their SSH public key.",
        "",
        f"    ssh-keygen -Y verify -f allowed_signers -I SENDER -n {NAMESPACE} -s {signature} < {listing}",
        f"    sha256sum -c {listing}",
    ]


def _as_bytes(lines: Sequence[str]) -> bytes:
    return "".join(f"{line}\r\n" for line in lines).encode()  # CRLF reads well everywhere, old Notepad included


def _is_for_windows(manifest: Manifest) -> bool:
    return all(environment.target.os == "windows" for environment in manifest.environments)


def python_command(manifest: Manifest) -> str:
    """The bundle's own Python by name, since plain python3 is often the system's older one."""
    named = {each.target.python_series for each in manifest.environments if each.having("wheel")}
    series = named.pop() if len(named) == 1 else "3"
    return f"py -{series}" if _is_for_windows(manifest) else f"python{series}"


def for_bundle(manifest: Manifest) -> bytes:
    first, windows = manifest.environments[0], _is_for_windows(manifest)
    run = f"{python_command(manifest)} {INSTALLER}" if INSTALLER in manifest.generated else "bundle"
    destination = _DESTINATIONS[first.kind].replace("~/", "C:\\" if windows else "~/")
    lines = ["This folder installs with no network and no root. It is for:", ""]
    lines += [f"    {each.backend} {each.kind} on {each.target.describe()}" for each in manifest.environments]
    lines += ["", "In this folder, type:", "", f"    {run} verify", f"    {run} install{destination}"]
    lines += {
        "wheels": ["    C:\\torch-env\\Scripts\\activate" if windows else "    . ~/torch-env/bin/activate"],
        "r": ["", "With no Python, type this instead:", "", "    Rscript --no-init-file install.R"],
    }.get(first.kind, [])
    if manifest.base:
        lines += ["", f"This is an update to bundle {manifest.base[:12]}. Install it where that one is installed,"]
        lines += ["or anywhere else with --base and the path of that bundle."]
    if any(environment.needs.vc_runtime for environment in manifest.environments):
        lines += ["", "Windows must have the Microsoft Visual C++ 2015-2022 runtime (vc_redist.x64.exe)."]
    lines += ["", *_stock_checks(SUMS)]
    if with_wheels := [each for each in manifest.environments if each.having("wheel") and not manifest.base]:
        lines += ["", "Plain pip can install it too:", ""]
        lines += [f"    pip install --no-deps -r {lock_names(each, manifest)[0]}" for each in with_wheels]
    return _as_bytes(lines)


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
    lines += (
        _stock_checks(listing) if signed else ["To check the copy:", "", f"    sha256sum -c {shlex.quote(listing)}"]
    )
    return _as_bytes(lines)
