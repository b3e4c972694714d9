"""Downloads the files of a plan, or takes them from the cache or this host. Each is verified once in a fetch."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

from bundler.checks.files import BundleFiles, PlannedFiles
from bundler.components.downloaded import DownloadedFile
from bundler.events import SILENT, Advance, Listener
from bundler.fetch.assemble import Plan
from bundler.fetch.confirm import confirm, downloaded_files
from bundler.format.manifest import File
from bundler.net.client import Client
from bundler.net.link import Link
from bundler.net.remote_zip import RemoteZips
from bundler.net.session import CONNECTIONS
from bundler.net.verified import VerifiedFile
from bundler.system import disk, threads


class Downloads:
    """The files that this fetch has verified so far. A mended plan shares most of them with the plan before it."""

    def __init__(self, client: Client, output: Path, staging: Path | None, base_location: Path | None) -> None:
        """*output* must have room for the files. *staging* is where a bundle that is a folder is put together."""
        self._client = client
        self._output = output
        self._staging = staging
        self._base_location = base_location
        self._verified: dict[tuple[str, str], VerifiedFile] = {}  # by path in the bundle, and the link's key
        self._remote_zips = RemoteZips(client)

    def for_bundle(self, plan: Plan, listener: Listener) -> BundleFiles:
        """The files of the plan that is to be written. The staging folder then holds these and no others."""
        if self._staging:
            planned = {(path, link.key) for path, link in plan.carried_links.items()}
            for slot, verified in list(self._verified.items()):
                is_staged = self._staging in verified.path.parents
                if is_staged and slot not in planned:
                    verified.path.unlink()
                if is_staged != (slot in planned):
                    del self._verified[slot]
        return self._confirmed(plan, self._staging, listener)

    def by_range(self, plan: Plan) -> PlannedFiles:
        """The files of a plan, with none downloaded. A check reads those that are not here by range."""
        return PlannedFiles(plan.draft, plan.links, plan.adjustments, partial(self._locate, plan))

    def for_trial(self, plan: Plan) -> BundleFiles:
        """The files of a plan that is only being tried. Those that are new stay in the cache."""
        return self._confirmed(plan, None, SILENT)

    def _confirmed(self, plan: Plan, staging: Path | None, listener: Listener) -> BundleFiles:
        verified = self._verify(plan.carried_links, staging, listener)
        downloads = downloaded_files(plan, verified)
        listener.step("Confirming the set from the files themselves")
        manifest = confirm(plan, downloads)
        locate, from_base = partial(self._locate, plan), partial(self._from_base, plan)
        return BundleFiles(manifest, plan.links, plan.adjustments, locate, downloads, from_base)

    def _locate(self, plan: Plan, path: str) -> Path | IO[bytes]:
        verified = self._verified.get((path, plan.links[path].key))
        return verified.path if verified else self._remote_zips.open(self._nearest(plan, path))

    def _from_base(self, plan: Plan, file: File) -> DownloadedFile:
        link = self._nearest(plan, file.path)
        return DownloadedFile(file, link, self._verify({file.path: link}, None, SILENT)[file.path])

    def _nearest(self, plan: Plan, path: str) -> Link:
        """A file that is left to the base may lie in the base's folder."""
        link = self._client.locate(plan.links[path])
        if self._base_location and not plan.draft.by_path[path].carried and (self._base_location / path).is_file():
            return replace(link, path=self._base_location / path)
        return link

    def _verify(self, links: Mapping[str, Link], staging: Path | None, listener: Listener) -> dict[str, VerifiedFile]:
        lacking = {path: link for path, link in links.items() if (path, link.key) not in self._verified}
        if lacking:
            self._download(lacking, staging, listener)
        return {path: self._verified[path, link.key] for path, link in links.items()}

    def _download(self, links: Mapping[str, Link], staging: Path | None, listener: Listener) -> None:
        downloader, stop = self._client.downloader, self._client.session.stop
        total = sum(link.size or 0 for link in links.values())
        remote = [link for link in links.values() if not (link.path or downloader.cached(link))]
        disk.require_space(
            (self._client.cache.folder, sum(map(downloader.remaining, remote))),
            (self._output, total),
            hint="free some space (`bundle cache clean`), or give -o or --cache-dir a folder on another disk",
        )
        # The largest first, since it decides when the whole is done.
        paths = sorted(links, key=lambda path: links[path].size or 0, reverse=True)
        workers = CONNECTIONS if remote else 2 * threads.cores()
        with listener.progress("Downloading" if remote else "Copying from the cache", total) as advance:

            def download(path: str) -> None:
                link = links[path]
                with listener.working_on(link.filename):
                    place = staging / path if staging else None
                    self._verified[path, link.key] = self._download_one(link, place, stop.guarding(advance))

            threads.run_all(download, paths, workers, stop, patience=2)

    def _download_one(self, link: Link, place: Path | None, advance: Advance) -> VerifiedFile:
        """With a *place*, the file is copied there as it arrives."""
        if not place:
            return self._client.downloader.verified(link, advance)
        place.parent.mkdir(parents=True, exist_ok=True)
        with place.open("wb") as copy:
            verified = self._client.downloader.verified(link, advance, copy)
            disk.flush(copy)
        return replace(verified, path=place)
