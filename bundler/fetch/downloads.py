"""Downloads the files of a plan, or takes them from the cache or this host. Each is verified once in a fetch."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO

from bundler.checks.files import BundleFiles, PlannedFiles
from bundler.components.downloaded import DownloadedFile
from bundler.events import SILENT, Advance, Listener
from bundler.fetch.assemble import Plan
from bundler.fetch.confirm import confirm, downloaded_files
from bundler.fetch.large_files import LargeFiles
from bundler.format.manifest import File
from bundler.net.client import Client
from bundler.net.link import Link
from bundler.net.remote_zip import RemoteZips
from bundler.net.session import CONNECTIONS
from bundler.net.verified import VerifiedFile
from bundler.system import disk, threads


@dataclass(frozen=True)
class OutputPlace:
    """Where a bundle is going."""

    path: Path
    staging: Path | None = None  # where a bundle that is a folder is put together
    large_files: LargeFiles | None = None  # those of a folder's files that go past the cache


class Downloads:
    """The files that this fetch has verified so far. A mended plan shares most of them with the plan before it."""

    def __init__(self, client: Client, base_location: Path | None) -> None:
        self._client = client
        self._base_location = base_location
        self._verified: dict[tuple[str, str], VerifiedFile] = {}  # by path in the bundle, and the link's key
        self._staged: dict[tuple[str, str], Path] = {}  # the staging folder of those among them that lie in one
        self._large: set[tuple[str, str]] = set()  # those that wait beside the bundle
        self._remote_zips = RemoteZips(client)

    def for_bundle(self, plan: Plan, place: OutputPlace, listener: Listener) -> BundleFiles:
        """The files of the plan that is to be written. The staging folder then holds these and no others."""
        planned = {(path, link.key) for path, link in plan.carried_links.items()}
        for slot, staging in list(self._staged.items()):
            if slot not in planned or staging != place.staging:
                del self._staged[slot]
                self._verified.pop(slot).path.unlink(missing_ok=True)
        if place.staging:
            for slot in planned - self._staged.keys() - self._large:
                self._verified.pop(slot, None)  # a trial left it in the cache
        return self._confirmed(plan, place, listener)

    def by_range(self, plan: Plan) -> PlannedFiles:
        """The files of a plan, with none downloaded. A check reads those that are not here by range."""
        return PlannedFiles(plan.draft, plan.links, plan.adjustments, partial(self._locate, plan))

    def for_trial(self, plan: Plan) -> BundleFiles:
        """The files of a plan that is only being tried. Those that are new stay in the cache."""
        return self._confirmed(plan, None, SILENT)

    def _confirmed(self, plan: Plan, place: OutputPlace | None, listener: Listener) -> BundleFiles:
        verified = self._verify(plan.carried_links, place, listener)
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

    def _verify(
        self, links: Mapping[str, Link], place: OutputPlace | None, listener: Listener
    ) -> dict[str, VerifiedFile]:
        lacking = {path: link for path, link in links.items() if (path, link.key) not in self._verified}
        if lacking:
            self._download(lacking, place, listener)
        return {path: self._verified[path, link.key] for path, link in links.items()}

    def _download(self, links: Mapping[str, Link], place: OutputPlace | None, listener: Listener) -> None:
        downloader, stop = self._client.downloader, self._client.session.stop
        staging = place.staging if place else None
        total = sum(link.size or 0 for link in links.values())
        remote = [link for link in links.values() if not (link.path or downloader.cached(link))]
        large_files = place.large_files if place else None
        self._require_space(links.values(), place)
        # The largest first, since it decides when the whole is done.
        paths = sorted(links, key=lambda path: links[path].size or 0, reverse=True)
        workers = CONNECTIONS if remote else 2 * threads.cores()
        with listener.progress("Downloading" if remote else "Copying from the cache", total) as advance:

            def download(path: str) -> None:
                link = links[path]
                slot = (path, link.key)
                with listener.working_on(link.filename):
                    if large_files and large_files.takes(link):
                        self._verified[slot] = large_files.verified(link, path, stop.guarding(advance))
                        self._large.add(slot)
                    elif staging:
                        self._verified[slot] = self._download_to(link, staging / path, stop.guarding(advance))
                        self._staged[slot] = staging
                    else:
                        self._verified[slot] = downloader.verified(link, stop.guarding(advance))

            threads.run_all(download, paths, workers, stop, patience=2)

    def _require_space(self, links: Iterable[Link], place: OutputPlace | None) -> None:
        downloader, cache = self._client.downloader, self._client.cache.folder
        in_cache = in_bundle = 0
        for link in links:
            if place and place.large_files and place.large_files.takes(link):
                in_bundle += place.large_files.room_needed(link)
                continue
            in_bundle += (link.size or 0) if place else 0
            in_cache += 0 if link.path or downloader.cached(link) else downloader.remaining(link)
        hint = "free some space (`bundle cache clean`), or give -o or --cache-dir a folder on another disk"
        disk.require_space((cache, in_cache), (place.path if place else cache, in_bundle), hint=hint)

    def _download_to(self, link: Link, copy: Path, advance: Advance) -> VerifiedFile:
        """The file is written to *copy* as it arrives."""
        copy.parent.mkdir(parents=True, exist_ok=True)
        with copy.open("wb") as file:
            verified = self._client.downloader.verified(link, advance, file)
            disk.flush(file)
        return replace(verified, path=copy)
