"""Brings the files of a plan together, from the cache, this host or the network."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from bundler.errors import IntegrityError
from bundler.events import Advance, Note
from bundler.net.download import Download, wrong_hash
from bundler.net.link import Link
from bundler.net.session import CONNECTIONS
from bundler.request.context import Context
from bundler.system import disk, threads


@dataclass(frozen=True)
class Gathered:
    path: Path
    sha256: str
    size: int


def _copy(source: Path, copy: IO[bytes] | None, advance: Advance) -> str:
    """Return the hash of a file, copying it on the way if a *copy* is wanted.

    Never a hard link, or editing one bundle would harm the cache and every other bundle.
    """
    with source.open("rb", buffering=0) as original:
        write = partial(disk.write_through, copy) if copy and not disk.reflink(original, copy) else None
        return disk.digest(original, write, advance)[0]


def _from_cache_or_network(context: Context, link: Link, copy: IO[bytes] | None, advance: Advance) -> Download:
    for _ in range(2):
        found = context.client.downloader.get(link, advance, copy)
        if found.fresh or _copy(found.path, copy, advance) == found.sha256:
            return found
        context.listener.note(Note("cache", f"the cached copy of {link.filename} was damaged; fetching it again"))
        advance(-found.path.stat().st_size)
        found.path.unlink(missing_ok=True)
        if copy:
            copy.truncate(copy.seek(0))
    raise IntegrityError(f"the cache keeps damaging {link.filename}", hint="give --cache-dir a folder on another disk")


def _gather_one(context: Context, link: Link, place: Path | None, advance: Advance) -> Gathered:
    if place:
        place.parent.mkdir(parents=True, exist_ok=True)
    with place.open("wb") if place else nullcontext() as copy:
        if link.path:
            found = Download(link.path, _copy(link.path, copy, advance), fresh=True)
        else:
            found = _from_cache_or_network(context, link, copy, advance)
        if copy:
            disk.flush(copy)
    allowed = [link.sha256] if link.sha256 else sorted(link.one_of)
    if allowed and found.sha256 not in allowed:
        raise wrong_hash(link, " or ".join(allowed), found.sha256)
    return Gathered(place or found.path, found.sha256, (place or found.path).stat().st_size)


def gather(context: Context, links: Mapping[str, Link], destination: Path, staging: Path | None) -> dict[str, Gathered]:
    """Each file, verified. With *staging*, it is copied there under its path as soon as it has arrived."""
    client = context.client
    total = sum(link.size or 0 for link in links.values())
    wanted = [link for link in links.values() if not (link.path or client.downloader.cached(link))]
    disk.require_space(
        (client.cache.folder, sum(map(client.downloader.remaining, wanted))),
        (destination, total),
        hint="free some space (`bundle cache clean`), or give -o or --cache-dir a folder on another disk",
    )
    # The largest first, since it decides when the whole is done.
    paths = sorted(links, key=lambda path: -(links[path].size or 0))
    stop = client.session.stop
    with context.listener.progress("Downloading" if wanted else "Copying from the cache", total) as advance:
        results = threads.run_all(
            lambda path: _gather_one(context, links[path], staging and staging / path, stop.guarding(advance)),
            paths,
            CONNECTIONS if wanted else 2 * threads.cores(),
            stop,
            patience=2,
        )
    return dict(zip(paths, results, strict=True))
