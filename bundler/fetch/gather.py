"""Brings the files of a plan together, from the cache, this host or the network."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bundler import disk, parallel
from bundler.errors import IntegrityError
from bundler.events import Advance, Note
from bundler.net.download import wrong_hash
from bundler.net.link import Link
from bundler.net.session import CONNECTIONS
from bundler.resolve.context import Context


@dataclass(frozen=True)
class Gathered:
    path: Path
    sha256: str
    size: int


def _place(source: Path, copy: Path | None, known: str | None, advance: Advance) -> str:
    """Copy a file, if a *copy* is wanted, and return its hash: *known* if that is given, else as it is read now.

    Never a hard link, or editing one bundle would harm the cache and every other bundle.
    """
    if not copy:
        return known or disk.sha256_of(source, advance)
    copy.parent.mkdir(parents=True, exist_ok=True)
    with source.open("rb", buffering=0) as original, copy.open("wb") as file:
        if disk.reflink(original, file):
            known = known or disk.digest(original, advance=advance)[0]
        elif known:
            shutil.copyfile(source, copy)
        else:
            known = disk.digest(original, file.write, advance)[0]
        disk.flush(file)
    return known


def _gather_one(context: Context, link: Link, copy: Path | None, advance: Advance) -> Gathered:
    if link.path:
        source, sha256 = link.path, _place(link.path, copy, None, advance)
        if link.sha256 not in (None, sha256):
            raise wrong_hash(link, link.sha256 or "", sha256)
    else:
        found = context.client.downloader.get(link, advance)
        sha256 = _place(found.path, copy, found.sha256 if found.fresh else None, advance)
        if sha256 != found.sha256:
            context.listener.note(Note("cache", f"the cached copy of {link.filename} was damaged; fetching it again"))
            advance(-found.path.stat().st_size)
            found.path.unlink(missing_ok=True)
            found = context.client.downloader.get(link, advance)
            sha256 = _place(found.path, copy, found.sha256 if found.fresh else None, advance)
        if sha256 != found.sha256:
            raise IntegrityError(
                f"the cache keeps damaging {link.filename}", hint="give --cache-dir a folder on another disk"
            )
        source = found.path
    if link.one_of and sha256 not in link.one_of:
        raise wrong_hash(link, " or ".join(sorted(link.one_of)), sha256)
    return Gathered(copy or source, sha256, (copy or source).stat().st_size)


def gather(context: Context, links: Mapping[str, Link], destination: Path, staging: Path | None) -> dict[str, Gathered]:
    """Each file, verified. With *staging*, it is copied there under its path as soon as it has arrived."""
    client = context.client
    total = sum(link.size or 0 for link in links.values())
    wanted = [link for link in links.values() if not (link.path or client.downloader.cached(link))]
    disk.require_space(
        (client.cache.folder, sum(link.size or 0 for link in wanted)),
        (destination, total),
        hint="free some space (`bundle cache clean`), or give -o or --cache-dir a folder on another disk",
    )
    # The largest first, since it decides when the whole is done.
    paths = sorted(links, key=lambda path: -(links[path].size or 0))
    stop = client.session.stop
    with context.listener.progress("Downloading" if wanted else "Copying from the cache", total) as advance:
        results = parallel.run_all(
            lambda path: _gather_one(context, links[path], staging and staging / path, stop.guarding(advance)),
            paths,
            CONNECTIONS if wanted else 2 * parallel.cores(),
            stop,
            patience=2,
        )
    return dict(zip(paths, results, strict=True))
