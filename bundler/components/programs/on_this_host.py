"""Links conda-forge's packages on this host, for a rehearsal or a build. None of them travels."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bundler.components.planned import PackagePart
from bundler.components.programs.archives import CondaArchive
from bundler.components.programs.specs import python_spec
from bundler.errors import NoSolutionError
from bundler.format.programs import PROGRAM, STARTER
from bundler.net.client import Client
from bundler.net.session import CONNECTIONS
from bundler.python_env import micromamba
from bundler.request import targets
from bundler.request.programs import ProgramSpec
from bundler.request.services import Services
from bundler.system import threads
from bundler.target import probe
from bundler.target.model import Target, series_of


class Pythons:
    """This host's own, or else conda-forge's, which is linked once in *scratch*."""

    def __init__(self, scratch: Path, conda_channel: str | None, services: Services) -> None:
        self._scratch = scratch
        self._conda_channel = conda_channel
        self._services = services
        self._by_series: dict[str, Path] = {}

    def of_series(self, series: str) -> Path:
        if series not in self._by_series:
            self._by_series[series] = _installed(series) or self._from_conda_forge(series)
        return self._by_series[series]

    def _from_conda_forge(self, series: str) -> Path:
        self._services.notes.listener.step(f"This host has no Python {series}: taking conda-forge's")
        prefix, client = self._scratch / f"conda{series}", self._services.client
        micromamba.require_linkable(prefix)
        host = replace(targets.host(), python=series)
        link(solve([python_spec(series, exactly=False)], host, self._conda_channel, client), prefix, client)
        return micromamba.python_in(prefix)


def _installed(series: str) -> Path | None:
    if series_of(probe.python_version()) == series:
        return Path(sys.executable)
    return next((Path(path) for path, version in probe.pythons().items() if series_of(version) == series), None)


def solve(
    specs: Sequence[ProgramSpec], machine: Target, conda_channel: str | None, client: Client
) -> list[PackagePart]:
    from bundler.components.programs.plan import CondaRequest, choose_programs  # slow to load

    return choose_programs(CondaRequest(specs), machine, conda_channel, client)


def link(parts: Sequence[PackagePart], prefix: Path, client: Client, *, seen_at: str | None = None) -> None:
    """This runs micromamba and the packages' post-link scripts. *seen_at* is where *prefix* is to be mounted."""
    with client.cache.workspace() as workspace:
        folders = {STARTER: workspace, PROGRAM: workspace / micromamba.CACHE}
        folders[PROGRAM].mkdir()

        def copy(part: PackagePart) -> str:
            with (folders[part.package.role] / os.path.basename(part.link.filename)).open("wb") as file:
                return client.downloader.verified(part.link, copy=file).sha256

        programs = [part for part in parts if part.package.role == PROGRAM]
        threads.run_all(copy, [part for part in parts if part.package.role == STARTER], CONNECTIONS, patience=0)
        hashes = threads.run_all(copy, programs, CONNECTIONS, patience=0)
        micromamba.prepare(prefix)
        by_name = dict(zip((part.link.filename for part in programs), hashes, strict=True))
        micromamba.link(by_name, prefix, workspace, seen_at=seen_at)


def newest_archives(specs: Sequence[str], conda_channel: str | None, client: Client) -> list[CondaArchive]:
    """The newest package that meets each spec, without those that it depends on."""
    from bundler.components.programs.channel import Channel  # slow to load

    channel, links = Channel(conda_channel, client), []
    with channel.index_for(targets.host()) as index:
        for spec in specs:
            records = index.matching(spec)
            if not records:
                raise NoSolutionError(f"the channel has no {spec}", hint="name another --conda-channel")
            links.append(channel.link_to(records[0]))
    files = threads.run_all(client.downloader.verified, links, CONNECTIONS, patience=0)
    return [CondaArchive(file.path, link.filename) for link, file in zip(links, files, strict=True)]
