"""Writes a bundle's README.txt, from the instructions of its components."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

from bundler.components.provider import Instructions, Launcher
from bundler.format.manifest import INSTALLER, SUMS, Manifest
from bundler.format.readme import as_bytes, stock_checks


def launcher_for(manifest: Manifest, instructions: Sequence[Instructions]) -> Launcher | None:
    """How the bundle's own installer is started, if it has one."""
    if INSTALLER not in manifest.generated:
        return None
    usual = Launcher("py -3" if manifest.is_for_windows else "python3", INSTALLER)
    launchers = [share.launcher for share in instructions if share.launcher]
    # A script that starts the installer needs no Python on the target.
    return min(launchers, key=lambda launcher: launcher.script == INSTALLER, default=usual)


def for_bundle(manifest: Manifest, instructions: Sequence[Instructions]) -> bytes:
    launcher = launcher_for(manifest, instructions)
    run = f"{launcher.program} {launcher.script}".strip() if launcher else "bundle"
    install = " ".join([run, "install", *(share.destination for share in instructions if share.destination)])
    if manifest.is_for_windows:
        install = install.replace("~/", "C:\\")

    lines = ["This folder installs with no network and no root. It is for:", ""]
    for environment in manifest.environments:
        lines.append(f"    {environment.backend} {environment.kind} on {environment.target.describe()}")
    lines += ["", "In this folder, type:", "", f"    {run} verify", f"    {install}"]
    lines += chain.from_iterable(share.afterwards for share in instructions)
    if manifest.base:
        lines += ["", f"This is an update to {manifest.base_label}."]
        lines += ["Install it where that one is installed, or anywhere else with --base and the path of that bundle."]
    if any(environment.needs.vc_runtime for environment in manifest.environments):
        lines += ["", "Windows must have the Microsoft Visual C++ 2015-2022 runtime (vc_redist.x64.exe)."]
    lines += ["", *stock_checks(SUMS)]
    lines += chain.from_iterable(share.closing for share in instructions)
    return as_bytes(lines)
