"""What the rehearsal and the checks ask of conda-forge: a Python for this host, and the libraries that travel."""

from __future__ import annotations

import os
import posixpath
from dataclasses import replace
from pathlib import Path

from bundler.components.downloaded import DownloadedFile
from bundler.components.planned import PackagePart
from bundler.components.programs.archives import CondaArchive
from bundler.components.programs.specs import python_spec
from bundler.format.programs import PROGRAM, STARTER
from bundler.net.session import CONNECTIONS
from bundler.python_env import micromamba
from bundler.request import targets
from bundler.request.services import Services
from bundler.system import disk, threads


def python_for_host(version: str, folder: Path, conda_channel: str | None, services: Services) -> Path:
    """Link CPython *version*, such as 3.9 or 3.13t, in the scratch *folder*, and return its executable.

    This runs micromamba and the packages' post-link scripts.
    """
    from bundler.components.programs.channel import Channel
    from bundler.components.programs.plan import CondaRequest, choose_programs

    order = CondaRequest([python_spec(version, exactly=False)])
    host = replace(targets.host(), python=version)
    parts = choose_programs(order, host, Channel(conda_channel, services), services.client)

    prefix, workspace = folder / "python", folder / "linking"
    micromamba.require_linkable(prefix)
    folders = {STARTER: workspace, PROGRAM: workspace / micromamba.CACHE}
    folders[PROGRAM].mkdir(parents=True)

    def copy(part: PackagePart) -> str:
        with (folders[part.package.role] / os.path.basename(part.link.filename)).open("wb") as file:
            return services.client.downloader.verified(part.link, copy=file).sha256

    programs = [part for part in parts if part.package.role == PROGRAM]
    threads.run_all(copy, [part for part in parts if part.package.role == STARTER], CONNECTIONS, patience=0)
    hashes = threads.run_all(copy, programs, CONNECTIONS, patience=0)
    micromamba.prepare(prefix)
    micromamba.link(dict(zip((part.link.filename for part in programs), hashes, strict=True)), prefix, workspace)
    disk.remove_tree(workspace)
    return micromamba.python_in(prefix)


def libraries_in(download: DownloadedFile) -> set[str]:
    """The names of a conda package's shared libraries for Linux, such as libGL.so.1."""
    places = (posixpath.split(file.path) for file in CondaArchive(download.verified.path, download.file.name).files())
    return {name for folder, name in places if folder == "lib" and ".so" in name}
