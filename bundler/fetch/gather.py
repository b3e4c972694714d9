"""Brings the files of a plan together, from the cache, this host or the network."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from bundler.events import Advance, Listener
from bundler.net.client import Client
from bundler.net.download import Downloader
from bundler.net.link import Link
from bundler.net.session import CONNECTIONS
from bundler.net.verified import VerifiedFile
from bundler.system import disk, threads


def gather(
    links: Mapping[str, Link], output: Path, staging: Path | None, client: Client, listener: Listener
) -> dict[str, VerifiedFile]:
    """Each file, by its path in the bundle. With *staging*, it is copied there as it arrives."""
    downloader, stop = client.downloader, client.session.stop
    total = sum(link.size or 0 for link in links.values())
    to_download = [link for link in links.values() if not (link.path or downloader.cached(link))]
    disk.require_space(
        (client.cache.folder, sum(map(downloader.remaining, to_download))),
        (output, total),
        hint="free some space (`bundle cache clean`), or give -o or --cache-dir a folder on another disk",
    )
    # The largest first, since it decides when the whole is done.
    paths = sorted(links, key=lambda path: links[path].size or 0, reverse=True)
    workers = CONNECTIONS if to_download else 2 * threads.cores()
    with listener.progress("Downloading" if to_download else "Copying from the cache", total) as advance:

        def bring(path: str) -> VerifiedFile:
            link = links[path]
            with listener.working_on(link.filename):
                if staging:
                    return _stage(link, staging / path, downloader, stop.guarding(advance))
                return downloader.verified(link, stop.guarding(advance))

        return dict(zip(paths, threads.run_all(bring, paths, workers, stop, patience=2), strict=True))


def _stage(link: Link, place: Path, downloader: Downloader, advance: Advance) -> VerifiedFile:
    place.parent.mkdir(parents=True, exist_ok=True)
    with place.open("wb") as copy:
        verified = downloader.verified(link, advance, copy)
        disk.flush(copy)
    return replace(verified, path=place)
