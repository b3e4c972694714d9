"""Links a conda-forge Python on this host, for a rehearsal."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from bundler.components.planned import PackagePart
from bundler.components.programs.specs import python_spec
from bundler.format.programs import PROGRAM, STARTER
from bundler.net.client import Client
from bundler.net.session import CONNECTIONS
from bundler.python_env import micromamba
from bundler.request import targets
from bundler.system import disk, threads


def python_for_host(version: str, folder: Path, conda_channel: str | None, client: Client) -> Path:
    """Link CPython *version*, such as 3.9 or 3.13t, in the scratch *folder*, and return its executable.

    This runs micromamba and the packages' post-link scripts.
    """
    from bundler.components.programs.plan import CondaRequest, choose_programs

    request = CondaRequest([python_spec(version, exactly=False)])
    host = replace(targets.host(), python=version)
    parts = choose_programs(request, host, conda_channel, client)

    prefix, workspace = folder / "python", folder / "linking"
    micromamba.require_linkable(prefix)
    folders = {STARTER: workspace, PROGRAM: workspace / micromamba.CACHE}
    folders[PROGRAM].mkdir(parents=True)

    def copy(part: PackagePart) -> str:
        with (folders[part.package.role] / os.path.basename(part.link.filename)).open("wb") as file:
            return client.downloader.verified(part.link, copy=file).sha256

    programs = [part for part in parts if part.package.role == PROGRAM]
    threads.run_all(copy, [part for part in parts if part.package.role == STARTER], CONNECTIONS, patience=0)
    hashes = threads.run_all(copy, programs, CONNECTIONS, patience=0)
    micromamba.prepare(prefix)
    micromamba.link(dict(zip((part.link.filename for part in programs), hashes, strict=True)), prefix, workspace)
    disk.remove_tree(workspace)
    return micromamba.python_in(prefix)
