"""Reads a conda channel's repodata, solves in it, and turns its records into packages. rattler downloads nothing."""

from __future__ import annotations

import asyncio
import difflib
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime
from itertools import chain
from pathlib import Path

import rattler
import zstandard
from rattler import BuildString, MatchSpec, PackageName, RepoDataRecord, SparseRepoData, Version
from rattler.exceptions import IoError

from bundler.components.programs.specs import SUBDIRS, virtual_packages
from bundler.errors import NetworkError, UsageError
from bundler.format.manifest import Package
from bundler.format.programs import PROGRAM
from bundler.net import urls
from bundler.net.client import Client
from bundler.net.failures import AbsentError
from bundler.net.hashes import Hash
from bundler.net.link import Link
from bundler.target.model import Target

CONDA_FORGE = rattler.Channel("conda-forge").base_url
_INDEX_NAMES = ("repodata.json.zst", "repodata.json")  # not every mirror has the first, which is a sixth of the size
_HINT = "give --conda-channel the address of the folder that holds linux-64 and noarch; it often ends in /conda-forge"


class ChannelIndex:
    """The packages of a channel that are for one target."""

    def __init__(self, repodata: Sequence[SparseRepoData], target: Target) -> None:
        self.target = target
        self._repodata = repodata

    def matching(self, spec: str) -> list[RepoDataRecord]:
        """Newest first."""
        by_subdir = [subdir.load_matching_records([MatchSpec(spec)]) for subdir in self._repodata]
        return sorted(chain.from_iterable(by_subdir), reverse=True)

    def similar_names(self, name: str) -> list[str]:
        names = set(map(str, chain.from_iterable(subdir.package_names() for subdir in self._repodata)))
        # A distribution's names, such as libgl1-mesa-glx and mesa-libGL, hold conda-forge's as one of their words.
        words = [word.rstrip("0123456789.") for word in name.split("-")]
        contained = [word for word in words if word in names and len(word) > 3]
        return list(dict.fromkeys([*contained, *difflib.get_close_matches(name, sorted(names), cutoff=0.8)]))[:3]

    def solve(
        self,
        specs: Sequence[str],
        *,
        preferred: Sequence[RepoDataRecord] = (),
        fixed: Sequence[RepoDataRecord] = (),
        cutoff: datetime | None = None,
    ) -> list[RepoDataRecord]:
        """Each package comes after those that it needs. Raises rattler's SolverError."""
        virtual = [
            rattler.GenericVirtualPackage(PackageName(name), Version(version), BuildString(build))
            for name, (version, build) in virtual_packages(self.target).items()
        ]
        solving = rattler.solve_with_sparse_repodata(
            [MatchSpec(spec) for spec in specs],
            self._repodata,
            locked_packages=preferred,
            pinned_packages=fixed,
            virtual_packages=virtual,
            exclude_newer=cutoff,
            timestamp_policy="allow-missing",
        )
        by_name = {record.name.normalized: record for record in asyncio.run(solving)}
        in_order = rattler.PackageRecord.sort_topologically([by_name[name] for name in sorted(by_name)])
        return [by_name[record.name.normalized] for record in in_order]


class Channel:
    """conda-forge, or the mirror of it at *address*, which may be a folder."""

    def __init__(self, address: str | None, client: Client) -> None:
        self._client = client
        self._folder = None
        if not address:
            self._url = CONDA_FORGE
        elif urls.is_remote(address):
            self._url = client.session.admit_named(address)
        else:
            self._folder = urls.local_path(address).absolute()
            self._url = self._folder.as_uri()
        self._url = self._url.rstrip("/")
        if self._folder and not self._folder.is_dir():
            raise UsageError(f"--conda-channel {urls.redact(address or '')} is not a URL or a folder", hint=_HINT)

    @contextmanager
    def index_for(self, target: Target) -> Iterator[ChannelIndex]:
        with self._client.cache.workspace() as workspace, ExitStack() as opened:
            subdirs = (SUBDIRS[target.platform], "noarch")
            yield ChannelIndex(
                [opened.enter_context(self._read_repodata(subdir, workspace)) for subdir in subdirs], target
            )

    def link_to(self, record: RepoDataRecord) -> Link:
        is_local = not urls.is_remote(record.url)
        link = Link(
            filename=record.file_name,
            url=None if is_local else record.url,
            path=urls.local_path(record.url) if is_local else None,
            sha256=record.sha256.hex() if record.sha256 else None,
            other_hashes=(Hash("md5", record.md5.hex()),) if record.md5 else (),
            size=record.size,
        )
        return self._client.locate(link)

    def own_copy_of(self, link: Link, subdir: str) -> Link:
        """The link to this channel's copy of a file that was first taken from another."""
        if not self._folder:
            return replace(link, url=f"{self._url}/{subdir}/{urls.filename(link.url or link.filename)}")
        copies = (self._folder / folder / link.filename for folder in (subdir, "noarch"))
        return replace(link, path=next((copy for copy in copies if copy.is_file()), None))

    def _read_repodata(self, subdir: str, workspace: Path) -> SparseRepoData:
        name, source = self._download_repodata(subdir)
        plain = workspace / f"{subdir}.json"
        try:
            stream = zstandard.open(source) if name.endswith(".zst") else source.open("rb")
            with stream, plain.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
            return SparseRepoData(rattler.Channel(self._url), subdir, plain)
        except (zstandard.ZstdError, IoError, OSError) as error:
            what = f"{self._url}/{subdir}/{name} is not a list of conda packages"
            raise NetworkError(what, str(error), hint=_HINT) from error

    def _download_repodata(self, subdir: str) -> tuple[str, Path]:
        refusal = None
        for name in _INDEX_NAMES:
            if self._folder:
                if (self._folder / subdir / name).is_file():
                    return name, self._folder / subdir / name
                continue
            try:
                return name, self._client.downloader.verified(Link(name, f"{self._url}/{subdir}/{name}")).path
            except AbsentError as error:
                refusal = error
        why = [refusal.what] if refusal else []
        raise NetworkError(f"{self._url} has no list of packages for {subdir}", *why, hint=_HINT) from refusal


def package_of(record: RepoDataRecord) -> Package:
    return Package(
        name=record.name.normalized,
        version=str(record.version),
        role=PROGRAM,
        requires=tuple(record.depends),
        license=record.license or None,
    )


def packages_of(solution: Sequence[RepoDataRecord], requested: Collection[str]) -> list[Package]:
    """The manifest's packages, each with those that require it."""
    needs = {record.name.normalized: set(map(_name_in, record.depends)) for record in solution}
    packages = []
    for record in solution:
        package = package_of(record)
        dependents = tuple(sorted(name for name, needed in needs.items() if package.name in needed))
        packages.append(replace(package, required_by=dependents, requested=package.name in requested))
    return packages


def _name_in(requirement: str) -> str:
    return MatchSpec(requirement).name.normalized
